"""Run confirmed kills: cancel each target until the venue shows that it has ended.

Each attempt is committed as a row, and sent at most once. The first is sent without reading the
order, and in a batch if the venue takes them. This job has its own threads, so a kill neither waits
for the tracker nor delays it.
"""

from collections import Counter
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from orders.execution.cancel import (
    commit_cancel,
    prepare_to_cancel,
    record_batch_answer,
    send_batch,
    send_cancel,
)
from orders.lifecycle.selectors import as_venue_order, read_order
from orders.models import Cancellation, Kill, KillTarget, Order
from orders.models.statuses import CANCELABLE, ENDED, CancelState, Status
from orders.tracking.apply_report import MISMATCH
from orders.tracking.fetch_order import refresh_order
from orders.venues import pacing, venue_for
from orders.venues.base import Venue
from orders.venues.causes import Cause
from orders.venues.errors import NotSent, RateLimited, VenueError, VenueRejected
from sibyl.access.accounts import tracked_accounts
from sibyl.access.directory import directory
from sibyl.core import sql
from sibyl.core.audit import SIBYL, link_to, record
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import write_lock
from sibyl.core.waits import backoff

# Concurrent requests ("lanes") per account. The venue's rate limit still applies.
LANES = 4
# A lane exits after this long, so that other accounts get their turn and the server can stop.
LANE_TIME = timedelta(seconds=5)
FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=1), timedelta(seconds=15)
# After a cancel is acknowledged, the tracker gets this long to see the final status, as it needs
# fewer requests.
TRACKERS_TURN = timedelta(seconds=5)
# With these codes the venue rejected the request itself, which says nothing about the order.
REFUSED_UNREAD = {
    cause.code for cause in (Cause.CLOCK_SKEW, Cause.NONCE, Cause.BAD_KEY, Cause.NO_PERMISSION)
}

# As a join, SQLite would walk the account's orders, and not the few targets.
_ITS_ORDER = Order.objects.filter(pk=OuterRef("order"))
_CANCELABLE = _ITS_ORDER.filter(status__in=CANCELABLE).exclude(cancel_state=CancelState.SUBMITTING)
_NEEDS_NO_READ = Q(attempt=None) | Q(next_read_at=None)
_RELATED = ("order__account", "order__trader", "order__polling")


def _find_work() -> list[Work]:
    if not _active().exists():
        return []
    ended = _active().filter(
        Exists(_ITS_ORDER.filter(status__in=ENDED, polling__next_check_at=None))
    )
    if ended.exists():
        with write_lock():
            ended.update(next_try_at=None)
    _resume_after_pauses()
    now = timezone.now()
    counts, known = _by_account(_active().filter(_to_cancel(now) | _to_read(now))), directory()
    # Every account's first lane comes before any account's second.
    return [
        Work(
            f"{account_id}:{lane}", known.account(account_id).venue, partial(_run_lane, account_id)
        )
        for lane in range(LANES)
        for account_id in sorted(counts)
        if lane < counts[account_id]
    ]


# A kill must not wait for a dead worker's lease to end, so it takes none: each attempt is claimed
# by its own row.
JOB = Job("kills", _find_work, threads_per_group=12, shared_threads=14, needs_lease=False)


def unfinished_targets() -> QuerySet[KillTarget]:
    """Active targets whose orders may still trade."""
    return _active().filter(Exists(_ITS_ORDER.exclude(status__in=ENDED)))


def _active() -> QuerySet[KillTarget]:
    return KillTarget.objects.filter(next_try_at__isnull=False)


def _by_account(targets: QuerySet[KillTarget]) -> Counter[str]:
    accounts = targets.annotate(account=Subquery(_ITS_ORDER.order_by().values("account")))
    return Counter(accounts.values_list("account", flat=True))


def _resume_after_pauses() -> None:
    """Make targets due that wait for a pause which has ended early, as a ban does after a probe."""
    now = timezone.now()
    held = _active().filter(next_try_at__gt=now + LONGEST_WAIT).exclude(last_error="")
    for account_id in sorted(_by_account(held)):
        if not pacing.paused_until(directory().account(account_id).venue):
            with write_lock():
                here = held.filter(Exists(_ITS_ORDER.filter(account=account_id)))
                here.update(next_try_at=now, last_error="")


def _to_cancel(now: datetime) -> Q:
    """`sql.next_to_cancel` must match the same targets."""
    return Q(Exists(_CANCELABLE), _NEEDS_NO_READ, next_try_at__lte=now)


def _to_read(now: datetime) -> Q:
    """Match targets that are due for a read.

    An order is read after a cancel, while it is unknown, and for its final reads if the tracker
    skips it.
    """
    untracked = Q(polling__is_enabled=False) | ~Q(account__in=tracked_accounts())
    needs_last_read = Q(untracked, status__in=ENDED, polling__next_check_at__lte=now)
    is_due = Q(next_read_at__lte=now) & (
        Q(Exists(_CANCELABLE), attempt__isnull=False)
        | Q(Exists(_ITS_ORDER.filter(Q(status=Status.UNKNOWN) | needs_last_read)))
    )
    # It was to be canceled again without a read, and has ended meanwhile.
    has_ended = _ITS_ORDER.filter(needs_last_read).exclude(polling__last_error=MISMATCH)
    return Q(next_try_at__lte=now) & (is_due | Q(Exists(has_ended), next_read_at=None))


def _run_lane(account_id: str) -> None:
    started = timezone.now()
    while abs(timezone.now() - started) < LANE_TIME:
        if not (_cancel_next(account_id) or _read_one(account_id)):
            return


def _next_to_cancel(account_id: str, most: int) -> list[KillTarget]:
    """The targets of the next request, each of another order."""
    due = sql.next_to_cancel(KillTarget, account_id, CANCELABLE, timezone.now(), most)
    if not due or due[0].goes_alone:
        return due[:1]
    return list({each.order_id: each for each in due if not each.goes_alone}.values())


def _cancel_next(account_id: str) -> bool:
    """Send one request for the account's next due targets. Return whether there were any."""
    if not (next_up := _next_to_cancel(account_id, 1)):
        return False
    venue = venue_for(directory().account(account_id), None)
    try:
        prepare_to_cancel(venue)
    except Problem as problem:
        with write_lock():
            _hold_account(next_up[0], problem, _wait_after(next_up[0].tries))
            _on_account(account_id).update(tries=F("tries") + 1)
        return True
    with write_lock(durable=True):
        if not (targets := _next_to_cancel(account_id, venue.cancel_batch_size)):
            return True
        for target in targets:
            target.order = read_order(target.order_id)
        first, is_batch = targets[0], len(targets) > 1
        if not is_batch and (wait := venue.wait_before_cancel(as_venue_order(first.order))):
            _hold_market(first.order, wait)
            return True
        attempts = [_commit_attempt(target, in_a_batch=is_batch) for target in targets]
    if is_batch:
        _send_together(venue, targets, attempts)
    elif error := send_cancel(venue, attempts[0]):
        _back_off(first, attempts[0].pk, error, needs_read=not _did_nothing(error))
    return True


def _commit_attempt(target: KillTarget, *, in_a_batch: bool) -> Cancellation:
    """Commit a cancel attempt, as if its answer were never to come.

    An order must then be read before another attempt. One in a batch need not, as reading all of
    them could take minutes.
    """
    [kill], order, now = sql.rows_where(Kill, id=target.kill_id), target.order, timezone.now()
    again = " again" * bool(target.attempt_id)
    if not again:
        target.tries = 0  # Earlier tries were searches for the order, not cancels.
    attempt = commit_cancel(
        order, directory().user(kill.author_id), f"Asked{again} to cancel, with {kill}."
    )
    # One attempt counts for every kill that targets this order.
    _active().filter(order=order.pk).update(
        attempt=attempt,
        tries=target.tries + 1,
        last_error="",
        next_try_at=now,
        next_read_at=None if in_a_batch else now + _wait_before_read(target),
    )
    return attempt


def _wait_before_read(target: KillTarget) -> timedelta:
    if target.order.polling.is_enabled and target.order.account.is_tracked:
        return max(TRACKERS_TURN, _wait_after(target.tries))
    return _wait_after(target.tries) if target.attempt_id else timedelta(0)


def _send_together(venue: Venue, targets: list[KillTarget], attempts: list[Cancellation]) -> None:
    answer = send_batch(venue, attempts)
    with write_lock(durable=True):
        now, wait = timezone.now(), _wait_after(max(target.tries for target in targets))
        for target, attempt in zip(targets, attempts, strict=True):
            record_batch_answer(venue, attempt, answer)
            its_targets = _as_of(target, attempt.pk)
            if isinstance(answer, VenueError):
                goes_alone = not _did_nothing(answer)
                its_targets.update(
                    next_try_at=now + wait, last_error=answer.detail, goes_alone=goes_alone
                )
            else:
                # An order that the venue's answer leaves out has most likely ended already.
                its_targets.update(
                    next_read_at=now + _wait_before_read(target),
                    goes_alone=attempt.order.exchange_order_id not in answer,
                )
        if isinstance(answer, VenueError):
            _hold_if_limited(targets[0], answer, wait)


def _did_nothing(error: Problem) -> bool:
    is_refused_unread = isinstance(error, VenueRejected) and error.code in REFUSED_UNREAD
    return is_refused_unread or isinstance(error, NotSent | RateLimited)


def _read_one(account_id: str) -> bool:
    due = _on_account(account_id).filter(_to_read(timezone.now()))
    with write_lock():
        if (target := due.select_related(*_RELATED).order_by("next_read_at").first()) is None:
            return False
        # Claim the target: other lanes skip it, and it is due again if this process dies.
        claimed = _as_of(target, target.attempt_id)
        claimed.update(next_read_at=timezone.now() + LONGEST_WAIT, tries=target.tries + 1)
    try:
        order = refresh_order(target.order)
    except Problem as problem:
        _back_off(target, target.attempt_id, problem, needs_read=True)
        return True
    with write_lock():
        # A report that contradicts the order may still mean that it is live under this id.
        if order.polling.last_error == MISMATCH or (
            order.status == Status.OPEN and not order.polling.last_error
        ):
            claimed.update(next_read_at=None, tries=target.tries)
        else:
            claimed.update(next_read_at=timezone.now() + _wait_after(target.tries), last_error="")
    return True


def _back_off(
    target: KillTarget, attempt_id: UUID | None, error: Problem, *, needs_read: bool
) -> None:
    """Back off on this order. Only a rate limit also delays the account's other orders."""
    wait = _wait_after(target.tries)
    with write_lock():
        due_at = timezone.now() + wait
        times = {"next_read_at": due_at} if needs_read else {"next_try_at": due_at}
        _as_of(target, attempt_id).update(**{"next_read_at": None} | times, last_error=error.detail)
        _hold_if_limited(target, error, wait)


def _hold_if_limited(target: KillTarget, error: Problem, wait: timedelta) -> None:
    if isinstance(error, RateLimited):
        _hold_account(target, error, wait)
    elif isinstance(error, pacing.Banned):
        _hold_account(target, error, error.retry_after)


def _hold_market(order: Order, wait: timedelta) -> None:
    """Wait for the market's own limit. Older orders can cost less to cancel, so they do not."""
    until = timezone.now() + wait
    alike = _ITS_ORDER.filter(symbol=order.symbol, submitted_at__gte=order.submitted_at or until)
    held = _on_account(order.account_id).filter(Q(Exists(alike)) | Q(order=order.pk))
    held.filter(next_try_at__lt=until).update(next_try_at=until)


def _hold_account(target: KillTarget, error: Problem, wait: timedelta) -> None:
    """Delay all the account's targets for the venue's Retry-After, or else Sibyl's own back-off."""
    now, asked = timezone.now(), error.retry_after if isinstance(error, RateLimited) else None
    guess = (pacing.paused_until(target.order.account.venue) or now) - now
    until = now + max(wait, asked or min(guess, LONGEST_WAIT))
    sooner = _on_account(target.order.account_id).filter(next_try_at__lt=until)
    sooner.update(next_try_at=until, last_error=error.detail)


def _on_account(account_id: str) -> QuerySet[KillTarget]:
    return _active().filter(Exists(_ITS_ORDER.filter(account=account_id)))


def _as_of(target: KillTarget, attempt_id: UUID | None) -> QuerySet[KillTarget]:
    """The targets on this order, unless a later attempt has superseded `attempt_id`."""
    return _active().filter(order=target.order_id, attempt=attempt_id)


def _wait_after(earlier_tries: int) -> timedelta:
    return backoff(FIRST_RETRY, earlier_tries, LONGEST_WAIT)


def alert_if_overdue() -> None:
    now = timezone.now()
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
