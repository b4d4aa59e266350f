"""The price chart, with the trader's resting orders and their plans' levels on it."""

import json
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.core.cache import cache
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.execution.market_rules import active_market
from orders.models import Order, Plan, Role, Side
from orders.models.plans import Kind
from orders.models.statuses import UNLOCATED, WORKING
from orders.plans.selectors import running_plans
from orders.plans.wording import stop_price_of
from orders.venues import venue_for
from sibyl.access.accounts import account_among, trading_accounts
from sibyl.access.models import DEMO, Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain, readable
from sibyl.core.errors import Problem
from sibyl.core.symbols import parse_symbol, quote_of

KEEP_SECONDS = 60
MAX_ORDERS = 50


@dataclass(frozen=True)
class History:
    closes: Sequence[tuple[datetime, Decimal]] = ()
    price_step: Decimal | None = None
    why_empty: str = "The venue has no price history for this market."


@page
@require_GET
def price_chart(request: PageRequest) -> HttpResponse:
    account = account_among(trading_accounts(request.user), request.GET.get("account", DEMO))
    context: dict[str, Any] = {"account": account}
    try:
        symbol = parse_symbol(request.GET.get("symbol", ""))
    except (Problem, ValueError):
        context["history"] = History(why_empty="Choose a market to see its prices.")
    else:
        context |= chart_context(request.user, account, symbol)
    return render(request, "orders/_chart.html" if request.htmx else "orders/chart.html", context)


def chart_context(
    trader: User, account: Account, symbol: str, only: Plan | None = None
) -> dict[str, Any]:
    """With `only`, it shows that plan and its children."""
    history = _history(trader, account, symbol)
    plans = running_plans().filter(trader=trader, account=account, symbol=symbol).defer("risk")
    resting = Order.objects.filter(status__in=WORKING, account=account, symbol=symbol)
    # Filtering by trader or sorting in SQL makes SQLite scan history, not the few resting orders.
    theirs = (order for order in resting.order_by() if order.trader_id == trader.pk)
    orders = sorted(theirs, key=lambda order: order.created_at, reverse=True)
    if only:
        orders = [order for order in orders if order.plan_id == only.pk]
    lines = [line for order in orders[:MAX_ORDERS] for line in _lines_of(order)]
    for plan in [only] if only else plans[:MAX_ORDERS]:
        lines += _levels_of(plan, {order.role for order in orders if order.plan_id == plan.pk})
    prices = [close for _, close in history.closes]
    chart = {
        "points": [(int(at.timestamp()), plain(close)) for at, close in history.closes],
        "lines": lines,
        "unit": quote_of(symbol),
    }
    return {
        "symbol": symbol,
        "history": history,
        "low": min(prices, default=None),
        "high": max(prices, default=None),
        "last": prices[-1] if prices else None,
        "lines": lines,
        "plan": only,
        "has_more": len(orders) > MAX_ORDERS,
        "chart": json.dumps(chart),
    }


def _history(trader: User, account: Account, symbol: str) -> History:
    """Cached price history.

    Failures are cached too, and one read runs at a time, so open tabs add no requests.
    """
    if account.is_demo:
        return _read(trader, account, symbol)
    key = f"history:{account.venue}:{account.mode}:{symbol}"
    reading = History(why_empty="Reading the price history…")
    if cache.add(key, reading, KEEP_SECONDS):
        cache.set(key, _read(trader, account, symbol), KEEP_SECONDS)
    history: History = cache.get(key, reading)
    return history


def _read(trader: User, account: Account, symbol: str) -> History:
    try:
        venue = venue_for(account, trader)
        step = active_market(venue, symbol).price_step
        return History(venue.price_history(symbol), step)
    except (Problem, ValueError):
        return History(why_empty="The price history could not be read. The ticket still works.")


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
