"""What pages read from venues. Each reading is shared, so that open tabs add no requests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.core.cache import cache

from orders.execution.market_rules import active_market
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.types import Candle, FeeRates, Quote
from sibyl.access.models import Account, User
from sibyl.core.errors import Problem

T = TypeVar("T")

CANDLES = 240
# How long each reading is used for.
BOOK_SECONDS, CANDLE_SECONDS, FEE_SECONDS = 4, 20, 3600
LONGEST_WAIT_AFTER_A_FAILURE = 60
# While one request reads again, the others get the last reading, unless it is this much too old.
STALE_FOR_SECONDS = 15


@dataclass(frozen=True)
class Reading(Generic[T]):
    value: T | None = None
    # Why there is none. Empty if the venue has no such thing.
    error: str = ""


def book_of(trader: User, account: Account, symbol: str) -> Reading[Quote]:
    what = f"book:{account.venue}"
    return _shared(trader, account, symbol, what, BOOK_SECONDS, lambda v: v.book_to_show(symbol))


def candles_of(
    trader: User, account: Account, symbol: str, interval: str
) -> Reading[Sequence[Candle]]:
    def read(venue: Venue) -> Sequence[Candle] | None:
        candles = venue.candles(symbol, interval, None, CANDLES)
        # A chart needs each time once.
        return candles and [*{candle.start: candle for candle in candles}.values()][-CANDLES:]

    what = f"candles:{account.venue}:{interval}"
    return _shared(trader, account, symbol, what, CANDLE_SECONDS, read)


def fee_rates_of(trader: User, account: Account, symbol: str) -> Reading[FeeRates]:
    what = f"fees:{account.pk}:{account.keys_digest}"
    return _shared(trader, account, symbol, what, FEE_SECONDS, lambda v: v.fee_rates(symbol))


def _shared(
    trader: User,
    account: Account,
    symbol: str,
    what: str,
    seconds: int,
    read: Callable[[Venue], T | None],
) -> Reading[T]:
    """A failure is shared too, so that a venue in trouble is not asked more often."""
    key = f"pages:{what}:{symbol}"
    if not (account.is_demo or cache.add(f"{key}:fresh", True, seconds)):
        last: Reading[T] = cache.get(key, Reading(error="The venue has not answered yet."))
        return last
    reading: Reading[T]
    try:
        venue = venue_for(account, trader)
        active_market(venue, symbol)
        reading = Reading(read(venue))
    except Problem as problem:
        reading, seconds = Reading(error=problem.detail), min(seconds, LONGEST_WAIT_AFTER_A_FAILURE)
    if not account.is_demo:
        cache.set(key, reading, seconds + STALE_FOR_SECONDS)
        cache.touch(f"{key}:fresh", seconds)
    return reading
