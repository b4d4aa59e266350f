"""Make a restored database safe to start, although the original kept trading after the backup."""

from datetime import datetime, timedelta

from django.utils import timezone

from orders.controls.kill_switch import end_attempts
from orders.imports.jobs import job_of, restart
from orders.lifecycle.selectors import all_orders
from orders.lifecycle.transitions import log, move
from orders.models import Cancellation, Import, Kill, Order, RestoreHold
from orders.models.statuses import UNDER_REVIEW, CancelState, Status
from orders.plans.control import hold_after_restore
from orders.venues import EXCHANGES
from riskguard.policy.freezes import impose, mark_lifted
from sibyl.access import webhooks
from sibyl.access.models import Account
from sibyl.access.users import SHELL
from sibyl.core.events import skip_used_ids
from sibyl.core.locks import write_lock
from sibyl.core.models import Alert, Install

# A venue's clock may be behind this one.
CLOCK_MARGIN = timedelta(minutes=5)
# An account that is connected this soon after a restore may be one that the backup lacks.
RECONNECTING = timedelta(days=30)


def mark_restored(taken_at: datetime) -> None:
    with write_lock(durable=True):
        Alert.objects.filter(next_attempt_at__isnull=False).update(
            next_attempt_at=None, outcome="Left to the install that was backed up."
        )
        webhooks.switch_off_all("It was restored from a backup, whose install may still deliver.")
        skip_used_ids()
        _freeze(taken_at)
        _end_reviews()
        hold_after_restore()
        _mark_in_flight_as_unknown()
        since = taken_at - CLOCK_MARGIN
        for account in Account.objects.filter(venue__in=EXCHANGES):
            _put_on_hold(account, since)
        since = min(since, _recently_missing_since() or since)
        Install.objects.update(restored_at=timezone.now(), missing_since=since)


def compare_if_restored(new_account: Account) -> None:
    if new_account.venue in EXCHANGES and (since := _recently_missing_since()):
        _put_on_hold(new_account, since)


def _recently_missing_since() -> datetime | None:
    recent = Install.objects.filter(restored_at__gt=timezone.now() - RECONNECTING)
    return recent.values_list("missing_since", flat=True).first()


def _freeze(taken_at: datetime) -> None:
    reason = (
        f"Restored from a backup of {taken_at:%Y-%m-%d %H:%M:%S} UTC. "
        "Compare it with the venues before lifting this."
    )
    frozen = impose(author=SHELL, reason=reason)
    if frozen.reason != reason:
        # A global halt was already in force, but its reason would not tell an officer to compare.
        mark_lifted(frozen, SHELL, "Replaced by the backup's freeze.")
        impose(author=SHELL, reason=f"{reason} Frozen before that: {frozen.reason}"[:500])


def _end_reviews() -> None:
    now = timezone.now()
    for order in all_orders().filter(status__in=UNDER_REVIEW):
        order.expires_at = min(order.expires_at, now)
        move(order, Status.LAPSED, "Lapsed in a backup. It may have been confirmed since.")
    Kill.objects.filter(confirmed_at=None).update(expires_at=now - CLOCK_MARGIN)
    # The install that was backed up has made, or will make, each of these attempts.
    end_attempts(Kill.objects.all(), SHELL)
    # Well in the past, so that a machine whose clock is behind cannot confirm them either.
    for review in Cancellation.objects.filter(state="", expires_at__gt=now - CLOCK_MARGIN):
        review.expires_at = review.created_at - CLOCK_MARGIN
        review.save()


def _mark_in_flight_as_unknown() -> None:
    now = timezone.now()
    for order in all_orders().filter(status__in=[Status.SUBMITTING, Status.AWAITING_CANCEL]):
        error = "It was on its way during the backup, and may or may not be there."
        order.submitted_at = order.submitted_at or now
        order.polling.change(next_check_at=now, last_error=error)
        move(order, Status.UNKNOWN, f"{error} It will not be sent again.")
    for attempt in Cancellation.objects.filter(state=CancelState.SUBMITTING):
        order = Order.objects.get(pk=attempt.order_id)
        attempt.state = order.cancel_state = CancelState.UNKNOWN
        attempt.save()
        order.polling.change(next_check_at=now)
        log(order, "A cancel was on its way during the backup. Its outcome is not known.")


def _put_on_hold(account: Account, since: datetime) -> None:
    waiting, _ = RestoreHold.objects.get_or_create(account=account, defaults={"since": since})
    waiting.since = min(waiting.since, since)
    waiting.save()
    if EXCHANGES[account.venue].supports.discovery:
        job = job_of(account, Import.Kind.DISCOVERY)
        # A pass that was under way has not seen what came after the backup.
        restart(job, waiting.since)
        job.next_run_at = waiting.since
        job.save()
