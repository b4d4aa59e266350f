"""An admitted replacement taking the place of the old order.

Only the request that admitted it can send it. If that dies, the sweep withdraws it.
"""

from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from orders import market_rules
from orders.cancel import commit_cancel, send_cancel
from orders.models import SENT_OR_ABOUT_TO_BE, Cancellation, Order
from orders.permission import check_may_send
from orders.refresh import refresh_order
from orders.selectors import reread
from orders.statuses import FINAL, CancelState, Status
from orders.timeline import log, move, withdraw
from orders.venues import pacing
from orders.venues.base import Market, Venue
from riskguard import gate
from sibyl.core.amounts import exact, readable
from sibyl.core.errors import Conflict, Problem
from sibyl.core.locks import write_lock

# Before each read of the old order.
PAUSES = [timedelta(milliseconds=ms) for ms in (0, 250, 500, 1000, 1250, 2000)]
# From the admission. After this, the prices that it was admitted on are too old.
PATIENCE = timedelta(seconds=15)


def why_not_replaceable(old: Order) -> str | None:
    if old.status != Status.OPEN:
        return f"Only an open order can be changed; this one is {old.status}."
    if not old.can_be_replaced:
        return "Only an order that rests can be changed."
    is_leaving = old.cancel_state in (CancelState.SUBMITTING, CancelState.REQUESTED)
    if is_leaving or old.replacements.filter(SENT_OR_ABOUT_TO_BE).exists():
        return "The order is being canceled or replaced already."
    return None


def withdraw_if_overtaken(order: Order) -> bool:
    """Whether this is a replacement whose old order has gone since the review."""
    if order.replaces is None or not (why := why_not_replaceable(reread(order.replaces))):
        return False
    with write_lock():
        if (current := reread(order)).status == order.status:
            withdraw(current, f"Nothing was canceled or sent. {why}")
    return True


def begin(order: Order, message: str) -> Cancellation:
    """Under the lock that admitted it, commit the one cancel of the old order."""
    assert order.replaces
    why = f"Asked to cancel, so that {order} can replace it."
    attempt = commit_cancel(reread(order.replaces), order.author, why)
    move(order, Status.AWAITING_CANCEL, message, order.trader)
    return attempt


def clear_the_way(venue: Venue, market: Market, order: Order, attempt: Cancellation) -> bool:
    """Cancel the old order. True once this one is committed as `submitting`, to be sent now."""
    is_acknowledged = send_cancel(venue, attempt) == CancelState.REQUESTED
    _await_final_word(order, attempt.order, PAUSES if is_acknowledged else PAUSES[:1])

    with write_lock(durable=True):
        order.refresh_from_db()
        if order.status != Status.AWAITING_CANCEL:
            return False
        old = reread(attempt.order)
        try:
            _check_old_order(old, is_acknowledged)
            _check_still_allowed(order)
            _fit_to_remainder(order, old, market)
        except Problem as problem:
            withdraw(reread(order), f"The new order was not sent. {problem.detail}")
            return False
        order.submitted_at = timezone.now()
        left = f"{readable(order.quantity)} {order.base}"
        move(order, Status.SUBMITTING, f"The old order has ended. Sending what is left: {left}.")
        log(old, f"Replaced by {order}.")
    return True


def _await_final_word(order: Order, old: Order, pauses: list[timedelta]) -> None:
    """It takes two reads that agree, as a last fill can show just after the cancel."""
    ended_with = None
    for pause in pauses:
        if ended_with is None:
            pacing.sleep(pause)
        if _is_late(order):
            return
        with suppress(Problem):
            old = refresh_order(reread(old))
        if old.status == Status.FILLED or (old.status in FINAL and old.filled == ended_with):
            return
        ended_with = old.filled if old.status in FINAL else None


def _is_late(order: Order) -> bool:
    assert order.decision
    return abs(timezone.now() - order.decision.at) > PATIENCE


def _check_old_order(old: Order, is_acknowledged: bool) -> None:
    if old.status == Status.FILLED:
        raise Conflict("filled", "The old order filled before it could be canceled.")
    if not is_acknowledged:
        raise Conflict("unclear", "The venue did not acknowledge the cancel of the old order.")
    if old.status not in (Status.CANCELED, Status.EXPIRED):
        raise Conflict("unclear", "The venue did not confirm the old order's cancel in time.")


def _check_still_allowed(order: Order) -> None:
    assert order.decision
    if _is_late(order):
        raise Conflict("too_late", f"It could not leave within {PATIENCE.seconds} s.")
    if frozen := gate.frozen_since(order.decision):
        raise Conflict("frozen", frozen)
    check_may_send(order)


@exact
def _fit_to_remainder(order: Order, old: Order, market: Market) -> None:
    assert order.total_quantity
    assert old.filled is not None
    order.quantity = min(order.quantity, order.total_quantity - old.filled)
    if order.quantity <= 0:
        raise Conflict("filled", "The old order had filled the whole of the new total.")
    try:
        market_rules.check_terms(order, market)
        market_rules.check_cost(order, market)
    except Problem as problem:
        detail = f"What is left after the old order's fills does not fit. {problem.detail}"
        raise Conflict(problem.code, detail) from None
