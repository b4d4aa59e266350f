"""The ledger of fills."""

from django.db.models import QuerySet
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.lifecycle.search import in_market
from orders.lifecycle.selectors import visible_fills, where_given
from orders.models import Fill
from orders.pages.filters import HistoryFilters
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import Account
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain
from sibyl.core.paging import newest_page
from sibyl.core.spreadsheets import csv_download

PAGE_SIZE = 50
COLUMNS = ["time", "account", "symbol", "side", "quantity", "price", "fee", "fee_asset"]
COLUMNS += ["trader", "exchange_order_id", "exchange_fill_id"]
FILLS = Fill.objects.select_related("account", "order__trader")


@page
@require_GET
def history(request: PageRequest) -> HttpResponse:
    filters = HistoryFilters(request.user, request.GET)
    accounts = visible_accounts(request.user) if filters.is_valid() else Account.objects.none()
    parts = [_matching(request, filters).filter(account=account) for account in accounts]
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
    return csv_download(
        "sibyl-fills.csv", COLUMNS, map(_cells, _matching(request, filters).iterator())
    )


def _matching(request: PageRequest, filters: HistoryFilters) -> QuerySet[Fill]:
    given = filters.cleaned_data
    wanted = filters.in_period("executed_at") & where_given(
        account=given["connection_id"], side=given["side"], order__trader=given["trader"]
    )
    if given["symbol"]:
        wanted &= in_market(given["symbol"])
    return visible_fills(request.user).filter(wanted).select_related("account", "order__trader")


def _cells(fill: Fill) -> list[str]:
    return [
        fill.executed_at.isoformat() if fill.executed_at else "",
        *(fill.account_id, fill.symbol, fill.side, plain(fill.quantity), plain(fill.price)),
        *("" if fill.fee is None else plain(fill.fee), fill.fee_asset),
        str(fill.order.trader or "") if fill.order else "",
        *(fill.exchange_order_id, fill.exchange_fill_id),
    ]
