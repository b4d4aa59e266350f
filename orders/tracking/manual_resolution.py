"""Let an officer resolve an order that the venue cannot confirm."""

from datetime import timedelta

from django.utils import timezone

from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import move
from orders.models import Order
from orders.models.statuses import Status
from orders.tracking import schedule
from orders.tracking.fetch_order import refresh_order
from sibyl.access.models import User
from sibyl.access.roles import require_officer
from sibyl.core.errors import Conflict, Invalid, Problem
from sibyl.core.locks import write_lock

NOT_PLACED_TIMEOUT = timedelta(minutes=5)
SEARCH_AFTERWARDS = timedelta(days=1)


def mark_not_placed(*, officer: User, order: Order, note: str) -> Order:
    """Release the order's budget and unblock the trader.

    If the venue later reports the order, that overrides this.
    """
    failure = _look_once_more(officer, order, note)
    with write_lock():
        order, now = reread(order), timezone.now()
        if order.status != Status.UNKNOWN or order.submitted_at is None:
            raise Conflict("wrong_state", f"This order is {order.status}, not unknown.")
        if now < order.submitted_at + NOT_PLACED_TIMEOUT:
            raise Conflict("too_soon", "Wait until five minutes after the order was sent.")
        order.polling.change(search_until=now + SEARCH_AFTERWARDS, is_enabled=True)
        move(order, Status.NOT_PLACED, f"Marked as not placed: “{note.strip()}”.{failure}", officer)
    return order


def close_order(*, officer: User, order: Order, note: str) -> Order:
    """Stop tracking an order that its venue cannot find or contradicts. Its budget stays used."""
    failure = _look_once_more(officer, order, note)
    with write_lock():
        order = reread(order)
        if not (order.polling.needs_review and order.is_working):
            raise Conflict("wrong_state", "Only a working order that needs review can be closed.")
        schedule.stop_checking(order)
        message = f"Closed without a final status from the venue: “{note.strip()}”.{failure}"
        move(order, Status.CLOSED, message, officer)
    return order


def _look_once_more(officer: User, order: Order, note: str) -> str:
    """Refresh the order once more, and return a sentence for the timeline if that fails.

    A failure does not block the officer, who has checked the venue too.
    """
    require_officer(officer)
    if not note.strip():
        raise Invalid("invalid_input", "Write down what you saw at the venue.")
    try:
        refresh_order(order)
    except Problem as problem:
        return f" Sibyl's own last look at the venue failed. {problem.detail}"
    return ""
