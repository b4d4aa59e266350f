"""What a replacement and a close share: each cancels other orders, and then sends what is left."""

from datetime import timedelta

from django.utils import timezone

from orders.execution import market_rules
from orders.execution.preconditions import check_may_send
from orders.lifecycle.selectors import reread
from orders.lifecycle.transitions import withdraw
from orders.models import Cancellation, Order
from orders.models.statuses import FINAL, Status
from orders.tracking.fetch_order import refresh_order
from orders.venues import pacing
from orders.venues.types import Market
from riskguard.gate import admission
from sibyl.core.errors import Conflict, Problem
from sibyl.core.locks import write_lock

# The pause before each read of the old order.
PAUSES = [timedelta(milliseconds=ms) for ms in (0, 250, 500, 1000, 1250, 2000, 250)]
SECOND_LOOK = timedelta(milliseconds=250)
# Measured from admission. After this, the prices that the gate used are too old.
CLEARING_TIMEOUT = timedelta(seconds=15)


def withdraw_unstarted(order: Order, why: str) -> None:
    """Withdraw it before any of its cancels, unless another request has moved it meanwhile."""
    with write_lock():
        if (current := reread(order)).status == order.status:
            withdraw(current, f"Nothing was canceled or sent. {why}")


def await_final_status(order: Order, attempt: Cancellation, pauses: list[timedelta]) -> bool:
    """Poll the old order, and return whether its final status is confirmed.

    Unless it filled completely, two reads must agree, as a last fill can be reported late.
    """
    ended_with = None
    for pause in pauses:
        pacing.sleep(pause if ended_with is None else SECOND_LOOK)
        if _is_late(order):
            return False
        asked_at = timezone.now()
        try:
            old = refresh_order(reread(attempt.order))
        except Problem:
            continue
        if old.status == Status.FILLED:
            return True
        is_whole = (old.filled or 0) >= (attempt.filled_in_reply or 0)
        # A report that is older than the record leaves it as it was, and confirms nothing.
        is_fresh = old.observed_at and asked_at <= old.observed_at <= timezone.now()
        if old.status in FINAL and is_whole and is_fresh and not old.polling.last_error:
            if old.filled == ended_with:
                return True
            ended_with = old.filled
    return False


def check_still_allowed(order: Order) -> None:
    assert order.decision
    if _is_late(order):
        raise Conflict(
            "too_late", f"Over {CLEARING_TIMEOUT.seconds} s passed since the gate checked it."
        )
    if frozen := admission.frozen_since(order.decision):
        raise Conflict("frozen", frozen)
    check_may_send(order)


def check_rest_fits(order: Order, market: Market, if_not: str) -> None:
    """Check the reduced order against its market. `if_not` begins the refusal's message."""
    try:
        market_rules.check_terms(order, market)
        market_rules.check_cost(order, market)
    except Problem as problem:
        raise Conflict(problem.code, f"{if_not} {problem.detail}") from None


def _is_late(order: Order) -> bool:
    assert order.decision
    return abs(timezone.now() - order.decision.at) > CLEARING_TIMEOUT
