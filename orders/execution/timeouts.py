"""Time out stale reviews, submissions and cancels. Nothing here contacts a venue."""

from datetime import timedelta

from django.utils import timezone

from orders.execution.cancel import record_cancel_outcome
from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import move, withdraw
from orders.models import Cancellation, Order
from orders.models.statuses import UNDER_REVIEW, CancelState, Status
from sibyl.core.locks import write_lock

# Longer than the send window and the venue's timeout together.
ABANDONED_AFTER = timedelta(seconds=30)
BATCH = 200


def apply_timeouts() -> None:
    now = timezone.now()
    for order in Order.objects.filter(status__in=UNDER_REVIEW, expires_at__lte=now)[:BATCH]:
        lapse_if_due(order)
    abandoned = {"submitted_at__lte": now - ABANDONED_AFTER}
    for order in Order.objects.filter(status=Status.SUBMITTING, **abandoned)[:BATCH]:
        _give_up_on_answer(order)
    waiting = Order.objects.filter(status=Status.AWAITING_CANCEL)
    for order in waiting.filter(decision__at__lte=now - ABANDONED_AFTER)[:BATCH]:
        _give_up_on_replacement(order)
    for attempt in Cancellation.objects.filter(state=CancelState.SUBMITTING, **abandoned)[:BATCH]:
        record_cancel_outcome(attempt, CancelState.UNKNOWN, "No answer to the cancel was recorded.")


def lapse_if_due(order: Order) -> bool:
    """Return whether the review has expired, and mark the order lapsed if it is still waiting."""
    if timezone.now() < order.expires_at:
        return False
    with write_lock():
        # A confirmation may have come just in time, and have started the wait for an approval.
        if (current := reread(order)).status == order.status and order.status in UNDER_REVIEW:
            what = "confirmed" if order.status == Status.PREVIEW else "approved"
            move(current, Status.LAPSED, f"Not {what} in time. Nothing was sent.")
    return True


def _give_up_on_answer(order: Order) -> None:
    with write_lock():
        if (order := reread(order)).status == Status.SUBMITTING:
            error = "No answer was recorded. The order may or may not be at the venue."
            order.polling.change(next_check_at=timezone.now(), last_error=error)
            move(order, Status.UNKNOWN, f"{error} It will not be sent again.")


def _give_up_on_replacement(order: Order) -> None:
    with write_lock():
        if (order := reread(order)).status == Status.AWAITING_CANCEL:
            withdraw(order, "The new order was not sent, as Sibyl stopped before it could be.")
