"""The only way that an order's status changes."""

from django.utils import timezone

from orders.lifecycle import logs
from orders.lifecycle.order_events import announce
from orders.models import Order, OrderEvent, PollingState
from orders.models.statuses import UNLOCATED, VOID, Status, may_move
from riskguard.usage import reservations
from sibyl.access.models import User
from sibyl.core import sql
from sibyl.core.amounts import ZERO
from sibyl.core.audit import SIBYL, link_to, record
from sibyl.core.locks import needs_write_lock
from sibyl.core.models import EventType


@needs_write_lock
def log(order: Order, message: str, actor: User | None = None) -> None:
    """Save the order, with a line in its timeline and an event."""
    order.updated_at, is_new = timezone.now(), order._state.adding
    order.save_changes()
    if is_new:
        sql.insert([PollingState(order=order, account_id=order.account_id)])
    at, status = order.updated_at, order.status
    sql.insert([OrderEvent(order=order, at=at, status=status, message=message, actor=actor)])
    is_draft = is_new and status == Status.PREVIEW
    announce(order, EventType.DRAFT_CREATED if is_draft else EventType.ORDER_UPDATED)


@needs_write_lock
def move(order: Order, status: Status, message: str, actor: User | None = None) -> None:
    if not may_move(order.status, status):
        raise RuntimeError(f"An order cannot go from {order.status} to {status}.")
    if status in VOID and order.decision_id:
        reservations.release(order.decision_id)
    elif order.status in VOID:
        reservations.charge_again(order.decision_id)
    if status in UNLOCATED:
        order.filled = None
    elif status in VOID:
        order.filled = ZERO
        order.polling.change(next_check_at=None)
    was, order.status = order.status, status
    log(order, message, actor)
    if status == Status.AWAITING_APPROVAL:
        announce(order, EventType.APPROVAL_REQUESTED)
    _audit(order, was, message, actor)
    logs.moved(order, was)


def withdraw(order: Order, why: str, actor: User | None = None) -> None:
    order.polling.change(last_error=why)
    move(order, Status.WITHDRAWN, why, actor)


def named(order: Order) -> str:
    return f"{order} for {order.trader or 'nobody here'} on {order.account_id}, order {order.pk}"


def _audit(order: Order, was: str, message: str, actor: User | None) -> None:
    alert = None
    if order.status == Status.UNKNOWN:
        alert = f"An order on {order.account_id} is unknown"
    elif order.status == Status.AWAITING_APPROVAL:
        alert = f"An order of {order.trader}'s waits for approval"
        message += link_to(order.get_absolute_url())
    elif was in (Status.NOT_PLACED, Status.CLOSED):
        alert = f"An order that an officer gave up on has turned up on {order.account_id}"
    record(
        "order_unknown" if order.status == Status.UNKNOWN else "order_moved",
        actor=actor or SIBYL,
        subject=named(order),
        reason=message,
        before={"status": was},
        after={"status": order.status},
        alert=alert,
    )
