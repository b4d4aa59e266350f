"""The runner of confirmed kills: one committed cancel for each target, with no read before it.

It has threads of its own, so a kill neither waits for the tracker nor holds it up.
"""

import logging
import threading
from collections import defaultdict
from concurrent.futures import Executor
from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from orders.cancel import commit_cancel, send_cancel
from orders.models import Cancellation, Kill, KillTarget
from orders.refresh import refresh_order
from orders.statuses import ENDED, CancelState, Status
from orders.venues import pacing, venue_for
from orders.venues.base import VenueRejected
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

_TO_CANCEL = Q(attempt=None, order__status__in=[Status.OPEN, Status.SUBMITTED]) & ~Q(
    order__cancel_state=CancelState.SUBMITTING
)
_lanes: defaultdict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(LANES))


def tick(threads: Executor) -> None:
    left = KillTarget.objects.filter(next_try_at__isnull=False)
    if not left.exists():
        return
    ended = left.filter(order__status__in=ENDED, order__next_check_at=None)
    if ended.exists():
        with write_lock():
            ended.update(next_try_at=None)
    for account_id in sorted(set(_due().values_list("order__account", flat=True))):
        for _ in range(min(LANES, _due().filter(order__account=account_id).count())):
            threads.submit(_run_lane, account_id)


def work_through(kill: Kill, until: datetime) -> None:
    """Cancel in this thread. The kill is committed, so a failure here is no reason for an error."""
    targets = KillTarget.objects.filter(_TO_CANCEL, kill=kill)
    try:
        while (now := timezone.now()) < until:
            if not _take_one(targets):
                due_at = targets.aggregate(at=Min("next_try_at"))["at"]
                if due_at is None or due_at >= until:
                    return
                pacing.sleep(max(due_at - now, timedelta(0)))
    except Exception:
        logger.exception("Canceling %s failed", kill.pk)


def _due() -> QuerySet[KillTarget]:
    """Targets to cancel; and those to read, as the tracker skips them."""
    now = timezone.now()
    unfollowed = Q(order__tracking=False) | Q(order__account__is_active=False)
    to_read = unfollowed & Q(order__next_check_at__lte=now)
    return KillTarget.objects.filter(_TO_CANCEL | to_read, next_try_at__lte=now)


@as_job
def _run_lane(account_id: str) -> None:
    if not _lanes[account_id].acquire(blocking=False):
        return
    try:
        targets = KillTarget.objects.filter(order__account=account_id)
        while _take_one(targets.filter(_TO_CANCEL)) or _read_one(_due() & targets):
            pass
    finally:
        _lanes[account_id].release()


def _next(targets: QuerySet[KillTarget]) -> KillTarget | None:
    due = targets.filter(next_try_at__lte=timezone.now()).order_by("next_try_at", "id")
    return due.select_related("kill__author", "order__account", "order__trader").first()


def _take_one(targets: QuerySet[KillTarget]) -> bool:
    """Whether there was a target to try."""
    if (first := _next(targets)) is None:
        return False
    account = first.order.account
    try:
        # Loading the markets can fail, which must not use up an attempt.
        venue_for(account, first.order.trader).prepare()
    except Problem as problem:
        _pause(first, problem.detail)
        return True
    with write_lock(durable=True):
        if (target := _next(targets.filter(order__account=account))) is None:
            return True
        attempt = _commit_attempt(target)
    error = send_cancel(venue_for(account, target.order.trader), attempt)
    if error and not isinstance(error, VenueRejected):
        _pause(target, error.detail)
    return True


def _commit_attempt(target: KillTarget) -> Cancellation:
    kill, order = target.kill, target.order
    attempt = commit_cancel(order, kill.author, f"Asked to cancel, with {kill}.")
    # It serves every kill that is waiting for this order.
    KillTarget.objects.filter(order=order, attempt=None).update(attempt=attempt, last_error="")
    return attempt


def _pause(failed: KillTarget, why: str) -> None:
    account = failed.order.account
    until = max(timezone.now() + PAUSE, pacing.paused_until(account.venue) or timezone.now())
    waiting = KillTarget.objects.filter(order__account=account, attempt=None, next_try_at__lt=until)
    with write_lock():
        waiting.update(next_try_at=until, last_error=why)


def _read_one(targets: QuerySet[KillTarget]) -> bool:
    with write_lock():
        if (target := _next(targets.exclude(_TO_CANCEL))) is None:
            return False
        KillTarget.objects.filter(pk=target.pk).update(next_try_at=timezone.now() + READ_EVERY)
    # A failure shows on the order.
    with suppress(Problem), pacing.calling_as(pacing.Caller(is_background=True)):
        refresh_order(target.order)
    return True
