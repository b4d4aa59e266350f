"""Requesting a limit increase after a refusal, and granting it as a temporary exception."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import product
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from orders.lifecycle.selectors import working_orders
from orders.models import LimitRequest, Order
from riskguard.engine.headroom import headroom_in
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import looser_fields
from riskguard.models import Limit
from riskguard.policy import limits
from riskguard.policy.labels import describe
from riskguard.policy.selectors import profile_of
from riskguard.usage.headroom import LimitStatus, limit_status_of
from sibyl.access.models import User
from sibyl.access.tokens import require_officer
from sibyl.core.amounts import divide_up, exact
from sibyl.core.audit import link_to, record
from sibyl.core.errors import Conflict, Forbidden, Invalid, required_text
from sibyl.core.locks import write_lock

# The limit behind each check that an exception can help with.
LIMIT_OF = {
    "order_value": "max_order_value",
    "quantity_limit": "max_quantity",
    "open_orders": "max_open_orders",
    "position": "max_position_value",
    "daily_order_count": "max_orders_per_day",
    "daily_value": "max_daily_value",
    "daily_loss": "max_daily_loss",
    "anomaly_multiplier": "check_anomaly",
    "off_hours": "allow_off_hours",
}
SWITCHED_TO = {"check_anomaly": False, "allow_off_hours": True}
# A margin for price moves while the request waits for an officer.
PRICE_MARGIN = Decimal("1.02")
MAX_WAITING = 20


def refusals_of_limits(order: Order) -> list[dict[str, Any]]:
    checks = order.risk["checks"] if order.risk else []
    return [
        check
        for check in checks
        if check["result"] == "refused"
        and (field := LIMIT_OF.get(check["name"]))
        and (check["limit"] is not None or field in SWITCHED_TO)
    ]


def why_capped(order: Order) -> str | None:
    """A sentence for the trader, if a cap would refuse the order even with an exception."""
    limit_status = _limit_status(order)
    for refusal in refusals_of_limits(order):
        if cap := _cap_in_the_way(order, refusal, limit_status):
            return (
                f"A limit increase would not help: this order does not fit {cap}, "
                "and no exception lifts a cap. Ask a risk officer about the cap."
            )
    return None


def increase_needed(order: Order) -> dict[str, Any]:
    """The limits under which a refused order would pass."""
    if not (refusals := refusals_of_limits(order)):
        raise Conflict(
            "wrong_state", "This order was not refused by a limit that can be increased."
        )
    if detail := why_capped(order):
        raise Conflict("capped", detail)
    return {_limit_behind(order, each): _needed(order, each) for each in refusals}


def request_increase(*, trader: User, order: Order, reason: str) -> LimitRequest:
    """Request a limit increase for a refused order, or return the order's existing request."""
    if order.trader != trader:
        raise Forbidden(
            "not_yours", "Only the order's own trader can request a limit increase for it."
        )
    with write_lock():
        if stored := LimitRequest.objects.filter(order=order).first():
            return stored
        if waiting_requests().filter(order__trader=trader).count() >= MAX_WAITING:
            raise Conflict("too_many_waiting", f"{MAX_WAITING} of your requests wait already.")
        reason, needed = required_text(reason, "reason"), increase_needed(order)
        request = LimitRequest.objects.create(order=order, reason=reason, limits=needed)
        record(
            "room_requested",
            actor=trader,
            subject=request,
            reason=f"{reason} ({describe(Limits(**needed))}){link_to(request.get_absolute_url())}",
            after=needed,
            alert=f"{trader} requests a limit increase",
        )
    return request


def grant_increase(
    *,
    officer: User,
    request: LimitRequest,
    reason: str,
    expires_at: datetime,
    instead: Mapping[str, Any] | None = None,
) -> LimitRequest:
    """Grant an exception on the order's account and market.

    `instead` overrides requested values.
    """
    if not (instead or {}).keys() <= request.limits.keys():
        raise Invalid("invalid_input", f"This request is for {', '.join(request.limits)} only.")
    order, values = request.order, request.limits | dict(instead or {})
    with write_lock():
        _answer(request, officer, LimitRequest.State.GRANTED, reason, values, expires_at)
        scope = {"trader": order.trader, "account": order.account, "symbol": order.symbol}
        terms = {"profile": profile_of(order.account), "expires_at": expires_at}
        exception = Limit(reason=request.answer, **scope, **terms, **values)
        exception.clean_fields()
        now_allowed = _limit_status(order).in_force.own
        if tighter := values.keys() & set(looser_fields(exception.limits, [now_allowed])):
            detail = f"{order.trader} already has a higher limit than that, in {min(tighter)}."
            raise Conflict("no_more_room", detail)
        limits.set_limit(officer, exception)
    return request


def decline_increase(*, officer: User, request: LimitRequest, reason: str) -> LimitRequest:
    with write_lock():
        _answer(request, officer, LimitRequest.State.DECLINED, reason, request.limits, None)
    return request


def waiting_requests() -> QuerySet[LimitRequest]:
    since = timezone.now() - LimitRequest.LIFETIME
    waiting = LimitRequest.objects.filter(state=LimitRequest.State.WAITING, created_at__gt=since)
    return waiting.select_related("order__trader")


def end_reason(request: LimitRequest) -> LimitRequest.EndReason | None:
    """Why the exception no longer holds as it was granted. None if it does, or none was granted."""
    if request.state != LimitRequest.State.GRANTED:
        return None
    assert request.expires_at
    order = request.order
    # Saving the row in the admin drops the fraction of a second from its end time.
    end = request.expires_at.replace(microsecond=0)
    exceptions = Limit.objects.filter(
        profile__assignments__account=order.account_id,
        trader=order.trader,
        account=order.account_id,
        symbol=order.symbol,
        expires_at__gte=end,
        expires_at__lt=end + timedelta(seconds=1),
    )
    granted = {
        name: value if isinstance(value, bool) else Decimal(value)
        for name, value in request.limits.items()
    }
    for exception in exceptions:
        if all(getattr(exception, name) == value for name, value in granted.items()):
            assert exception.expires_at
            return (
                LimitRequest.EndReason.EXPIRED if exception.expires_at <= timezone.now() else None
            )
    return LimitRequest.EndReason.REMOVED_OR_CHANGED


def require_waiting(request: LimitRequest) -> None:
    if request.state != LimitRequest.State.WAITING:
        raise Conflict("wrong_state", f"{request.officer} has {request.state} this already.")
    if not request.is_waiting:
        raise Conflict("lapsed", "This request is over a day old, and has lapsed.")


def _answer(
    request: LimitRequest,
    officer: User,
    state: LimitRequest.State,
    reason: str,
    values: Mapping[str, Any],
    expires_at: datetime | None,
) -> None:
    require_officer(officer)
    request.refresh_from_db()
    require_waiting(request)
    request.state, request.officer, request.answer = state, officer, required_text(reason, "reason")
    request.limits, request.expires_at = values, expires_at
    request.save()
    record(f"room_{state}", actor=officer, subject=request, reason=request.answer)


def _limit_status(order: Order) -> LimitStatus:
    working = working_orders(order.account, but_for=order.replaces_id)
    return limit_status_of(
        order.author, order.account, order.symbol, working=working, exposures=None
    )


def _limit_behind(order: Order, refusal: Mapping[str, Any]) -> str:
    """The limit field to raise.

    An exit raises `max_exit_value`, so that buys get no higher limit. The exception is a limit of
    0, which blocks both.
    """
    assert order.risk
    field = LIMIT_OF[refusal["name"]]
    is_exit_value = field == "max_order_value" and order.risk.get("is_exit")
    return "max_exit_value" if is_exit_value and Decimal(refusal["limit"]) else field


def _cap_in_the_way(
    order: Order, refusal: Mapping[str, Any], limit_status: LimitStatus
) -> str | None:
    assert order.risk
    field = LIMIT_OF[refusal["name"]]
    takes = {"max_quantity": order.quantity, "max_open_orders": 1, "max_orders_per_day": 1}
    amount = takes.get(field, 0 if field == "max_daily_loss" else Decimal(order.risk["value"] or 0))
    for cap, limited in product(limit_status.budgets[1:], {field, _limit_behind(order, refusal)}):
        if field in SWITCHED_TO:
            if getattr(cap.limits, field) == (not SWITCHED_TO[field]):
                return cap.name
        elif (headroom := headroom_in(cap, limited)) and (
            headroom.left < amount or headroom.limit == Decimal(refusal["limit"])
        ):
            return cap.name
    return None


@exact
def _needed(order: Order, refusal: Mapping[str, Any]) -> Decimal | int | bool:
    field = LIMIT_OF[refusal["name"]]
    if field in SWITCHED_TO:
        return SWITCHED_TO[field]
    if field == "max_quantity":
        return Decimal(refusal["used"])
    if isinstance(refusal["used"], int):
        return refusal["used"] + 1
    assert order.risk
    adds_up = field in ("max_daily_value", "max_position_value")
    amount = Decimal(refusal["used"]) + (Decimal(order.risk["value"]) if adds_up else 0)
    return divide_up(amount * PRICE_MARGIN, Decimal(1), Decimal(10)) or Decimal(10)
