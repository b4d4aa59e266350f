"""An officer's last word on an order that recovery cannot find."""

from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from orders.models import Order
from orders.refresh import refresh_order
from orders.selectors import reread
from orders.statuses import Status
from orders.timeline import move
from sibyl.access.models import User
from sibyl.access.tokens import require_officer
from sibyl.core.errors import Conflict, Invalid, Problem
from sibyl.core.locks import write_lock

PATIENCE = timedelta(minutes=5)
SEARCH_AFTERWARDS = timedelta(days=1)


def mark_not_placed(*, officer: User, order: Order, note: str) -> Order:
    """Give the budget back and unblock the trader. If the order turns up, the evidence wins."""
    require_officer(officer)
    if not note.strip():
        raise Invalid("invalid_input", "Write down what you saw at the venue.")
    with suppress(Problem):
        refresh_order(order)
    with write_lock():
        order, now = reread(order), timezone.now()
        if order.status != Status.UNKNOWN or order.submitted_at is None:
            raise Conflict("wrong_state", f"This order is {order.status}, not unknown.")
        if now < order.submitted_at + PATIENCE:
            raise Conflict("too_soon", "Wait until five minutes after the order was sent.")
        order.search_until = now + SEARCH_AFTERWARDS
        move(order, Status.NOT_PLACED, f"Marked as not placed: {note.strip()}", officer)
    return order
