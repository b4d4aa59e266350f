"""Time out stale reviews, submissions and cancels. Nothing here contacts a venue."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from orders.execution.cancel import record_cancel_outcome
from orders.execution.confirmation import expired_reviews, has_expired
from orders.lifecycle.selectors import one_by_one, reread
from orders.lifecycle.transitions import move, withdraw
from orders.models import Cancellation, Order
from orders.models.statuses import UNDER_REVIEW, CancelState, Status
from sibyl.core.clock import MAX_SKEW
from sibyl.core.locks import write_lock

# Longer than the send window and the venue's timeout together.
ABANDONED_AFTER = timedelta(seconds=30)
BATCH = 200


def apply_timeouts() -> None:
    for order in _some(expired_reviews(), status__in=UNDER_REVIEW):
        lapse_if_due(order)
    for order in _some(_abandoned("submitted_at"), status=Status.SUBMITTING):
        _give_up_on_answer(order)
    for order in _some(_abandoned("decision__at"), status=Status.AWAITING_CANCEL):
        _give_up_on_replacement(order)
    attempts = Cancellation.objects.filter(_abandoned("submitted_at"), state=CancelState.SUBMITTING)
    for attempt in attempts[:BATCH]:
        with write_lock(durable=True):
            message = "No answer to the cancel was recorded."
            record_cancel_outcome(attempt, CancelState.UNKNOWN, message)


def _some(overdue: Q, **status: object) -> Iterator[Order]:
    return one_by_one(Order.objects.filter(overdue, **status)[:BATCH])


def _abandoned(started: str) -> Q:
    now = timezone.now()
    return Q(**{f"{started}__lte": now - ABANDONED_AFTER}) | Q(**{f"{started}__gt": now + MAX_SKEW})


def lapse_if_due(order: Order) -> bool:
    """Return whether the review has expired, and mark the order lapsed if it is still waiting."""
    if not has_expired(order.updated_at, order.expires_at):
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
