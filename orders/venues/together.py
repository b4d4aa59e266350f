"""Make one request's independent reads from a venue at the same time."""

import contextvars
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from django.db import close_old_connections

from orders.venues import slots, venue_for
from orders.venues.base import Venue
from orders.venues.types import T
from sibyl.access.models import Account, User
from sibyl.core.connections import release_connection

# With none of these free, a request makes its reads one after another.
THREADS = 6

Read = Callable[[Venue], Any]

_threads = ThreadPoolExecutor(THREADS, thread_name_prefix="reads")
_free = threading.Semaphore(THREADS)


def read_together(
    venue: Venue, account: Account, trader: User | None, reads: Mapping[str, Read]
) -> dict[str, Any]:
    """Each read's result, by its name."""
    if not (venue.reads_in_parallel and len(reads) > 1):
        return {name: read(venue) for name, read in reads.items()}
    slots.take(account.venue)
    # A venue object has one ccxt client, which threads cannot share.
    venues = (venue, *(venue_for(account, trader) for _ in range(len(reads) - 1)))
    return run_together(
        {name: partial(read, own) for (name, read), own in zip(reads.items(), venues, strict=True)}
    )


def run_together(calls: Mapping[str, Callable[[], T]]) -> dict[str, T]:
    """Each call's result, by its name. The first runs in this thread."""
    elsewhere: dict[str, Future[T]] = {}
    for name, call in list(calls.items())[1:]:
        if _free.acquire(blocking=False):
            elsewhere[name] = _threads.submit(contextvars.copy_context().run, _in_a_thread, call)
    here = {name: call() for name, call in calls.items() if name not in elsewhere}
    if elsewhere:
        release_connection()
    return here | {name: future.result() for name, future in elsewhere.items()}


def _in_a_thread(call: Callable[[], T]) -> T:
    try:
        return call()
    finally:
        close_old_connections()
        _free.release()
