"""The only way that an order's status changes. Call these under the write lock."""

from django.utils import timezone

from orders.models import Order, OrderEvent
from orders.statuses import UNLOCATED, VOID, Status, may_move
from riskguard import gate
from sibyl.access.models import User
from sibyl.core.amounts import ZERO


def log(order: Order, message: str, actor: User | None = None) -> None:
    """Save the order, with a line in its timeline."""
    order.updated_at = timezone.now()
    order.save()
    OrderEvent.objects.create(
        order=order, at=order.updated_at, status=order.status, message=message, actor=actor
    )


def move(order: Order, status: Status, message: str, actor: User | None = None) -> None:
    if not may_move(order.status, status):
        raise RuntimeError(f"An order cannot go from {order.status} to {status}.")
    if status in VOID:
        gate.release(order.decision_id)
    elif order.status in VOID:
        gate.charge_again(order.decision_id)
    if status in UNLOCATED:
        order.filled = None
    elif status in VOID:
        order.filled, order.next_check_at = ZERO, None
    order.status = status
    log(order, message, actor)
