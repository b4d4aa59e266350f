"""Make one request's independent reads from a venue at the same time."""

import contextvars
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from django.db import close_old_connections

from orders.venues import slots, venue_for
from orders.venues.base import Venue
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
    elsewhere: dict[str, Future[Any]] = {}
    if venue.reads_in_parallel and len(reads) > 1:
        slots.take(account.venue)
        for name, read in list(reads.items())[1:]:
            if _free.acquire(blocking=False):
                # A venue object has one ccxt client, which threads cannot share.
                run, own = contextvars.copy_context().run, venue_for(account, trader)
                elsewhere[name] = _threads.submit(run, _read_in_a_thread, read, own)
    here = {name: read(venue) for name, read in reads.items() if name not in elsewhere}
    if elsewhere:
        release_connection()
    return here | {name: future.result() for name, future in elsewhere.items()}


def _read_in_a_thread(read: Read, venue: Venue) -> Any:
    try:
        return read(venue)
    finally:
        close_old_connections()
        _free.release()
