"""The candlestick chart, with the trader's resting orders, plans and fills on it."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from decimal import Decimal
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.models import Fill, Order, Plan, Role, Side
from orders.models.plans import Kind
from orders.models.statuses import UNLOCATED, WORKING
from orders.pages.market_data import candles_of
from orders.pages.trading_screen import account_in, market_in
from orders.plans.selectors import running_plans
from orders.plans.wording import stop_price_of
from orders.venues.types import Candle
from sibyl.access.models import Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import exact, plain, readable
from sibyl.core.errors import Problem

INTERVALS_OFFERED = ("1m", "5m", "15m", "1h", "4h", "1d")
USUAL_INTERVAL = "5m"
MAX_ORDERS, MAX_FILLS = 50, 500
# How far back it looks for the trader's fills, in fills of the whole account.
LOOK_BACK = 5_000


@page
@require_GET
def price_chart(request: PageRequest) -> HttpResponse:
    account, symbol = account_in(request), request.GET.get("symbol", "")
    context = chart_context(request.user, account, symbol, interval_in(request))
    return render(request, "orders/_chart.html" if request.htmx else "orders/chart.html", context)


def interval_in(request: HttpRequest) -> str:
    asked = request.GET.get("interval", "")
    return asked if asked in INTERVALS_OFFERED else USUAL_INTERVAL


def chart_context(
    trader: User, account: Account, typed: str, interval: str, only: Plan | None = None
) -> dict[str, Any]:
    """With `only`, it shows that plan and its children."""
    try:
        market = market_in(trader, account, typed)
    except Problem as problem:
        return {"account": account, "error": problem.detail}
    symbol = market.symbol
    reading = candles_of(trader, account, symbol, interval)
    candles = reading.value or []
    plans = running_plans().filter(trader=trader, account=account, symbol=symbol).defer("risk")
    resting = Order.objects.filter(status__in=WORKING, account=account, symbol=symbol)
    # Filtering by trader or sorting in SQL makes SQLite scan history, not the few resting orders.
    theirs = (order for order in resting.order_by().defer("risk") if order.trader_id == trader.pk)
    orders = sorted(theirs, key=lambda order: order.created_at, reverse=True)
    if only:
        orders = [order for order in orders if order.plan_id == only.pk]
    lines = [line for order in orders[:MAX_ORDERS] for line in _lines_of(order)]
    for plan in [only] if only else plans[:MAX_ORDERS]:
        lines += _levels_of(plan, {order.role for order in orders if order.plan_id == plan.pk})
    chart = {
        "name": f"{symbol} {interval}",
        "isDaily": interval == "1d",
        "step": plain(market.price_step),
        "candles": [(int(each.start.timestamp()), *map(plain, each[1:5])) for each in candles],
        "lines": lines,
        "fills": _fills_by_candle(trader, account, symbol, candles, only) if candles else [],
    }
    return {
        "account": account,
        "market": market,
        "interval": interval,
        "candles": candles,
        "error": reading.error,
        "low": min((each.low for each in candles), default=None),
        "high": max((each.high for each in candles), default=None),
        "last": candles[-1].close if candles else None,
        "lines": lines,
        "plan": only,
        "has_more": len(orders) > MAX_ORDERS,
        "chart": json.dumps(chart),
    }


@exact
def _fills_by_candle(
    trader: User, account: Account, symbol: str, candles: Sequence[Candle], only: Plan | None
) -> list[dict[str, Any]]:
    starts = [candle.start for candle in candles]
    latest = Fill.objects.filter(account=account, counted_at__gte=starts[0])[:LOOK_BACK]
    fills = Fill.objects.filter(pk__in=latest.values("pk"), symbol=symbol)
    columns = ("order__trader", "order__plan", "counted_at", "side", "quantity")
    theirs = [
        fill
        for owner, plan, *fill in fills.values_list(*columns)
        if owner == trader.pk and (not only or plan == only.pk)
    ]
    filled: defaultdict[tuple[int, str], Decimal] = defaultdict(Decimal)
    for at, side, quantity in theirs[:MAX_FILLS]:
        filled[int(starts[bisect_right(starts, at) - 1].timestamp()), side] += quantity
    return [
        {"time": time, "side": side, "label": f"{side.upper()} {readable(quantity)}"}
        for (time, side), quantity in sorted(filled.items())
    ]


def _lines_of(order: Order) -> Iterator[dict[str, str]]:
    left = readable(order.remaining or order.quantity)
    trigger = None if order.has_fired else order.trigger_price
    doubt = " (may be resting)" * (order.status in UNLOCATED)
    for kind, price in (("stop", trigger), ("limit", order.limit_price)):
        if price:
            yield {
                "at": plain(price),
                "label": f"{order.side.upper()} {left} {kind} {readable(price)}{doubt}",
                "tone": "good" if order.side == Side.BUY else "bad",
            }


def _levels_of(plan: Plan, resting: Set[str]) -> Iterator[dict[str, str]]:
    """The prices that the plan acts at, where none of its children rests."""
    name, tone = plan.get_kind_display(), "good" if plan.side == Side.BUY else "bad"
    levels = (
        (Role.TAKE_PROFIT, "take-profit", plan.take_profit, "good"),
        (Role.STOP, "stop", stop_price_of(plan), "bad"),
        (Role.SLICE, "limit", None if plan.kind == Kind.BRACKET else plan.limit_price, tone),
    )
    for role, level, price, tone in levels:
        if price and role not in resting:
            yield {"at": plain(price), "label": f"{name} {level} {readable(price)}", "tone": tone}
