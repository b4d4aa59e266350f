"""Requests for a limit increase."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema

from orders.controls import limit_requests
from orders.lifecycle.selectors import visible_order
from orders.models import LimitRequest
from riskguard.api.schemas import LimitsIn
from sibyl.access.bearer import ApiRequest, caller
from sibyl.access.roles import require_officer
from sibyl.core.schemas import Input, Moment, Text

router = Router(tags=["Risk"])


class ReasonIn(Input):
    reason: Text


class GrantIn(ReasonIn, LimitsIn):
    expires_at: Moment


class RoomOut(Schema):
    id: int
    order_id: UUID
    trader: str = Field(alias="order.trader.username")
    reason: str
    limits: dict[str, Any]
    state: LimitRequest.State
    officer: str | None = Field(None, alias="officer.username")
    answer: str
    expires_at: datetime | None
    has_ended: bool = Field(description="It was granted, and the exception no longer holds.")
    end_reason: LimitRequest.EndReason | None

    @staticmethod
    def resolve_has_ended(asked: LimitRequest) -> bool:
        return limit_requests.end_reason(asked) is not None

    @staticmethod
    def resolve_end_reason(asked: LimitRequest) -> LimitRequest.EndReason | None:
        return limit_requests.end_reason(asked)


@router.post("/exchange-orders/{uuid:order_id}/room", response=RoomOut)
def ask_for_room(request: ApiRequest, order_id: UUID, body: ReasonIn) -> LimitRequest:
    """Request the limit increase that a refused order needs. Repeat it to see the answer."""
    trader = caller(request, "preview", "confirm")
    return limit_requests.request_increase(
        trader=trader, order=visible_order(trader, order_id), reason=body.reason
    )


@router.get("/risk/requests", response=list[RoomOut])
def waiting_requests(request: ApiRequest) -> QuerySet[LimitRequest]:
    require_officer(caller(request, "risk", "read"))
    return limit_requests.waiting_requests()


@router.post("/risk/requests/{int:request_id}/grant", response=RoomOut)
def grant_room(request: ApiRequest, request_id: int, body: GrantIn) -> LimitRequest:
    """Grant a limit increase. Any limit field in the body overrides the requested value."""
    return limit_requests.grant_increase(
        officer=caller(request, "risk"),
        request=get_object_or_404(LimitRequest, pk=request_id),
        reason=body.reason,
        expires_at=body.expires_at,
        instead={
            name: value
            for name in LimitsIn.model_fields
            if (value := getattr(body, name)) is not None
        },
    )


@router.post("/risk/requests/{int:request_id}/decline", response=RoomOut)
def decline_room(request: ApiRequest, request_id: int, body: ReasonIn) -> LimitRequest:
    officer = caller(request, "risk")
    asked = get_object_or_404(LimitRequest, pk=request_id)
    return limit_requests.decline_increase(officer=officer, request=asked, reason=body.reason)
