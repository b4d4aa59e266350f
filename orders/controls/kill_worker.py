"""The runner of confirmed kills. It cancels each target until the venue shows that it has ended.

Each attempt is a committed row, sent at most once. The first needs no read before it. The runner
has threads of its own, so a kill neither waits for the tracker nor holds it up.
"""

import logging
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from orders.execution.cancel import commit_cancel, send_cancel
from orders.models import Cancellation, Kill, KillTarget, Order
from orders.models.statuses import CANCELABLE, ENDED, CancelState, Status
from orders.tracking.apply_report import MISMATCH
from orders.tracking.fetch_order import refresh_order
from orders.venues import pacing, venue_for
from orders.venues.base import NotSent, RateLimited, VenueRejected
from orders.venues.causes import Cause
from sibyl.core.audit import SIBYL, link_to, record
from sibyl.core.compiled import compiled, first
from sibyl.core.errors import Problem
from sibyl.core.jobs import as_job
from sibyl.core.locks import write_lock
from sibyl.core.waits import backoff

logger = logging.getLogger(__name__)

# Requests in flight at once on one account. The venue's pacing still applies.
LANES = 4
# Every account gets its first lane, so a slow one delays no other. They share these further ones.
SHARED_LANES = 24
# A pool starts a thread only when none is idle.
THREADS = 512
# A lane then gives up its thread, so that shared lanes change hands and the server can stop.
LANE_TIME = timedelta(seconds=5)
FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=1), timedelta(seconds=15)
# After an acknowledgment the tracker gets this long to see the order end, in fewer requests.
TRACKERS_TURN = timedelta(seconds=5)
# These refuse the request itself, and say nothing about the order.
REFUSED_UNREAD = {
    cause.code for cause in (Cause.CLOCK_SKEW, Cause.NONCE, Cause.BAD_KEY, Cause.NO_PERMISSION)
}

# As a join, SQLite would walk the account's orders, and not the few targets.
_ITS_ORDER = Order.objects.filter(pk=OuterRef("order"))
_CANCELABLE = _ITS_ORDER.filter(status__in=CANCELABLE).exclude(cancel_state=CancelState.SUBMITTING)
_NEEDS_NO_READ = Q(attempt=None) | Q(next_read_at=None)
_RELATED = ("kill__author", "order__account", "order__trader")

_lanes: Counter[str] = Counter()
_lanes_lock = threading.Lock()


def tick(threads: Executor) -> None:
    if not _active().exists():
        return
    ended = _active().filter(Exists(_ITS_ORDER.filter(status__in=ENDED, next_check_at=None)))
    if ended.exists():
        with write_lock():
            ended.update(next_try_at=None)
    now = timezone.now()
    due = _active().filter(_to_cancel(now) | _to_read(now))
    accounts = due.annotate(account=Subquery(_ITS_ORDER.order_by().values("account")))
    for account_id, count in sorted(Counter(accounts.values_list("account", flat=True)).items()):
        for _ in range(min(LANES, count) - _lanes[account_id]):
            threads.submit(_run_lane, account_id)
    _alert_if_overdue(now)


def unfinished_targets() -> QuerySet[KillTarget]:
    """Those that are being tried, and whose orders may still trade."""
    return _active().filter(Exists(_ITS_ORDER.exclude(status__in=ENDED)))


def _active() -> QuerySet[KillTarget]:
    return KillTarget.objects.filter(next_try_at__isnull=False)


def _to_cancel(now: datetime) -> Q:
    return Q(Exists(_CANCELABLE), _NEEDS_NO_READ, next_try_at__lte=now)


def _to_read(now: datetime) -> Q:
    """After a cancel; while it is unknown; and for its last reads, if the tracker skips it."""
    untracked = Q(tracking=False) | Q(account__is_active=False)
    needs_reading = Q(status=Status.UNKNOWN) | Q(
        untracked, status__in=ENDED, next_check_at__lte=now
    )
    return Q(next_try_at__lte=now, next_read_at__lte=now) & (
        Q(Exists(_CANCELABLE), attempt__isnull=False) | Q(Exists(_ITS_ORDER.filter(needs_reading)))
    )


@as_job(logger, "Canceling for a kill")
def _run_lane(account_id: str) -> None:
    started = timezone.now()
    with _lane(account_id) as is_free:
        while is_free and abs(timezone.now() - started) < LANE_TIME:
            if not (_cancel_one(account_id) or _read_one(account_id)):
                return


@contextmanager
def _lane(account_id: str) -> Iterator[bool]:
    with _lanes_lock:
        running, shared = _lanes[account_id], _lanes.total() - len(+_lanes)
        is_free = running == 0 or (running < LANES and shared < SHARED_LANES)
        _lanes[account_id] += is_free
    try:
        yield is_free
    finally:
        with _lanes_lock:
            _lanes[account_id] -= is_free


@compiled
def _next_to_cancel(account_id: str, now: datetime) -> QuerySet[KillTarget]:
    here = Exists(_CANCELABLE.filter(account=account_id))
    due = KillTarget.objects.filter(_NEEDS_NO_READ, here, next_try_at__lte=now)
    return due.select_related(*_RELATED).order_by("next_try_at")[:1]


def _cancel_one(account_id: str) -> bool:
    """Whether there was a target to try."""
    if (next_up := first(_next_to_cancel(account_id, timezone.now()))) is None:
        return False
    # No cancel depends on whose order it is, so this serves for whichever is next by then.
    venue = venue_for(next_up.order.account, next_up.order.trader)
    try:
        venue.prepare()
    except Problem as problem:
        with write_lock():
            _hold_account(next_up, problem, _wait_after(next_up.tries))
            _on_account(account_id).update(tries=F("tries") + 1)
        return True
    with write_lock(durable=True):
        if (target := first(_next_to_cancel(account_id, timezone.now()))) is None:
            return True
        attempt = _commit_attempt(target)
    if error := send_cancel(venue, attempt):
        _back_off(target, attempt.pk, error, needs_read=not _did_nothing(error))
    return True


def _commit_attempt(target: KillTarget) -> Cancellation:
    """Until its outcome says otherwise, the order must be read before another attempt."""
    kill, order, now = target.kill, target.order, timezone.now()
    again = " again" * bool(target.attempt_id)
    if not again:
        target.tries = 0  # Those were searches for it.
    attempt = commit_cancel(order, kill.author, f"Asked{again} to cancel, with {kill}.")
    wait = timedelta(0)
    if order.tracking and order.account.is_active:
        wait = max(TRACKERS_TURN, _wait_after(target.tries))
    elif target.attempt_id:
        wait = _wait_after(target.tries)
    # It serves every kill that is waiting for this order.
    for waiting in _targets_on(order.pk):
        waiting.attempt, waiting.tries, waiting.last_error = attempt, target.tries + 1, ""
        waiting.next_try_at, waiting.next_read_at = now, now + wait
        waiting.save()
    return attempt


@compiled
def _targets_on(order_id: UUID) -> QuerySet[KillTarget]:
    return KillTarget.objects.filter(order=order_id).exclude(next_try_at=None)


def _did_nothing(error: Problem) -> bool:
    is_refused_unread = isinstance(error, VenueRejected) and error.code in REFUSED_UNREAD
    return is_refused_unread or isinstance(error, NotSent | RateLimited)


def _read_one(account_id: str) -> bool:
    due = _on_account(account_id).filter(_to_read(timezone.now()))
    with write_lock():
        if (target := due.select_related(*_RELATED).order_by("next_read_at").first()) is None:
            return False
        # This keeps other lanes off it, and brings it up again if this process dies.
        claimed = _as_of(target, target.attempt_id)
        claimed.update(next_read_at=timezone.now() + LONGEST_WAIT, tries=target.tries + 1)
    try:
        order = refresh_order(target.order)
    except Problem as problem:
        _back_off(target, target.attempt_id, problem, needs_read=True)
        return True
    with write_lock():
        # A report that contradicts the order may still mean that it is live under this id.
        if order.last_error == MISMATCH or (order.status == Status.OPEN and not order.last_error):
            claimed.update(next_read_at=None, tries=target.tries)
        else:
            claimed.update(next_read_at=timezone.now() + _wait_after(target.tries), last_error="")
    return True


def _back_off(
    target: KillTarget, attempt_id: UUID | None, error: Problem, *, needs_read: bool
) -> None:
    """Only a rate limit holds up the account's other orders."""
    wait = _wait_after(target.tries)
    with write_lock():
        due_at = timezone.now() + wait
        times = {"next_read_at": due_at} if needs_read else {"next_try_at": due_at}
        _as_of(target, attempt_id).update(**{"next_read_at": None} | times, last_error=error.detail)
        if isinstance(error, RateLimited):
            _hold_account(target, error, wait)


def _hold_account(target: KillTarget, error: Problem, wait: timedelta) -> None:
    """For as long as the venue asks. If it names no time, the pause is Sibyl's own guess."""
    now, asked = timezone.now(), error.retry_after if isinstance(error, RateLimited) else None
    guess = (pacing.paused_until(target.order.account.venue) or now) - now
    until = now + max(wait, asked or min(guess, LONGEST_WAIT))
    sooner = _on_account(target.order.account_id).filter(next_try_at__lt=until)
    sooner.update(next_try_at=until, last_error=error.detail)


def _on_account(account_id: str) -> QuerySet[KillTarget]:
    return _active().filter(Exists(_ITS_ORDER.filter(account=account_id)))


def _as_of(target: KillTarget, attempt_id: UUID | None) -> QuerySet[KillTarget]:
    """The targets on its order, unless a later attempt has overtaken what this lane knows."""
    return _active().filter(order=target.order_id, attempt=attempt_id)


def _wait_after(earlier_tries: int) -> timedelta:
    return backoff(FIRST_RETRY, earlier_tries, LONGEST_WAIT)


def _alert_if_overdue(now: datetime) -> None:
    overdue = Kill.objects.filter(pk__in=unfinished_targets().values("kill"), alert_at__lte=now)
    for kill in overdue.select_related("trader"):
        with write_lock():
            if overdue.filter(pk=kill.pk).update(alert_at=None):
                left = unfinished_targets().filter(kill=kill).count()
                record(
                    "kill_unfinished",
                    actor=SIBYL,
                    subject=f"Canceling {kill}",
                    reason=f"Orders that may still trade: {left:,}. Sibyl keeps trying."
                    + link_to(kill.get_absolute_url()),
                    alert=f"Canceling {kill} has not finished",
                )
