"""Cancel a bot's order in one step, and go on trying until it has ended.

A bot may ask only once, and its order may be unknown at the time, so the request is stored.
"""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.utils import timezone

from orders.execution.approval import decline_order
from orders.execution.cancel import confirm_cancel, review_cancel
from orders.lifecycle.selectors import read_order, reread
from orders.models import CancelRequest, Order
from orders.models.statuses import CANCELABLE, UNFINISHED, CancelState, Status
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import write_lock
from sibyl.core.waits import backoff

FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=5), timedelta(minutes=5)
# An order that an officer has given up on can still turn up at the venue.
MAY_BE_LIVE = UNFINISHED | {Status.NOT_PLACED, Status.CLOSED}


def cancel_order(order: Order) -> tuple[Order, bool]:
    """Returns the order, and whether a cancel is under way or has ended it."""
    if order.status == Status.AWAITING_APPROVAL:
        # An officer may approve it at this moment.
        with suppress(Problem):
            return decline_order(user=order.author, order=order, note=""), True
    with write_lock(durable=True):
        if (order := reread(order)).status in MAY_BE_LIVE:
            CancelRequest.objects.get_or_create(order=order)
    _try_to_cancel(order.pk)
    with write_lock():
        if (order := reread(order)).status in MAY_BE_LIVE:
            return order, order.status in UNFINISHED
        was_asked_for, _ = CancelRequest.objects.filter(order=order).delete()
    return order, bool(was_asked_for)


def _try_to_cancel(order_id: UUID) -> None:
    with write_lock():
        order, request = read_order(order_id), CancelRequest.objects.filter(pk=order_id).first()
        if not (request and order.can_be_canceled) or order.cancel_state == CancelState.SUBMITTING:
            return
        request.tries, request.tried_at = request.tries + 1, timezone.now()
        request.save()
    with suppress(Problem):
        review = review_cancel(user=order.author, order=order, allow_stale=True)
        phrase = review.confirmation
        confirm_cancel(user=order.author, order=order, cancel_id=review.pk, phrase=phrase)


def _find_due() -> list[Work]:
    requests = CancelRequest.objects.filter(order__status__in=CANCELABLE)
    rows = requests.values_list("pk", "order__account__venue", "tries", "tried_at")
    return [
        Work(str(pk), venue, partial(_try_to_cancel, pk))
        for pk, venue, tries, tried_at in rows
        if not tried_at
        or abs(timezone.now() - tried_at) >= backoff(FIRST_RETRY, tries - 1, LONGEST_WAIT)
    ]


JOB = Job("bots' cancels", _find_due)
