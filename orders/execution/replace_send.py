"""Carry out a cancel-replace: cancel the old order so that its replacement can be sent.

Only the request that admitted the replacement can send it. If that dies, a timeout withdraws it.
"""

from django.utils import timezone

from orders.execution.cancel import commit_cancel, send_cancel
from orders.execution.making_way import (
    PAUSES,
    await_final_status,
    check_rest_fits,
    check_still_allowed,
    withdraw_unstarted,
)
from orders.execution.own_funds import left_to_send
from orders.execution.risk_inputs import replaced_value
from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import log, move, withdraw
from orders.models import SENT_OR_ABOUT_TO_BE, Cancellation, Order
from orders.models.statuses import CancelState, Status
from orders.venues.base import Venue
from orders.venues.types import Market
from riskguard.gate import admission
from sibyl.access.models import User
from sibyl.core.amounts import ZERO, divide_down, exact, readable
from sibyl.core.errors import Conflict, Problem
from sibyl.core.locks import write_lock

FIRED = (
    "The stop has fired, and a new one would wait for its trigger again. "
    "Cancel it, and place a limit order."
)


def why_not_replaceable(old: Order, cancels_seen: int | None = None) -> str | None:
    if old.status != Status.OPEN:
        return f"Only an open order can be changed; this one is {old.status}."
    if old.plan_id:
        return "This order belongs to a plan. Cancel the plan, and make another."
    if not old.can_be_replaced:
        return FIRED if old.has_fired else "Only an order that rests can be changed."
    is_leaving = old.cancel_state in (CancelState.SUBMITTING, CancelState.REQUESTED)
    if is_leaving or old.replacements.filter(SENT_OR_ABOUT_TO_BE).exists():
        return "The order is being canceled or replaced already."
    if cancels_seen not in (None, cancels_sent(old)):
        return "A cancel of the old order was sent since this review."
    return None


def cancels_sent(order: Order) -> int:
    return order.cancellations.exclude(submitted_at=None).count()


def withdraw_if_overtaken(order: Order) -> bool:
    """Withdraw a replacement whose old order can no longer be replaced. Return True if so."""
    if order.replaces is None:
        return False
    old = order.replaces = reread(order.replaces)
    why = why_not_replaceable(old, order.cancels_at_review)
    if not why and left_to_send(order) > 0:
        return False
    why = why or "The old order has filled at least the new total."
    withdraw_unstarted(order, why)
    return True


def begin(order: Order, message: str, actor: User | None) -> Cancellation:
    """Commit the old order's cancel, under the same lock that admitted the replacement."""
    assert order.replaces
    why = f"Asked to cancel, so that {order} can replace it."
    attempt = commit_cancel(reread(order.replaces), order.author, why, by_plan=bool(order.plan_id))
    move(order, Status.AWAITING_CANCEL, message, actor)
    return attempt


def clear_the_way(venue: Venue, market: Market, order: Order, attempt: Cancellation) -> bool:
    """Cancel the old order. Return True if the replacement is now `submitting` and must be sent."""
    is_acknowledged = send_cancel(venue, attempt) is None
    has_ended = await_final_status(order, attempt, PAUSES if is_acknowledged else PAUSES[:1])

    with write_lock(durable=True):
        order.refresh_from_db()
        if order.status != Status.AWAITING_CANCEL:
            return False
        old = order.replaces = reread(attempt.order)
        try:
            _check_old_order(old, is_acknowledged, has_ended)
            if old.has_fired and order.trigger_price:
                raise Conflict("fired", "The old stop fired before it was canceled.")
            check_still_allowed(order)
            _fit_to_remainder(order, market)
            if not order.plan_id:
                _check_charge(order)
        except Problem as problem:
            withdraw(reread(order), f"The new order was not sent. {problem.detail}")
            return False
        order.submitted_at = timezone.now()
        left = f"{readable(order.quantity)} {order.base}"
        move(order, Status.SUBMITTING, f"The old order has ended. Sending what is left: {left}.")
        log(old, f"Sending {order} in its place.")
    return True


def _check_old_order(old: Order, is_acknowledged: bool, has_ended: bool) -> None:
    if old.status == Status.FILLED:
        raise Conflict("filled", "The old order filled before it could be canceled.")
    if not is_acknowledged:
        raise Conflict("unclear", "The venue did not acknowledge the cancel of the old order.")
    if not has_ended or old.status not in (Status.CANCELED, Status.EXPIRED):
        raise Conflict("unclear", "The venue did not confirm in time how the old order ended.")


def _fit_to_remainder(order: Order, market: Market) -> None:
    order.quantity = left_to_send(order)
    if order.quantity <= 0:
        raise Conflict("filled", "The old order has filled at least the new total.")
    check_rest_fits(order, market, "What is left after the old order's fills does not fit.")


@exact
def _check_charge(order: Order) -> None:
    """Charge more daily value if the old order's late fills require it.

    With a larger total at a lower price, the increase grows as the old order fills.
    """
    admitted = order.decision
    assert admitted
    assert admitted.value
    value = divide_down(admitted.value * order.quantity, admitted.quantity)
    increase = value - (replaced_value(order) or ZERO)
    if increase > admitted.charge and not admission.charge_more(admitted, increase):
        detail = "After the old order's last fills, it adds more than is left of today's value."
        raise Conflict("daily_value_limit", detail)
