"""Carry out a close: cancel what locks the position, so that the rest of it can be sold.

As with a replacement, only the request that admitted the sale can send it.
"""

from django.utils import timezone

from orders.execution import market_rules
from orders.execution.cancel import commit_cancel, send_cancel
from orders.execution.in_the_way import (
    ids_of,
    orders_in_the_way,
    plans_in_the_way,
    why_not_clearable,
)
from orders.execution.own_funds import left_to_send
from orders.execution.replace_send import PAUSES, await_final_status, check_still_allowed
from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import move, withdraw
from orders.models import Cancellation, Order
from orders.models.plans import plan_is_in_the_way
from orders.models.statuses import Status
from orders.venues.base import Market, Venue
from sibyl.access.models import User
from sibyl.core.amounts import readable
from sibyl.core.errors import Conflict, Problem
from sibyl.core.locks import needs_write_lock, write_lock


def withdraw_if_overtaken(order: Order) -> bool:
    """Withdraw a close that can no longer do what its review said. Return True if so."""
    if not order.cancels_first:
        return False
    orders = orders_in_the_way(order)
    why = why_not_clearable(orders)
    if not why and not set(ids_of(orders, plans_in_the_way(order))) <= set(order.cancels_first):
        why = "Since this review, another of your orders or plans has locked the position."
    if not why and left_to_send(order) > 0:
        return False
    why = why or "Nothing is left of the position."
    with write_lock():
        if (current := reread(order)).status == order.status:
            withdraw(current, f"Nothing was canceled or sent. {why}")
    return True


@needs_write_lock
def begin(order: Order, message: str, actor: User | None) -> list[Cancellation]:
    """End the plans and commit the cancels, under the same lock that admitted the sale."""
    orders, trader = orders_in_the_way(order), order.author
    for plan in plans_in_the_way(order):
        plan_is_in_the_way.send(Order, plan_id=plan.pk, user=trader)
    assert not plans_in_the_way(order)
    why = "Asked to cancel, so that the position can be closed."
    attempts = [commit_cancel(reread(each), trader, why) for each in orders]
    move(order, Status.AWAITING_CANCEL, message, actor)
    return attempts


def clear_the_way(venue: Venue, market: Market, order: Order, attempts: list[Cancellation]) -> bool:
    """Cancel the orders. Return True if the sale is now `submitting` and must be sent."""
    errors = [send_cancel(venue, attempt) for attempt in attempts]
    # An order that has filled is out of the way too, and its venue refuses the cancel.
    unclear = [
        attempt.order
        for attempt, error in zip(attempts, errors, strict=True)
        if not await_final_status(order, attempt, PAUSES[:2] if error else PAUSES)
    ]

    with write_lock(durable=True):
        order.refresh_from_db()
        if order.status != Status.AWAITING_CANCEL:
            return False
        try:
            _check_all_have_ended(order, unclear)
            check_still_allowed(order)
            _fit_to_position(order, market)
        except Problem as problem:
            why = f"The sale was not sent, and its cancels stand. {problem.detail}"
            withdraw(reread(order), why)
            return False
        order.submitted_at = timezone.now()
        left = f"{readable(order.quantity)} {order.base}"
        move(order, Status.SUBMITTING, f"Nothing else locks it now. Selling what is left: {left}.")
    return True


def _check_all_have_ended(order: Order, unclear: list[Order]) -> None:
    if unclear:
        raise Conflict("unclear", f"The venue did not confirm in time how {unclear[0]} ended.")
    if orders_in_the_way(order) or plans_in_the_way(order):
        raise Conflict("locked", "Meanwhile, another of your orders or plans locked the position.")


def _fit_to_position(order: Order, market: Market) -> None:
    order.quantity = left_to_send(order)
    if order.quantity <= 0:
        raise Conflict("filled", "Your other orders sold the whole position first.")
    try:
        market_rules.check_terms(order, market)
        market_rules.check_cost(order, market)
    except Problem as problem:
        detail = f"What is left of the position cannot be sold. {problem.detail}"
        raise Conflict(problem.code, detail) from None
