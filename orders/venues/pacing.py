"""Rate limits and nonces, shared through the database by every thread and process."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import Q
from django.utils import timezone

from orders.models import RateLimitBucket
from orders.venues.errors import NotSent
from sibyl.core import leases, sql
from sibyl.core.connections import release_connection
from sibyl.core.locks import quick_write
from sibyl.core.waits import backoff

# The longest that a read waits. This keeps the queue short enough for an order to leave in time.
WAIT_TIMEOUT = timedelta(seconds=4)
BACKGROUND_WAIT_TIMEOUT = timedelta(seconds=30)
# Enough to queue behind those reads. Otherwise they could keep an unknown order from being found.
TRACKER_WAIT_TIMEOUT = timedelta(seconds=12)
# How much of its time a request keeps for connecting. An order gives up sooner than a cancel, so
# the end of the queue is always free for cancels.
ORDER_MARGIN, CANCEL_MARGIN = timedelta(seconds=2), timedelta(milliseconds=500)
# A pause that is longer than any that Sibyl guesses is a ban.
FIRST_PAUSE, LONGEST_GUESSED_PAUSE = timedelta(seconds=1), timedelta(seconds=64)
# During a ban, one request in this time may find out whether the ban is over.
PROBE_INTERVAL = timedelta(minutes=1)
# Longer than a request can take. After it, a dead process's lock on a key expires.
KEY_HOLD = timedelta(seconds=25)
POLL = timedelta(milliseconds=20)
NO_TIME = timedelta(0)


# These ccxt ids reach the same exchange as an id of Sibyl's, and count against the same limits.
_SAME_EXCHANGE = {"bybiteu": "bybit", "myokx": "okx", "okxus": "okx"}
# Keys that start with these are not a venue's limits.
_OF_NO_VENUE = {"nonce", "probe", "exits", "moves"}


class Busy(NotSent):
    status = 503


class Banned(Busy):
    """A ban is in force, and another request has just probed it."""

    # How long until the next probe may go.
    retry_after: timedelta


@dataclass(frozen=True)
class Limit:
    """What a request costs under one rate limit. Usage may run `burst` ahead of the clock."""

    key: str
    cost: timedelta
    burst: timedelta
    # Whether a waiting request holds its place. If not, any request that does goes first.
    holds_place: bool = True
    # No order or cancel counts against it, so the tracker may make its queue longer.
    is_only_for_reads: bool = False
    # The venue serves the request whatever has been used, and counts no further than `burst`.
    never_waits: bool = False


@dataclass
class Caller:
    """How the present thread wants its requests spaced."""

    # Background jobs use only the rate limit that users and the tracker leave unused.
    is_background: bool = False
    # Reads that a stream asks for come before those, but leave users a quarter of the burst.
    is_wake_up: bool = False
    # A connection test may find out whether a ban is over, as a cancel may.
    may_probe: bool = False
    # The tracker leaves a gap between its requests, over several pages too.
    gap: timedelta = NO_TIME
    last_at: datetime | None = None
    # How long it waits under a limit that no order or cancel counts against, if longer than usual.
    patience: timedelta = NO_TIME

    @property
    def gives_way(self) -> bool:
        """It reserves no future turn, so other callers can always go first."""
        return self.is_background or self.is_wake_up


_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


@contextmanager
def calling_as(caller: Caller) -> Iterator[None]:
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)


def current_caller() -> Caller:
    return _caller.get() or Caller()


def is_in_the_background() -> bool:
    return current_caller().is_background


def sleep(duration: timedelta) -> None:
    release_connection()
    time.sleep(duration.total_seconds())


def address_key(venue_id: str) -> str:
    """The key of the limit on this server's address, which an exchange's regional hosts share."""
    exchange = venue_id.partition("-")[0]
    return exchange if exchange in ("bybit", "okx") else _SAME_EXCHANGE.get(venue_id, venue_id)


def take_turn(limit: Limit, name: str) -> None:
    take_turns([limit], name)


def take_turns(
    limits: Sequence[Limit], name: str, send_by: datetime | None = None, *, is_cancel: bool = False
) -> list[str]:
    """Wait until each of one venue's limits in turn allows a request.

    Return the keys under which it goes out during a ban, as a probe. An order or a cancel has a
    `send_by`. Only a cancel is sent during a pause.
    """
    if send_by:
        NotSent.unless_before(send_by)
    caller, began = current_caller(), timezone.now()
    deadline = began + (BACKGROUND_WAIT_TIMEOUT if caller.gives_way else WAIT_TIMEOUT)
    if send_by:
        deadline = send_by - (CANCEL_MARGIN if is_cancel else ORDER_MARGIN)
    patience = TRACKER_WAIT_TIMEOUT if caller.gap else caller.patience
    left, probed = list(limits), []
    while left:
        # One transaction takes every turn up to the first that it must wait or probe for.
        with quick_write(_lock_of(left[0].key)):
            while True:
                with _bucket(left[0].key) as (pace, now):
                    is_patient = patience and left[0].is_only_for_reads and pace.paused_until <= now
                    latest = max(began + patience if is_patient else deadline, now)
                    start, is_ours, is_probe = _turn(left[0], pace, caller, latest, is_cancel)
                if start > now or is_probe or len(left) == 1:
                    break
                del left[0]
        key = left[0].key
        if start > latest:
            advice = " To try sooner, test the connection." * _is_banned(pace, now)
            raise Busy("venue_rate_limit", _limiting(name, start, now) + advice)
        if is_ours and is_probe:
            _claim_probe(key, name, pace.paused_until)
            probed.append(key)
        _sleep_until(start)
        # A pause may have begun while this waited, and more requests could turn it into a ban.
        if is_ours and (is_cancel or is_probe or start <= now or not _is_paused(key)):
            del left[0]
    return probed


def _turn(
    limit: Limit, pace: RateLimitBucket, caller: Caller, latest: datetime, is_cancel: bool
) -> tuple[datetime, bool, bool]:
    """When a request may start, whether that turn is now reserved, and whether it is a probe."""
    now = pace.seen_at
    if limit.never_waits:
        counted = min(max(pace.spent_until, now) + limit.cost, now + limit.burst)
        pace.spent_until = max(pace.spent_until, counted)
        return now, True, False
    burst = limit.burst * (2 if caller.is_background else 3 if caller.is_wake_up else 4) / 4
    start = max(now, pace.spent_until - burst)
    is_probe = _is_banned(pace, now) and (is_cancel or caller.may_probe)
    if not (is_cancel or is_probe):
        start = max(start, pace.paused_until)
    if is_ours := start <= (latest if limit.holds_place and not caller.gives_way else now):
        pace.spent_until = max(pace.spent_until, start) + limit.cost
    return start, is_ours, is_probe


@contextmanager
def after_callers_gap() -> Iterator[None]:
    """Leave the caller's gap since its last request, then take this one's turns inside."""
    caller = current_caller()
    if caller.last_at:
        leases.renew()
        _sleep_until(min(caller.last_at, timezone.now()) + caller.gap)
    yield
    caller.last_at = timezone.now()


def wait_for(limit: Limit) -> timedelta:
    """How long a cancel would wait for its turn, without taking it."""
    if (pace := sql.row_where(RateLimitBucket, key=limit.key)) is None:
        return NO_TIME
    return max(pace.spent_until - limit.burst - max(timezone.now(), pace.seen_at), NO_TIME)


def pause(key: str, retry_after: timedelta | None) -> None:
    """Back off after a rate-limit reply. Without Retry-After, each repeat doubles the pause."""
    with suppress(DatabaseError), _pace(key) as (pace, now):
        if now < pace.paused_until and not retry_after:
            return  # Requests that are rejected during one pause count as one.
        is_repeat = now - pace.paused_until < LONGEST_GUESSED_PAUSE
        guess = backoff(pace.last_pause, 1, LONGEST_GUESSED_PAUSE) if is_repeat else NO_TIME
        length = retry_after or max(guess, FIRST_PAUSE)
        pace.last_pause = max(length, pace.last_pause) if _is_banned(pace, now) else length
        pace.paused_until = max(pace.paused_until, now + length)


def end_ban(key: str) -> None:
    """The venue has served a probe, so the ban is over, or this server has another address."""
    with suppress(DatabaseError), _pace(key) as (pace, now):
        pace.paused_until, pace.last_pause = min(pace.paused_until, now), NO_TIME


def paused_until(venue_id: str) -> datetime | None:
    """When the venue's last rate-limit pause ends, or None if it has none in force."""
    now, key = timezone.now(), address_key(venue_id)
    paces = RateLimitBucket.objects.filter(Q(key=key) | Q(key__startswith=f"{key}:"))
    # If the clock was set back, keep a pause's duration rather than its end time.
    ends = (pace.paused_until - max(pace.seen_at - now, NO_TIME) for pace in paces)
    return max((end for end in ends if end > now), default=None)


def _is_paused(key: str) -> bool:
    pace = sql.row_where(RateLimitBucket, key=key)
    return pace is not None and timezone.now() < pace.paused_until


def _is_banned(pace: RateLimitBucket, now: datetime) -> bool:
    return now < pace.paused_until and pace.last_pause > LONGEST_GUESSED_PAUSE


def _claim_probe(key: str, name: str, ban_ends_at: datetime) -> None:
    """Raise Busy if the last probe was too recent, as requests during a ban can prolong it."""
    with _pace(f"probe:{key}") as (probe, now):
        if probe.spent_until <= now:
            probe.spent_until = now + PROBE_INTERVAL
            return
    next_at = min(probe.spent_until, ban_ends_at)
    detail = f"{_limiting(name, ban_ends_at, now)} You can try again at {next_at:%H:%M:%S} UTC."
    banned = Banned("venue_rate_limit", detail)
    banned.retry_after = next_at - now
    raise banned


def _limiting(name: str, until: datetime, now: datetime) -> str:
    day = f" on {until:%Y-%m-%d}" if until.date() != now.date() else ""
    return f"{name} is limiting requests until {until:%H:%M:%S} UTC{day}."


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
        with suppress(DatabaseError), quick_write(_lock_of(key)):
            RateLimitBucket.objects.filter(key=key, nonce=pace.nonce).update(
                spent_until=timezone.now()
            )


@contextmanager
def _pace(key: str) -> Iterator[tuple[RateLimitBucket, datetime]]:
    with quick_write(_lock_of(key)), _bucket(key) as found:
        yield found


def _lock_of(key: str) -> str:
    """A venue's limits, whose keys all start with its own, share a lock."""
    prefix = key.partition(":")[0]
    return key if prefix in _OF_NO_VENUE else prefix


@contextmanager
def _bucket(key: str) -> Iterator[tuple[RateLimitBucket, datetime]]:
    now = timezone.now()
    long_ago = now - LONGEST_GUESSED_PAUSE
    pace = sql.row_where(RateLimitBucket, key=key) or RateLimitBucket(key, now, long_ago, now)
    if now < pace.seen_at:
        # The clock was set back. Keep the waits' durations rather than their end times.
        pace.spent_until -= pace.seen_at - now
        pace.paused_until -= pace.seen_at - now
    pace.seen_at = now
    yield pace, now
    sql.save_fields(pace, "spent_until", "paused_until", "seen_at", "last_pause", "nonce")


def _sleep_until(moment: datetime) -> None:
    if (wait := moment - timezone.now()) > NO_TIME:
        sleep(wait)
