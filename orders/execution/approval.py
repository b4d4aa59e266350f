"""Let an officer approve or decline an order that awaits approval."""

from orders.execution.submit import Consent, admit_and_send
from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import withdraw
from orders.models import Order
from orders.models.statuses import Status
from sibyl.access.models import User
from sibyl.access.tokens import require_officer
from sibyl.core.errors import Conflict, Forbidden, required_text
from sibyl.core.locks import write_lock


def approve_order(*, officer: User, order: Order, note: str) -> Order:
    """Run the gate on fresh prices and send the order. Approving again returns the stored order."""
    require_officer(officer)
    if officer == order.trader:
        raise Forbidden("own_order", "An officer other than its trader must approve this order.")
    if order.status != Status.AWAITING_APPROVAL and order.approver_id is None:
        raise _not_waiting(order)
    return admit_and_send(order, Consent(approver=officer, note=required_text(note, "note")))


def decline_order(*, user: User, order: Order, note: str) -> Order:
    """An officer declines it, or its trader withdraws it."""
    if user == order.trader:
        why = "Withdrawn by its trader" + (
            f": {required_text(note, 'note')}" if note.strip() else "."
        )
    else:
        why = f"Declined by {require_officer(user)}: {required_text(note, 'note')}"
    with write_lock():
        order = reread(order)
        if order.status == Status.AWAITING_APPROVAL:
            withdraw(order, why, user)
        elif order.status != Status.WITHDRAWN:
            raise _not_waiting(order)
    return order


def _not_waiting(order: Order) -> Conflict:
    code = "lapsed" if order.status == Status.LAPSED else "wrong_state"
    return Conflict(code, f"This order is {order.status}, and does not wait for approval.")
