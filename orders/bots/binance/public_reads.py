"""Reads of a venue for requests that have no key, and so may come from anyone.

They are served from a cache. A miss uses only the venue's spare allowance and a few threads, and
the markets in use have threads of their own, so a stranger can starve neither orders nor a bot.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar, cast

from django.core.cache import cache
from django.utils import timezone

from orders.models import Order
from orders.models.statuses import UNFINISHED
from orders.venues.pacing import Busy, Caller, calling_as
from sibyl.access.models import Account
from sibyl.core.connections import release_connection
from sibyl.core.errors import Problem

T = TypeVar("T")

IN_USE_FOR, LATEST_ORDERS = timedelta(days=1), 1000
WAIT_SECONDS, FAILURE_SECONDS, IN_USE_SECONDS = 10, 1, 5
READERS_PER_VENUE = 2


class Lane:
    """Room for some requests, of which only a few read one venue at once."""

    def __init__(self, places: int, *, in_use: bool) -> None:
        self.places, self._in_use = threading.BoundedSemaphore(places), in_use
        self._readers = defaultdict[str, threading.Semaphore](
            lambda: threading.Semaphore(READERS_PER_VENUE)
        )

    @contextmanager
    def turn(self, venue: str) -> Iterator[None]:
        caller = Caller(is_wake_up=self._in_use, is_background=not self._in_use)
        with _one_of(self.places, 0), _one_of(self._readers[venue], WAIT_SECONDS):  # noqa: SIM117
            with calling_as(caller):
                yield


# Together they leave web threads free for everything else.
PRICES, CANDLES, OTHERS = Lane(8, in_use=True), Lane(6, in_use=True), Lane(16, in_use=False)
# Demo's prices cost nothing, but its candles are computed.
_DEMOS_CANDLES = Lane(6, in_use=False)
# Only one request reads each key. It sets the event when it is done.
_being_read: dict[str, threading.Event] = {}


def cached(account: Account, what: str, seconds: int, read: Callable[[], T], lane: Lane) -> T:
    """A failure is kept for a moment too, so that repeating a request adds none at the venue."""
    if account.is_demo:
        if lane is PRICES:
            return read()
        lane = _DEMOS_CANDLES
    key = f"public:{account.venue}:{what}"
    if (found := cache.get(key)) is None:
        release_connection()
        if (done := _being_read.setdefault(key, ours := threading.Event())) is ours:
            try:
                with lane.turn(account.venue):
                    found = cache.get(key) or _read_and_keep(key, seconds, read)
            finally:
                _being_read.pop(key).set()
        else:
            # Repeats of one request must not fill the lane of the markets in use.
            with _one_of(OTHERS.places, 0):
                done.wait(WAIT_SECONDS)
            found = cache.get(key)
    if found is None:
        raise _too_many()
    value, failure = found
    if failure:
        raise Busy(*failure)
    return cast(T, value)


def is_in_use(account: Account, symbol: str) -> bool:
    """Whether the market has an unfinished order, or one of the last day. Never tell a caller."""

    def find() -> set[str]:
        orders = Order.objects.filter(account=account).values_list("symbol", flat=True)
        lately = orders.filter(created_at__gte=timezone.now() - IN_USE_FOR)[:LATEST_ORDERS]
        return {*lately, *orders.filter(status__in=UNFINISHED).order_by().distinct()}

    return symbol in (cache.get_or_set(f"in-use:{account.pk}", find, IN_USE_SECONDS) or ())


def _read_and_keep(
    key: str, seconds: int, read: Callable[[], T]
) -> tuple[T | None, tuple[str, str] | None]:
    found: tuple[T | None, tuple[str, str] | None]
    try:
        found = (read(), None)
    except Problem as problem:
        found, seconds = (None, (problem.code, problem.detail)), FAILURE_SECONDS
    cache.set(key, found, seconds)
    return found


@contextmanager
def _one_of(semaphore: threading.Semaphore, wait_seconds: float) -> Iterator[None]:
    if not semaphore.acquire(timeout=wait_seconds):
        raise _too_many()
    try:
        yield
    finally:
        semaphore.release()


def _too_many() -> Busy:
    return Busy("venue_busy", "Too many requests are waiting for prices. Try again.")
