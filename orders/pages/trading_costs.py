"""The report of what trading cost."""

from decimal import Decimal

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_GET

from orders.lifecycle.selectors import visible_fills, where_given
from orders.pages.filters import CostFilters
from orders.reports.trading_costs import Costs, Group, costs_by_group
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain
from sibyl.core.spreadsheets import csv_download

FIGURES = ["fills", "value", "fees", "fees_bps", "slippage", "slippage_bps", "fills_without_fee"]


@page
@require_GET
def report(request: PageRequest) -> HttpResponse:
    filters = _filters(request)
    rows = _rows(request.user, filters) if filters.is_valid() else []
    return render(request, "orders/trading_costs.html", {"filters": filters, "rows": rows})


@page
@require_GET
def export(request: PageRequest) -> HttpResponseBase:
    filters = _filters(request)
    filters.require_valid()
    rows = (_cells(*row) for row in _rows(request.user, filters))
    return csv_download("sibyl-costs.csv", [*Group._fields, *FIGURES, "other_fees"], rows)


def _filters(request: PageRequest) -> CostFilters:
    this_month = {"since": timezone.localdate().replace(day=1).isoformat()}
    return CostFilters(request.user, request.GET or this_month)


def _rows(user: User, filters: CostFilters) -> list[tuple[Group, Costs]]:
    given = filters.cleaned_data
    # Naming the accounts lets their index serve the period.
    accounts = [given["connection_id"]] if given["connection_id"] else visible_accounts(user)
    fills = visible_fills(user).filter(
        filters.in_period("counted_at"),
        where_given(order__trader=given["trader"]),
        account__in=list(accounts),
    )
    return costs_by_group(fills, given["period"])


def _cells(group: Group, costs: Costs) -> list[str]:
    figures = (getattr(costs, name) for name in FIGURES)
    return [
        *(str(each or "") for each in group),
        *("" if figure is None else plain(Decimal(figure)) for figure in figures),
        "; ".join(f"{plain(fee)} {asset}" for asset, fee in costs.other_fees.items()),
    ]
