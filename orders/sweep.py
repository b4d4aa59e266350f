"""What time alone does to orders and cancellations. None of it reaches a venue."""

from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from orders import journal
from orders.models import Cancellation, Order
from orders.selectors import reread
from orders.statuses import UNDER_REVIEW, CancelState, Status
from orders.timeline import log, move, withdraw
from sibyl.core.compiled import compiled
from sibyl.core.locks import write_lock

# Longer than the send window and the venue's timeout together.
ABANDONED_AFTER = timedelta(seconds=30)
BATCH = 200


def sweep() -> None:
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
    """Whether the review's time is up. If so, and it still waits for a person, it lapses."""
    if timezone.now() < order.expires_at:
        return False
    with write_lock():
        # A confirmation may have come just in time, and have started the wait for an approval.
        if (current := reread(order)).status == order.status and order.status in UNDER_REVIEW:
            what = "confirmed" if order.status == Status.PREVIEW else "approved"
            move(current, Status.LAPSED, f"Not {what} in time. Nothing was sent.")
    return True


def record_cancel_outcome(attempt: Cancellation, state: CancelState, message: str) -> None:
    """Record how an attempt went, unless the venue's final word has settled it meanwhile."""
    with write_lock(durable=True):
        [stored] = _cancellations(attempt.pk)
        if stored.state == CancelState.SUBMITTING:
            stored.state, stored.filled_in_reply = state, attempt.filled_in_reply
            stored.save()
            order = reread(attempt.order)
            order.cancel_state, order.next_check_at = state, timezone.now()
            log(order, message)
            write = journal.warn if state == CancelState.UNKNOWN else journal.note
            write("cancel_recorded", order, cancel_id=attempt.pk, cancel_state=state)


@compiled
def _cancellations(cancel_id: UUID) -> QuerySet[Cancellation]:
    return Cancellation.objects.filter(pk=cancel_id).order_by()


def _give_up_on_answer(order: Order) -> None:
    with write_lock():
        if (order := reread(order)).status == Status.SUBMITTING:
            order.next_check_at = timezone.now()
            order.last_error = "No answer was recorded. The order may or may not be at the venue."
            move(order, Status.UNKNOWN, f"{order.last_error} It will not be sent again.")


def _give_up_on_replacement(order: Order) -> None:
    with write_lock():
        if (order := reread(order)).status == Status.AWAITING_CANCEL:
            withdraw(order, "The new order was not sent, as Sibyl stopped before it could be.")
