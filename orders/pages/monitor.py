"""The list of orders, and its export."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from heapq import merge
from itertools import islice

from django.db.models import QuerySet
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.dashboard.sample_orders import example_orders
from orders.lifecycle import selectors
from orders.lifecycle.search import in_market, orders_with_id
from orders.models import Fill, Order
from orders.pages.filters import MonitorFilters
from orders.tracking.fetch_fills import fees_of
from sibyl.access.directory import directory
from sibyl.access.models import User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain
from sibyl.core.paging import newest_page
from sibyl.core.spreadsheets import csv_download

PAGE_SIZE, BATCH_SIZE = 25, 500
TEXTS = ["symbol", "side", "order_type", "status"]
AMOUNTS = ["quantity", "limit_price", "trigger_price", "filled", "cost", "average_price"]
AMOUNTS += ["arrival_price", "slippage_bps"]
IDS = ["id", "client_order_id", "exchange_order_id"]


@page
@require_GET
def monitor(request: PageRequest) -> HttpResponse:
    filters = MonitorFilters(request.user, request.GET)
    parts = _matching(request.user, filters) if filters.is_valid() else []
    orders = newest_page(
        selectors.all_orders(), parts, "created_at", request.GET.get("page"), PAGE_SIZE
    )
    context = {"filters": filters, "orders": orders}
    return render(request, "orders/monitor.html", context)


@page
@require_GET
def export(request: PageRequest) -> HttpResponseBase:
    filters = MonitorFilters(request.user, request.GET)
    filters.require_valid()
    columns = ["time", "account", "trader", *TEXTS, *AMOUNTS, "fees", *IDS]
    rows = _rows(_newest_first(_matching(request.user, filters)))
    return csv_download("sibyl-orders.csv", columns, rows)


@page
@require_GET
def example(request: PageRequest) -> HttpResponse:
    return render(request, "orders/example.html", {"orders": example_orders()})


def _matching(user: User, filters: MonitorFilters) -> list[QuerySet[Order]]:
    given = filters.cleaned_data
    same = {name: given[name] for name in ("trader", "side", "order_type", "origin")}
    wanted = selectors.where_given(account=given["connection_id"], **same)
    wanted &= filters.in_period("created_at")
    if typed := given["q"]:
        by_id = selectors.visible_orders(user).filter(pk__in=orders_with_id(typed))
        if ids := list(by_id.order_by().values_list("pk", flat=True)):
            # An id also finds an order that nobody confirmed.
            found = selectors.all_orders().filter(wanted, pk__in=ids)
            return [
                selectors.monitored(found, status=given["status"]) if given["status"] else found
            ]
        wanted &= in_market(typed)
    parts = selectors.visible_orders_in_parts(user)
    return [selectors.monitored(part.filter(wanted), status=given["status"]) for part in parts]


def _newest_first(parts: list[QuerySet[Order]]) -> Iterator[Order]:
    bare = (part.select_related(None).defer("risk") for part in parts)
    rows = (part.iterator(BATCH_SIZE) for part in bare)
    return merge(*rows, key=lambda order: order.created_at, reverse=True)


def _rows(orders: Iterator[Order]) -> Iterator[list[str]]:
    """Django's own prefetching builds a query for each order, which takes most of the time."""
    while batch := list(islice(orders, BATCH_SIZE)):
        known, fills = directory(), defaultdict(list)
        theirs = Fill.objects.filter(order__in=[order.pk for order in batch])
        for fill in theirs.order_by().only("order", "fee", "fee_asset"):
            fills[fill.order_id].append(fill)
        for order in batch:
            trader = str(known.user(order.trader_id)) if order.trader_id else ""
            yield _cells(order, trader, fees_of(fills[order.pk]))


def _cells(order: Order, trader: str, fees: Mapping[str, Decimal]) -> list[str]:
    amounts = (getattr(order, name) for name in AMOUNTS)
    return [
        *(order.created_at.isoformat(), order.account_id, trader),
        *(getattr(order, name) for name in TEXTS),
        *("" if amount is None else plain(amount) for amount in amounts),
        "; ".join(f"{plain(fee)} {asset}" for asset, fee in fees.items()),
        *(str(getattr(order, name) or "") for name in IDS),
    ]
