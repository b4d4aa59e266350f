"""Sibyl's refusals, as the errors that Binance's clients act on."""

from datetime import datetime
from typing import Any

from orders.models import Order
from orders.models.statuses import Status
from orders.venues.causes import Cause
from orders.venues.errors import VenueError
from sibyl.core.errors import Forbidden, Problem, TooMany

RETRY, TOO_MANY, BAD_REQUEST, BAD_KEY, REFUSED = -1001, -1015, -1100, -2015, -2010
_NO_FUNDS = "Account has insufficient balance for requested action."
# Clients match on these words, so `msg` can hold nothing else.
_AS_BINANCE_SAYS = {
    "insufficient_funds": (REFUSED, _NO_FUNDS),
    "insufficient_margin": (REFUSED, _NO_FUNDS),
    "already_sent": (REFUSED, "Duplicate order sent."),
    "key_reused": (REFUSED, "Duplicate order sent."),
    "market_closed": (REFUSED, "Market is closed."),
    "trigger_would_fire": (REFUSED, "Stop price would trigger immediately."),
    "would_take": (REFUSED, "Order would immediately match and take."),
    "would_trigger": (REFUSED, "Stop price would trigger immediately."),
    "unknown_market": (-1121, "Invalid symbol."),
    "unknown_order": (-2011, "Unknown order sent."),
    "no_such_order": (-2013, "Order does not exist."),
    "outside_recv_window": (-1021, "Timestamp for this request is outside of the recvWindow."),
}
_CODES = {
    "invalid_input": BAD_REQUEST,
    "unsupported_order_type": -1116,
    "unsupported_interval": -1120,
    "not_found": -1020,
}
_BREAKS_A_FILTER = ("invalid_step", "below_minimum", "above_maximum")
_RATE_LIMITS = ("per_second_rate_exceeded", "rate_limit")
# Freqtrade sells a position at once if its stop is refused, so these must not look like refusals.
_PASSING = (
    "no_reference_price",
    "subprocess_unavailable",
    "check_failed",
    "confirm_again",
    Cause.CLOCK_SKEW.code,
    Cause.NONCE.code,
)


class Refusal(Problem):
    status = 400


def reply_to(problem: Problem) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the body. `sibyl` always has Sibyl's own code and message."""
    status, number, words = 400, _CODES.get(problem.code, REFUSED), None
    if isinstance(problem, VenueError) or problem.code in _PASSING:
        status, number = 503, RETRY
    elif isinstance(problem, TooMany) or problem.code in _RATE_LIMITS:
        status, number = 429, TOO_MANY
    elif problem.code in _AS_BINANCE_SAYS:
        number, words = _AS_BINANCE_SAYS[problem.code]
    elif problem.code in _BREAKS_A_FILTER:
        number, words = -1013, f"Filter failure: {_filter_broken_by(problem)}"
    elif isinstance(problem, Forbidden):
        status, number = 401, BAD_KEY
    elif problem.code == "not_found":
        status = 404
    elif problem.code == "partly_replaced":
        status, number = 409, -2021
    own = {"code": problem.code, "detail": problem.detail}
    message = words or f"{problem.code}: {problem.detail}"
    return status, {"code": number, "msg": message, "sibyl": own}


def why_not_placed(order: Order, asked_at: datetime) -> Problem | None:
    """Why an order that was stored is certainly not at the venue.

    Only the request that stored it is told to try again: with its client id, that cannot succeed.
    """
    problem = _why_not_placed(order)
    if problem and order.created_at < asked_at and reply_to(problem)[0] in (429, 503):
        detail = f"This order was not placed. Use a new client id. {problem.detail}"
        return Refusal("client_id_used", detail)
    return problem


def _why_not_placed(order: Order) -> Problem | None:
    if order.status == Status.BLOCKED:
        assert order.risk
        return Refusal(order.risk["reason"], order.risk["message"])
    if order.status == Status.WITHDRAWN and order.decision_id:
        return VenueError("not_sent", order.events.latest("pk").message)
    if order.status == Status.REJECTED:
        why = order.polling.last_error or "The venue rejected it."
        cause = next((cause for cause in Cause if cause.value in why), Cause.REFUSED)
        return Refusal(cause.code, why)
    return None


def _filter_broken_by(problem: Problem) -> str:
    if problem.field in ("limit_price", "trigger_price"):
        return "PRICE_FILTER"
    return "LOT_SIZE" if problem.detail.startswith("The quantity") else "NOTIONAL"
