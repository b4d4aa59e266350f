"""Reads of a venue for requests that have no key, and so may come from anyone.

They are served from a cache. A miss uses only the venue's spare allowance and a few threads, and
the markets in use have threads of their own, so a stranger can starve neither orders nor a bot.
"""

import threading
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
WAIT_SECONDS, FAILURE_SECONDS, IN_USE_SECONDS = 5, 1, 5


class Lane:
    """A few threads read at once, and a few more may wait for them."""

    def __init__(self, caller: Callable[[], Caller], reading: int, waiting: int) -> None:
        self._caller = caller
        self._reading = threading.BoundedSemaphore(reading)
        self._admitted = threading.BoundedSemaphore(reading + waiting)

    @contextmanager
    def turn(self) -> Iterator[None]:
        release_connection()
        with _one_of(self._admitted, 0), _one_of(self._reading, WAIT_SECONDS):  # noqa: SIM117
            with calling_as(self._caller()):
                yield


_IN_USE = Lane(lambda: Caller(is_wake_up=True), reading=3, waiting=7)
_OTHERS = Lane(lambda: Caller(is_background=True), reading=1, waiting=5)


def cached(account: Account, what: str, seconds: int, read: Callable[[], T], *, in_use: bool) -> T:
    """A failure is kept for a moment too, so that repeating a request adds none at the venue."""
    if account.is_demo and seconds <= 1:
        return read()
    key = f"public:{account.venue}:{what}"
    if (found := cache.get(key)) is None:
        with (_IN_USE if in_use else _OTHERS).turn():
            if (found := cache.get(key)) is None:
                try:
                    cache.set(key, found := (read(), None), seconds)
                except Problem as problem:
                    cache.set(key, found := (None, (problem.code, problem.detail)), FAILURE_SECONDS)
    value, failure = found
    if failure:
        raise Busy(*failure)
    return cast(T, value)


def markets_in_use(account: Account) -> list[str]:
    """Those with an unfinished order, or one of the last day, the most recent first."""

    def find() -> list[str]:
        orders = Order.objects.filter(account=account).values_list("symbol", flat=True)
        lately = orders.filter(created_at__gte=timezone.now() - IN_USE_FOR)[:LATEST_ORDERS]
        unfinished = orders.filter(status__in=UNFINISHED).order_by().distinct()
        return list(dict.fromkeys([*lately, *unfinished]))

    return cast(list[str], cache.get_or_set(f"in-use:{account.pk}", find, IN_USE_SECONDS))


@contextmanager
def _one_of(semaphore: threading.BoundedSemaphore, wait_seconds: float) -> Iterator[None]:
    if not semaphore.acquire(timeout=wait_seconds):
        raise Busy("venue_busy", "Too many requests are waiting for prices. Try again.")
    try:
        yield
    finally:
        semaphore.release()
