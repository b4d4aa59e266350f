"""The ledger of fills."""

from datetime import datetime
from decimal import Decimal

from django.db.models import Q
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.lifecycle.search import in_market
from orders.lifecycle.selectors import visible_fills, visible_fills_in_parts, where_given
from orders.models import Fill
from orders.pages.filters import HistoryFilters
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain
from sibyl.core.paging import newest_page
from sibyl.core.spreadsheets import csv_download

PAGE_SIZE = 50
COLUMNS = ["time", "account", "symbol", "side", "quantity", "price", "fee", "fee_asset"]
COLUMNS += ["trader", "exchange_order_id", "exchange_fill_id"]
FIELDS = {"time": "executed_at", "trader": "order__trader__username"}
FILLS = Fill.objects.select_related("account", "order__trader")


@page
@require_GET
def history(request: PageRequest) -> HttpResponse:
    filters = HistoryFilters(request.user, request.GET)
    parts = visible_fills_in_parts(request.user) if filters.is_valid() else []
    parts = [part.filter(_wanted(filters)) for part in parts]
    context = {
        "filters": filters,
        "fills": newest_page(FILLS, parts, "counted_at", request.GET.get("page"), PAGE_SIZE),
    }
    return render(request, "orders/history.html", context)


@page
@require_GET
def export(request: PageRequest) -> HttpResponseBase:
    filters = HistoryFilters(request.user, request.GET)
    filters.require_valid()
    fields = [FIELDS.get(column, column) for column in COLUMNS]
    fills = visible_fills(request.user).filter(_wanted(filters)).values_list(*fields)
    rows = (list(map(_cell, fill)) for fill in fills.iterator())
    return csv_download("sibyl-fills.csv", COLUMNS, rows)


def _wanted(filters: HistoryFilters) -> Q:
    given = filters.cleaned_data
    wanted = filters.in_period("executed_at") & where_given(
        account=given["connection_id"], side=given["side"], order__trader=given["trader"]
    )
    if given["symbol"]:
        wanted &= in_market(given["symbol"])
    return wanted


def _cell(value: datetime | Decimal | str | None) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return plain(value) if isinstance(value, Decimal) else value or ""
