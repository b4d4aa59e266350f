"""Limit how many web requests may wait on venues, so that threads are left for everything else.

A request takes a slot when it first needs a venue, and keeps it to its end. Background jobs take
none, as the job runner limits them.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from orders.venues.pacing import Busy
from sibyl.core.connections import release_connection

# Every venue can always have this many. More, up to MAX_PER_VENUE, come from the SHARED ones.
GUARANTEED, MAX_PER_VENUE, SHARED = 2, 24, 26
# A cancel may go this far beyond those limits, so that other requests cannot crowd it out.
SPARE_FOR_CANCELS = 4
# Fewer than the web server has threads.
MAX_IN_ALL = 42
# With no slot free, a request waits for one until the oldest slot has been held for this long.
STALLED_AFTER_SECONDS = 0.75

_changed = threading.Condition()
# For each venue, when each of its slots was taken.
_taken: defaultdict[str, list[float]] = defaultdict(list)
_of_this_request: ContextVar[dict[str, float] | None] = ContextVar("slots", default=None)


@contextmanager
def for_one_request() -> Iterator[None]:
    held: dict[str, float] = {}
    token = _of_this_request.set(held)
    try:
        yield
    finally:
        _of_this_request.reset(token)
        if held:
            with _changed:
                for venue, taken_at in held.items():
                    _taken[venue].remove(taken_at)
                _changed.notify_all()


def take(venue: str, *, for_a_cancel: bool = False) -> None:
    """Take a slot, unless this request has one at the venue. Raise Busy if the venue is stalled."""
    held = _of_this_request.get()
    if held is None or venue in held:
        return
    with _changed:
        gives_up_at = time.monotonic() + STALLED_AFTER_SECONDS
        while not _has_room(venue, SPARE_FOR_CANCELS * for_a_cancel):
            stalled_at = min(_taken[venue], default=gives_up_at) + STALLED_AFTER_SECONDS
            if (left := min(stalled_at, gives_up_at) - time.monotonic()) <= 0:
                raise Busy("venue_busy", "Too many requests are waiting for this venue. Try again.")
            release_connection()
            _changed.wait(left)
        held[venue] = time.monotonic()
        _taken[venue].append(held[venue])


def _has_room(venue: str, spare: int) -> bool:
    counts, own = [len(slots) for slots in _taken.values()], len(_taken[venue])
    shared = sum(max(count - GUARANTEED, 0) for count in counts)
    has_share = own < GUARANTEED or (own < MAX_PER_VENUE + spare and shared < SHARED + spare)
    return has_share and sum(counts) < MAX_IN_ALL
