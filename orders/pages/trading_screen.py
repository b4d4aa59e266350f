"""The parts of the trading screen around the ticket. Each refreshes by itself."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.execution.market_rules import usual_market
from orders.execution.market_search import market_for
from orders.ledger import marks
from orders.ledger.opening import open_demo_wallet
from orders.ledger.stored_funds import funds_to_show
from orders.ledger.valuation import valued
from orders.lifecycle import selectors
from orders.models import Origin, Position
from orders.models.statuses import DRAFT, UNFINISHED, Status
from orders.pages.market_data import book_of
from orders.plans.selectors import running_plans
from orders.venues import venue_for
from orders.venues.types import Market, PriceLevel
from riskguard.usage.headroom import limit_status_of
from sibyl.access.accounts import trading_account
from sibyl.access.models import DEMO, Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import Funds, exact
from sibyl.core.errors import Problem
from sibyl.core.symbols import base_of

WORKING_SHOWN, ENDED_SHOWN, LEVELS_SHOWN = 30, 5, 9
UNENDED = UNFINISHED | {Status.AWAITING_APPROVAL}


@dataclass(frozen=True)
class BookRow:
    price: Decimal
    quantity: Decimal
    # Of this level and the better ones.
    total: Decimal


@page
@require_GET
def market_panel(request: PageRequest) -> HttpResponse:
    context = market_facts(request.user, account_in(request), request.GET.get("symbol", ""))
    return render(request, "orders/_market.html", context)


@page
@require_GET
def own_orders(request: PageRequest) -> HttpResponse:
    context = orders_and_position(request.user, account_in(request), request.GET.get("symbol", ""))
    return render(request, "orders/_own_orders.html", context)


@page
@require_GET
def order_book(request: PageRequest) -> HttpResponse:
    account = account_in(request)
    context: dict[str, Any] = {"account": account}
    try:
        market = market_in(request.user, account, request.GET.get("symbol", ""))
    except Problem as problem:
        context["error"] = problem.detail
    else:
        context |= _book_context(request.user, account, market)
    return render(request, "orders/_book.html", context)


def account_in(request: PageRequest) -> Account:
    return trading_account(request.user, request.GET.get("account", DEMO))


def market_in(trader: User, account: Account, typed: str) -> Market:
    venue = venue_for(account, trader)
    return market_for(venue, typed or usual_market(venue))


def market_facts(trader: User, account: Account, typed_symbol: str) -> dict[str, Any]:
    """The prices, funds and limits above the ticket. A failed read leaves out what follows it."""
    venue = venue_for(account, trader)
    facts: dict[str, Any] = {
        "account": account,
        "symbol": typed_symbol,
        "poll_seconds": 2 if account.is_demo else 5,
        "venue": venue,
        "live_trading": settings.SIBYL_ALLOW_LIVE_TRADING,
    }
    try:
        market = facts["market"] = market_in(trader, account, typed_symbol)
        facts["symbol"] = market.symbol
        limit_status = limit_status_of(
            trader,
            account,
            market.symbol,
            working=selectors.working_orders(account),
            exposures=None,
        )
        facts["limit_status"] = limit_status
        facts["order_value"] = limit_status.headroom("max_order_value")
        facts["daily_value"] = limit_status.headroom("max_daily_value")
        facts["daily_orders"] = limit_status.headroom("max_orders_per_day")
        facts["open_orders"] = limit_status.headroom("max_open_orders")
        facts["quote"] = venue.current_quote(market.symbol)
        funds = funds_to_show(account, trader)
        facts["funds"] = {asset: funds.get(asset, Funds()) for asset in (market.quote, market.base)}
    except (Problem, ValueError) as problem:
        facts["market_error"] = str(problem)
    return facts


def orders_and_position(trader: User, account: Account, symbol: str) -> dict[str, Any]:
    theirs = {"trader": trader, "account": account}
    orders = selectors.all_orders().filter(**theirs).defer("risk")
    # Sorting in SQL, or leaving out the origin, makes SQLite scan the trader's history.
    live = orders.filter(origin=Origin.LOCAL, status__in=UNENDED).order_by()
    keys = sorted(live.values_list("created_at", "pk", "symbol"), reverse=True)
    shown = [pk for _, pk, _ in sorted(keys, key=lambda key: key[2] != symbol)[:WORKING_SHOWN]]
    working = selectors.all_orders().defer("risk").order_by().in_bulk(shown)
    held = Position.objects.filter(**theirs, asset=base_of(symbol))
    # The worker keeps exchanges' prices fresh, so that a hung venue cannot hang this.
    if account.is_demo:
        open_demo_wallet(trader)
        marks.refresh(held)
    return {
        "account": account,
        "symbol": symbol,
        "held": next((each for each in valued(held) if each.holding.quantity), None),
        "working": [working[pk] for pk in shown],
        "more_working": len(keys) - len(shown),
        "plans": running_plans().filter(**theirs).defer("risk")[:WORKING_SHOWN],
        "ended": orders.defer(None).exclude(status__in=UNENDED | DRAFT)[:ENDED_SHOWN],
    }


@exact
def _book_context(trader: User, account: Account, market: Market) -> dict[str, Any]:
    reading = book_of(trader, account, market.symbol)
    if (book := reading.value) is None:
        return {"market": market, "error": reading.error}
    bids, asks = _rows([*book.bids]), _rows([*book.asks])
    context: dict[str, Any] = {"market": market, "book": book, "bids": bids, "asks": asks[::-1]}
    context["deepest"] = max((row.total for row in bids + asks), default=None)
    context["spread"] = book.ask - book.bid if book.bid and book.ask else None
    return context


def _rows(levels: list[PriceLevel]) -> list[BookRow]:
    best = levels[:LEVELS_SHOWN]
    totals = accumulate(level.quantity for level in best)
    return [BookRow(*level, total) for level, total in zip(best, totals, strict=True)]
