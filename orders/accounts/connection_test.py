"""Test an account's connection, using read-only requests."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from django.utils import timezone

from orders.execution.market_rules import usual_market
from orders.venues.base import Venue
from orders.venues.pacing import calling_as, current_caller
from orders.venues.types import Span
from sibyl.core.errors import Problem

# Venues reject a timestamp one second ahead, and a Date header is only accurate to a second.
MAX_SKEW = timedelta(seconds=2)
RECENT = timedelta(hours=23)


@dataclass(frozen=True)
class Step:
    title: str
    worked: bool
    words: str


class Fault(Exception):
    """The read worked, and showed something wrong."""


def try_reads(venue: Venue, symbol: str | None = None) -> Iterator[Step]:
    """Run each read in turn, skipping those that depend on one that failed."""
    yield (reached := _step("Markets", lambda: f"{len(venue.markets()):,} spot markets."))
    if not reached.worked:
        return
    symbol = symbol or usual_market(venue)
    yield _step("Prices", lambda: _prices(venue, symbol))
    if "market" in venue.supports.order_types:
        yield _step("Order book", lambda: _order_book(venue, symbol))
    yield (signed := _step("Key", lambda: f"Accepted. Assets held: {len(venue.funds())}."))
    with suppress(Problem):  # Without usable keys there was no reply to read a time from.
        if venue.clock_skew() is not None:
            yield _step("Clock", lambda: _clock(venue))
    if not signed.worked:
        return
    yield _step("Permissions", lambda: _permissions(venue))
    market = symbol if venue.lists_by_market else None
    span = Span(market, timezone.now() - RECENT, timezone.now())
    if venue.supports.bulk_reads:
        yield _step("Open orders", lambda: f"{len(venue.open_orders(market) or ()):,} read.")
    if "finished" in venue.supports.discovery:
        yield _step("Past orders", lambda: f"{len(venue.orders_page(span, None).items):,} read.")
    if venue.supports.history:
        yield _step("Fills", lambda: f"{len(venue.fills_page(span, None).items):,} read.")


def _step(title: str, read: Callable[[], str]) -> Step:
    try:
        with calling_as(replace(current_caller(), may_probe=True)):
            return Step(title, True, read())
    except (Problem, Fault) as fault:
        return Step(title, False, str(fault))


def _prices(venue: Venue, symbol: str) -> str:
    quote = venue.quote(symbol)
    if not (quote.bid and quote.ask):
        raise Fault(f"{symbol} has no bid or no ask.")
    return f"{symbol} has a bid and an ask."


def _order_book(venue: Venue, symbol: str) -> str:
    book = venue.order_book(symbol)
    if not (book.bids and book.asks):
        raise Fault(f"{symbol} has no bids or no asks.")
    return f"Price levels read: {len(book.bids) + len(book.asks)}."


def _clock(venue: Venue) -> str:
    skew = venue.clock_skew() or timedelta(0)
    if abs(skew) > MAX_SKEW:
        where = "behind" if skew > timedelta(0) else "ahead of"
        seconds = round(abs(skew).total_seconds())
        raise Fault(
            f"This server's clock is about {seconds:,} s {where} {venue.name}'s. Set it right."
        )
    return f"It agrees with {venue.name}'s."


def _permissions(venue: Venue) -> str:
    if faults := venue.key_faults():
        raise Fault(" ".join(faults))
    finding = f"{venue.name} shows no fault."
    if not venue.shows_withdrawal_rights:
        finding = f"Sibyl cannot see whether the key may withdraw. Check that at {venue.name}."
    return f"{finding} Only an order proves that the key may trade."
