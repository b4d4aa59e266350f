"""When an order is read next."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from orders.lifecycle import logs
from orders.lifecycle.order_events import announce
from orders.lifecycle.transitions import named
from orders.models import Order, Origin, PollingState
from orders.models.statuses import CANCELABLE, FINAL, Status
from orders.venues import venue_class
from sibyl.access.models import Account
from sibyl.core import sql
from sibyl.core.audit import SIBYL, record
from sibyl.core.locks import needs_write_lock
from sibyl.core.waits import backoff

LONGEST_WAIT = timedelta(minutes=15)
FIRST_RETRY = timedelta(seconds=1)
AFTER_A_LAG = timedelta(seconds=2)
# A venue may forget a finished order, so retries of its final read are limited.
TRIES_ONCE_FINAL = 10
# A new order may be "not found" for a moment. This many tries take about half a minute.
MISMATCHES_BEFORE_REVIEW = 5
NO_FAILURE = {
    "failures": 0,
    "mismatch_count": 0,
    "last_error": "",
    "awaits_venue": False,
    "missing_from_list": False,
    "needs_review": False,
}


@needs_write_lock
def check_again(order: Order, *, at_once: bool = False) -> None:
    """Schedule the next check after a successful read."""
    wait = timedelta(0) if at_once else venue_class(order.account.venue).check_interval
    order.polling.change(next_check_at=timezone.now() + wait, **NO_FAILURE)


@needs_write_lock
def check_soon(order: Order) -> None:
    """The venue's reply may have lagged. An order that has no checks left gets none."""
    if order.polling.next_check_at:
        order.polling.change(next_check_at=timezone.now() + AFTER_A_LAG)


@needs_write_lock
def check_all_now(account: Account, statuses: Collection[str]) -> None:
    now = timezone.now()
    orders = Order.objects.filter(account=account, status__in=statuses)
    later = PollingState.objects.filter(account=account, next_check_at__gt=now)
    later.filter(order__in=orders).update(next_check_at=now)


@needs_write_lock
def check_all_again(account: Account, order_ids: Sequence[UUID]) -> None:
    """Schedule the next check of orders that were seen unchanged and have no error."""
    now = timezone.now()
    due_at = now + venue_class(account.venue).check_interval
    Order.objects.filter(pk__in=order_ids).update(observed_at=now)
    seen = PollingState.objects.filter(pk__in=order_ids)
    seen.update(next_check_at=due_at, missing_from_list=False)


@needs_write_lock
def stop_checking(order: Order) -> None:
    order.polling.change(next_check_at=None, **NO_FAILURE)


@needs_write_lock
def back_off(order: Order, error: str, *, outage: bool) -> None:
    """Keep the last observation, show the error, and double the wait.

    An outage is the venue's failure to answer. Otherwise it did answer, but not with this order.
    """
    polling, now = order.polling, timezone.now()
    if outage and order.status in FINAL and polling.next_check_at is None:
        return  # The status is final, and no later check would clear the error.
    before = (polling.last_error, polling.needs_review)
    if error != polling.last_error:
        order.updated_at = now
    # An imported order may have taken new terms from the report.
    order.save_changes()
    failures = polling.failures + 1
    was_steady = outage and order.observed_at is not None
    first_wait = venue_class(order.account.venue).check_interval if was_steady else FIRST_RETRY
    wait = backoff(first_wait, failures, LONGEST_WAIT)
    polling.change(
        last_error=error,
        failures=failures,
        failed_at=now,
        mismatch_count=polling.mismatch_count + (not outage),
        awaits_venue=outage,
        next_check_at=None if _has_given_up(order, failures) else now + wait,
    )
    if polling.mismatch_count >= MISMATCHES_BEFORE_REVIEW and order.status in CANCELABLE:
        _flag_for_review(order)
    if (polling.last_error, polling.needs_review) != before:
        announce(order)
    logs.note("check_failed", order, failures=failures, detail=error)


def has_waited_out_failures(order: Order) -> bool:
    """Whether an order that was never observed would be due even if no outage had ended."""
    polling = order.polling
    if not (polling.failures and polling.failed_at):
        return True
    wait = backoff(FIRST_RETRY, polling.failures, LONGEST_WAIT)
    return timezone.now() >= polling.failed_at + wait


@needs_write_lock
def end_outage(account: Account) -> None:
    """The venue has answered something, so orders that were waiting for it are due now."""
    sql.end_outage(account.pk, timezone.now())


def _flag_for_review(order: Order) -> None:
    if not order.polling.needs_review:
        order.polling.change(needs_review=True)
        # An imported order joins the officers' queue, but raises no alert.
        alert = f"An order on {order.account_id} needs an officer" * (order.origin == Origin.LOCAL)
        record(
            "order_in_doubt",
            actor=SIBYL,
            subject=named(order),
            reason=order.polling.last_error,
            alert=alert,
        )


def _has_given_up(order: Order, failures: int) -> bool:
    if order.status == Status.NOT_PLACED:
        return (
            order.polling.search_until is not None and timezone.now() >= order.polling.search_until
        )
    if order.status in FINAL:
        return order.polling.next_check_at is None or failures >= TRIES_ONCE_FINAL
    return order.status in (Status.WITHDRAWN, Status.CLOSED)
