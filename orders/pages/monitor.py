"""The list of orders."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.dashboard.sample_orders import example_orders
from orders.lifecycle import selectors
from orders.pages.filters import MonitorFilters
from sibyl.access.pages import PageRequest, page
from sibyl.core.paging import newest_page

PAGE_SIZE = 25


@page
@require_GET
def monitor(request: PageRequest) -> HttpResponse:
    filters = MonitorFilters(request.user, request.GET)
    visible = selectors.visible_orders_in_parts(request.user) if filters.is_valid() else []
    parts = [selectors.monitored(part, **filters.cleaned_data) for part in visible]
    orders = newest_page(
        selectors.all_orders(), parts, "created_at", request.GET.get("page"), PAGE_SIZE
    )
    context = {"filters": filters, "orders": orders}
    return render(request, "orders/monitor.html", context)


@page
@require_GET
def example(request: PageRequest) -> HttpResponse:
    return render(request, "orders/example.html", {"orders": example_orders()})
