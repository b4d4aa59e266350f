"""Requesting a limit increase after a refusal, and granting it as a temporary exception."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from orders.controls.limit_increases import (
    increase_needed,
    limit_status_for,
)
from orders.models import LimitRequest, Order
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import looser_fields
from riskguard.models import Limit
from riskguard.policy import limits
from riskguard.policy.labels import describe
from riskguard.policy.selectors import profile_of
from sibyl.access.models import User
from sibyl.access.roles import require_officer
from sibyl.core.audit import link_to, record
from sibyl.core.errors import Conflict, Forbidden, Invalid, required_text
from sibyl.core.locks import write_lock

MAX_WAITING = 20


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
        now_allowed = limit_status_for(order).in_force.own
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
