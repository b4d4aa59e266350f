"""Let an officer approve or decline an order that awaits approval.

Plans use the same checks, as their statuses `awaiting_approval` and `lapsed` equal an order's.
"""

from orders.execution.submit import Consent, admit_and_send
from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import withdraw
from orders.models import Order, Plan
from orders.models.statuses import Status
from sibyl.access.models import User
from sibyl.access.roles import require_officer
from sibyl.core.errors import Conflict, Forbidden, required_text
from sibyl.core.locks import write_lock


def approve_order(*, officer: User, order: Order, note: str) -> Order:
    """Run the gate on fresh prices and send the order. Approving again returns the stored order."""
    check_may_approve(officer, order)
    return admit_and_send(order, Consent(approver=officer, note=required_text(note, "note")))


def decline_order(*, user: User, order: Order, note: str) -> Order:
    """An officer declines it, or its trader withdraws it."""
    why = why_declined(user, order, note)
    with write_lock():
        order = reread(order)
        if order.status == Status.AWAITING_APPROVAL:
            withdraw(order, why, user)
        elif order.status != Status.WITHDRAWN:
            raise not_waiting(order)
    return order


def check_may_approve(officer: User, waiting: Order | Plan) -> None:
    require_officer(officer)
    if officer == waiting.trader:
        detail = f"An officer other than its trader must approve this {_noun_for(waiting)}."
        raise Forbidden("own_order", detail)
    if waiting.status != Status.AWAITING_APPROVAL and waiting.approver_id is None:
        raise not_waiting(waiting)


def why_declined(user: User, waiting: Order | Plan, note: str) -> str:
    """The line for its timeline. Anyone but its trader must be an officer, and give a note."""
    if user != waiting.trader:
        return f"Declined by {require_officer(user)}: {required_text(note, 'note')}"
    ending = f": {required_text(note, 'note')}" if note.strip() else "."
    return f"Withdrawn by its trader{ending}"


def not_waiting(found: Order | Plan) -> Conflict:
    code = "lapsed" if found.status == Status.LAPSED else "wrong_state"
    detail = f"This {_noun_for(found)} is {found.status}, and does not wait for approval."
    return Conflict(code, detail)


def _noun_for(found: Order | Plan) -> str:
    return "plan" if isinstance(found, Plan) else "order"
