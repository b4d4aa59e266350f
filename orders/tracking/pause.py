from django.utils import timezone

from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import log
from orders.models import Order
from orders.models.statuses import Status
from sibyl.access.models import User
from sibyl.core.errors import Conflict
from sibyl.core.locks import write_lock


def set_tracking(*, user: User, order: Order, enabled: bool) -> Order:
    """Pause or resume the tracker's checks of an order. Pausing cancels nothing."""
    with write_lock():
        order = reread(order)
        if not enabled and order.status == Status.NOT_PLACED:
            raise Conflict(
                "wrong_state", "The search for an order marked not placed cannot be paused."
            )
        if not enabled and order.plan and order.plan.is_under_way:
            raise Conflict(
                "wrong_state", "Its plan depends on tracking it. Pause the plan instead."
            )
        if order.polling.is_enabled != enabled:
            order.polling.change(is_enabled=enabled)
            if enabled and order.polling.next_check_at:
                order.polling.change(next_check_at=timezone.now())
            log(order, "Tracking resumed." if enabled else "Tracking paused.", user)
    return order
