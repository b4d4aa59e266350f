"""The runner of confirmed kills: one committed cancel for each target, with no read before it.

It has threads of its own, so a kill neither waits for the tracker nor holds it up.
"""

import logging
import threading
from collections import defaultdict
from concurrent.futures import Executor
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from orders.cancel import commit_cancel, send_cancel
from orders.models import Cancellation, Kill, KillTarget, Order
from orders.refresh import refresh_order
from orders.statuses import ENDED, CancelState, Status
from orders.venues import pacing, venue_for
from orders.venues.base import VenueRejected
from sibyl.core.compiled import compiled, first
from sibyl.core.errors import Problem
from sibyl.core.jobs import as_job
from sibyl.core.locks import write_lock

logger = logging.getLogger(__name__)

THREADS = 32
# Cancels in flight at once on one account. The venue's pacing still applies.
LANES = 4
# After a failure, so that an outage does not use up every order's one attempt in a moment.
PAUSE = timedelta(seconds=2)
READ_EVERY = timedelta(seconds=5)

_CANCELABLE = Order.objects.filter(
    pk=OuterRef("order"), status__in=[Status.OPEN, Status.SUBMITTED]
).exclude(cancel_state=CancelState.SUBMITTING)
_TO_CANCEL = Q(Exists(_CANCELABLE), attempt=None)
_RELATED = ("kill__author", "order__account", "order__trader")
_lanes: defaultdict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(LANES))


def tick(threads: Executor) -> None:
    left = KillTarget.objects.filter(next_try_at__isnull=False)
    if not left.exists():
        return
    ended = left.filter(order__status__in=ENDED, order__next_check_at=None)
    if ended.exists():
        with write_lock():
            ended.update(next_try_at=None)
    for account_id, due in sorted(_due().values_list("order__account").annotate(Count("pk"))):
        for _ in range(min(LANES, due)):
            threads.submit(_run_lane, account_id)


def work_through(kill: Kill, until: datetime) -> None:
    """Cancel in this thread. The kill is committed, so a failure here is no reason for an error."""
    targets = KillTarget.objects.filter(_TO_CANCEL, kill=kill, next_try_at__isnull=False)
    try:
        while target := targets.select_related("order").order_by("next_try_at").first():
            assert target.next_try_at
            if max(now := timezone.now(), target.next_try_at) >= until:
                return
            pacing.sleep(max(target.next_try_at - now, timedelta(0)))
            _cancel_one(target.order.account_id)
    except Exception:
        logger.exception("Canceling %s failed", kill.pk)


def _due() -> QuerySet[KillTarget]:
    """Targets to cancel; and those to read, as the tracker skips them."""
    now = timezone.now()
    unfollowed = Q(order__tracking=False) | Q(order__account__is_active=False)
    to_read = unfollowed & Q(order__next_check_at__lte=now)
    return KillTarget.objects.filter(_TO_CANCEL | to_read, next_try_at__lte=now)


@as_job(logger, "Canceling for a kill")
def _run_lane(account_id: str) -> None:
    if not _lanes[account_id].acquire(blocking=False):
        return
    try:
        while _cancel_one(account_id) or _read_one(account_id):
            pass
    finally:
        _lanes[account_id].release()


@compiled
def _next_to_cancel(account_id: str, now: datetime) -> QuerySet[KillTarget]:
    # As a join, SQLite would sort every open order for each cancel.
    here = Exists(_CANCELABLE.filter(account=account_id))
    due = KillTarget.objects.filter(here, attempt=None, next_try_at__lte=now)
    return due.select_related(*_RELATED).order_by("next_try_at")[:1]


def _cancel_one(account_id: str) -> bool:
    """Whether there was a target to try."""
    if (next_up := first(_next_to_cancel(account_id, timezone.now()))) is None:
        return False
    # No cancel depends on whose order it is, so this serves for whichever is next by then.
    venue = venue_for(next_up.order.account, next_up.order.trader)
    try:
        # Loading the markets can fail, which must not use up an attempt.
        venue.prepare()
    except Problem as problem:
        _pause(next_up, problem.detail)
        return True
    with write_lock(durable=True):
        if (target := first(_next_to_cancel(account_id, timezone.now()))) is None:
            return True
        attempt = _commit_attempt(target)
    error = send_cancel(venue, attempt)
    if error and not isinstance(error, VenueRejected):
        _pause(target, error.detail)
    return True


def _commit_attempt(target: KillTarget) -> Cancellation:
    kill, order = target.kill, target.order
    attempt = commit_cancel(order, kill.author, f"Asked to cancel, with {kill}.")
    # It serves every kill that is waiting for this order.
    for waiting in _waiting_for(order.pk):
        waiting.attempt, waiting.last_error = attempt, ""
        waiting.save()
    return attempt


@compiled
def _waiting_for(order_id: UUID) -> QuerySet[KillTarget]:
    return KillTarget.objects.filter(order=order_id, attempt=None)


def _pause(failed: KillTarget, why: str) -> None:
    account = failed.order.account
    until = max(timezone.now() + PAUSE, pacing.paused_until(account.venue) or timezone.now())
    waiting = KillTarget.objects.filter(order__account=account, attempt=None, next_try_at__lt=until)
    with write_lock():
        waiting.update(next_try_at=until, last_error=why)


def _read_one(account_id: str) -> bool:
    to_read = _due().filter(order__account=account_id).exclude(_TO_CANCEL)
    with write_lock():
        if (target := to_read.select_related(*_RELATED).order_by("next_try_at").first()) is None:
            return False
        KillTarget.objects.filter(pk=target.pk).update(next_try_at=timezone.now() + READ_EVERY)
    # A failure shows on the order.
    with suppress(Problem), pacing.calling_as(pacing.Caller(is_background=True)):
        refresh_order(target.order)
    return True
