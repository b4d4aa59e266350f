"""Carry out a close: cancel what locks the position, so that the rest of it can be sold.

As with a replacement, only the request that admitted the sale can send it.
"""

from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from orders.execution.cancel import commit_cancel, send_cancel
from orders.execution.in_the_way import (
    ids_of,
    orders_in_the_way,
    plans_in_the_way,
    why_not_clearable,
)
from orders.execution.making_way import (
    PAUSES,
    await_final_status,
    check_rest_fits,
    check_still_allowed,
    withdraw_unstarted,
)
from orders.execution.own_funds import left_to_send, own_position
from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import move, withdraw
from orders.models import Cancellation, Order
from orders.models.plans import plan_is_in_the_way
from orders.models.statuses import Status
from orders.venues.base import Venue
from orders.venues.types import Market
from sibyl.access.models import User
from sibyl.core.amounts import exact, readable
from sibyl.core.errors import Conflict, Problem
from sibyl.core.locks import needs_write_lock, write_lock

# Later than this after the admission, too little time may be left to cancel the stops and sell.
STOPS_BEGUN_WITHIN = timedelta(seconds=7)


def withdraw_if_overtaken(order: Order) -> bool:
    """Withdraw a close that can no longer do what its review said. Return True if so."""
    if not (order.is_close and (why := _why_overtaken(order))):
        return False
    withdraw_unstarted(order, why)
    return True


def check_can_fill(order: Order, bid: Decimal | None) -> None:
    if not (bid and order.would_take(bid)):
        detail = "The bid has fallen below this sale's limit, so nothing was canceled or sent."
        raise Conflict("price_moved", f"{detail} Review the close again.")


@needs_write_lock
def begin(order: Order, message: str, actor: User | None) -> list[Cancellation]:
    """Commit the first cancels, under the same lock that admitted the sale."""
    attempts = _commit_cancels(order, keeps_stops=True) or _commit_cancels(order, keeps_stops=False)
    move(order, Status.AWAITING_CANCEL, message, actor)
    return attempts


def clear_the_way(venue: Venue, market: Market, order: Order, attempts: list[Cancellation]) -> bool:
    """Return True if the sale is now `submitting` and must be sent.

    The stops go only once all else has, so that they stay if any of that fails.
    """
    for may_be_stops_left in (True, False):
        unclear = _cancel(venue, order, attempts)
        with write_lock(durable=True):
            order.refresh_from_db()
            if order.status != Status.AWAITING_CANCEL:
                return False
            try:
                _check_all_have_ended(unclear)
                check_still_allowed(order)
                if may_be_stops_left and (attempts := _commit_the_stops(order)):
                    continue
                _check_nothing_is_in_the_way(order)
                _fit_to_position(order, market)
            except Problem as problem:
                withdraw(
                    reread(order), f"The sale was not sent. {problem.detail} {_aftermath(order)}"
                )
                return False
            order.submitted_at = timezone.now()
            move(order, Status.SUBMITTING, f"Nothing locks it now. Selling {_share_sold(order)}.")
            return True
    return False


@exact
def _why_overtaken(order: Order) -> str | None:
    assert order.total_quantity
    assert order.quantity_step
    orders, (position, _) = orders_in_the_way(order), own_position(order)
    if why := why_not_clearable(order, orders):
        return why
    if not set(ids_of(orders, plans_in_the_way(order))) <= set(order.cancels_first or ()):
        return "Since this review, another of your orders or plans has locked the position."
    if order.cancels_first and left_to_send(order) <= 0:
        return "Nothing is left of the position."
    # It would cancel the stop of what it does not sell, or sell what is not the trader's.
    has_grown = position >= order.total_quantity + order.quantity_step
    if has_grown if order.cancels_first else position < order.quantity:
        return f"The position has changed since this review, to {readable(position)} {order.base}."
    return None


def _commit_cancels(order: Order, *, keeps_stops: bool) -> list[Cancellation]:
    orders, plans, trader = orders_in_the_way(order), plans_in_the_way(order), order.author
    kept = {plan.pk for plan in plans if keeps_stops and plan.has_stop}
    for plan in plans:
        if plan.pk not in kept:
            plan_is_in_the_way.send(Order, plan_id=plan.pk, user=trader)
    return [
        commit_cancel(reread(each), trader, "Asked to cancel, so that the position can be closed.")
        for each in orders
        if not (keeps_stops and (each.is_protective_stop or each.plan_id in kept))
    ]


def _commit_the_stops(order: Order) -> list[Cancellation]:
    assert order.decision
    if not (orders_in_the_way(order) or plans_in_the_way(order)):
        return []
    if why := _why_overtaken(order):
        raise Conflict("overtaken", why)
    if abs(timezone.now() - order.decision.at) > STOPS_BEGUN_WITHIN:
        raise Conflict("too_late", "Canceling your other orders took too long. Close it again.")
    return _commit_cancels(order, keeps_stops=False)


def _cancel(venue: Venue, order: Order, attempts: list[Cancellation]) -> list[Order]:
    """Return the orders that are not known to have ended."""
    errors = [send_cancel(venue, attempt) for attempt in attempts]
    # An order that has filled is out of the way too, and its venue refuses the cancel.
    return [
        attempt.order
        for attempt, error in zip(attempts, errors, strict=True)
        if not await_final_status(order, attempt, PAUSES[:2] if error else PAUSES)
    ]


def _check_all_have_ended(unclear: list[Order]) -> None:
    if unclear:
        raise Conflict("unclear", f"The venue did not confirm in time how {unclear[0]} ended.")


def _check_nothing_is_in_the_way(order: Order) -> None:
    if orders_in_the_way(order) or plans_in_the_way(order):
        raise Conflict("locked", "Meanwhile, another of your orders or plans locked the position.")


def _aftermath(order: Order) -> str:
    stays = any(plan.has_stop for plan in plans_in_the_way(order)) or any(
        each.is_protective_stop and not each.cancel_state for each in orders_in_the_way(order)
    )
    return (
        "Its cancels stand, but it left a stop alone."
        if stays
        else "No stop is known to be in force."
    )


def _share_sold(order: Order) -> str:
    assert order.total_quantity
    return f"{readable(order.quantity)} of the {readable(order.total_quantity)} {order.base} held"


def _fit_to_position(order: Order, market: Market) -> None:
    assert order.decision
    # The position may have shrunk before the admission, and have grown again since.
    order.quantity = min(left_to_send(order), order.decision.quantity)
    order.total_quantity = own_position(order)[0]
    if order.quantity <= 0:
        raise Conflict("filled", "Your other orders sold the whole position first.")
    check_rest_fits(order, market, "What is left of the position cannot be sold.")
