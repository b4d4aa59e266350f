"""Rate limits and nonces, shared through the database by every thread and process."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import Q
from django.utils import timezone

from orders.models import RateLimitBucket
from orders.venues.base import NotSent
from sibyl.core import leases, sql
from sibyl.core.connections import release_connection
from sibyl.core.locks import quick_write
from sibyl.core.waits import backoff

# The longest that a read waits. This keeps the queue short enough for an order to leave in time.
WAIT_TIMEOUT = timedelta(seconds=4)
BACKGROUND_WAIT_TIMEOUT = timedelta(seconds=30)
FIRST_PAUSE, LONGEST_GUESSED_PAUSE = timedelta(seconds=1), timedelta(seconds=64)
# Longer than a request can take. After it, a dead process's lock on a key expires.
KEY_HOLD = timedelta(seconds=25)
POLL = timedelta(milliseconds=20)
NO_TIME = timedelta(0)


class Busy(NotSent):
    status = 503


@dataclass
class Caller:
    """How the present thread wants its requests spaced."""

    # Background jobs use only the rate limit that users and the tracker leave unused.
    is_background: bool = False
    # The tracker leaves a gap between its requests, over several pages too.
    gap: timedelta = NO_TIME
    last_at: datetime | None = None


_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


@contextmanager
def calling_as(caller: Caller) -> Iterator[None]:
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)


def sleep(duration: timedelta) -> None:
    release_connection()
    time.sleep(duration.total_seconds())


def take_turn(
    key: str, name: str, cost: timedelta, burst: timedelta, send_by: datetime | None
) -> None:
    """Wait until the rate limit allows a request. Usage may run up to `burst` ahead of the clock.

    An order or a cancel, which has a `send_by`, is sent even during a pause.
    """
    if send_by:
        NotSent.unless_before(send_by)
    caller = _caller.get() or Caller()
    if caller.last_at:
        leases.renew()
        _sleep_until(min(caller.last_at, timezone.now()) + caller.gap)
    timeout = BACKGROUND_WAIT_TIMEOUT if caller.is_background else WAIT_TIMEOUT
    latest = send_by or timezone.now() + timeout
    while True:
        with _pace(key) as (pace, now):
            start = max(now, pace.spent_until - (burst / 2 if caller.is_background else burst))
            start = start if send_by else max(start, pace.paused_until)
            # Background callers reserve no future slot, so other callers can always go first.
            is_ours = start <= (now if caller.is_background else latest)
            if is_ours:
                pace.spent_until = max(pace.spent_until, start) + cost
        if start > latest:
            detail = f"{name} is limiting requests until {start:%H:%M:%S} UTC."
            raise Busy("venue_rate_limit", detail)
        _sleep_until(start)
        if is_ours:
            caller.last_at = timezone.now()
            return


def pause(key: str, retry_after: timedelta | None) -> None:
    """Back off after a rate-limit reply. Without Retry-After, each repeat doubles the pause."""
    with suppress(DatabaseError), _pace(key) as (pace, now):
        if now < pace.paused_until and not retry_after:
            return  # Requests that are rejected during one pause count as one.
        is_repeat = now - pace.paused_until < LONGEST_GUESSED_PAUSE
        guess = backoff(pace.last_pause, 1, LONGEST_GUESSED_PAUSE) if is_repeat else NO_TIME
        pace.last_pause = retry_after or max(guess, FIRST_PAUSE)
        pace.paused_until = max(pace.paused_until, now + pace.last_pause)


def paused_until(venue_id: str) -> datetime | None:
    """When the venue's last rate-limit pause ends, or None if it has none in force."""
    now = timezone.now()
    paces = RateLimitBucket.objects.filter(Q(key=venue_id) | Q(key__startswith=f"{venue_id}:"))
    # If the clock was set back, keep a pause's duration rather than its end time.
    ends = (pace.paused_until - max(pace.seen_at - now, NO_TIME) for pace in paces)
    return max((end for end in ends if end > now), default=None)


@contextmanager
def sole_use_of_key(key: str, name: str, send_by: datetime | None) -> Iterator[int]:
    """Yield the next nonce, and lock the API key until the reply arrives.

    Rising nonces are not enough: two requests in flight can arrive in either order.
    """
    latest = send_by or timezone.now() + WAIT_TIMEOUT
    while True:
        with _pace(key) as (pace, now):
            if is_free := pace.spent_until <= now:
                pace.spent_until = now + KEY_HOLD
                pace.nonce = max(pace.nonce + 1, time.time_ns() // 1_000_000)
        if is_free:
            break
        if now >= latest:
            raise Busy(
                "venue_busy", f"An earlier request to {name} is still waiting for its reply."
            )
        sleep(POLL)
    try:
        yield pace.nonce
    finally:
        # A failure here must not lose the venue's reply. The lock expires by itself.
        with suppress(DatabaseError), quick_write(key):
            RateLimitBucket.objects.filter(key=key, nonce=pace.nonce).update(
                spent_until=timezone.now()
            )


@contextmanager
def _pace(key: str) -> Iterator[tuple[RateLimitBucket, datetime]]:
    with quick_write(key):
        now = timezone.now()
        long_ago = now - LONGEST_GUESSED_PAUSE
        pace = sql.row_where(RateLimitBucket, key=key) or RateLimitBucket(key, now, long_ago, now)
        if now < pace.seen_at:
            # The clock was set back. Keep the waits' durations rather than their end times.
            pace.spent_until -= pace.seen_at - now
            pace.paused_until -= pace.seen_at - now
        pace.seen_at = now
        yield pace, now
        pace.save()


def _sleep_until(moment: datetime) -> None:
    if (wait := moment - timezone.now()) > NO_TIME:
        sleep(wait)
