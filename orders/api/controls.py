"""Stopping trading: freezes, the kill switch, and canceling all of one's own orders."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from ninja import Body, Field, Router, Schema
from pydantic import StrictBool

from orders.api.order_schemas import ConfirmIn
from orders.controls import kill_switch
from orders.controls.kill_progress import KillReport, report_on
from orders.models import Kill
from riskguard.api.endpoints import scope_in
from riskguard.api.schemas import CoverageOut, FreezeIn, FreezeOut
from riskguard.models import Freeze
from riskguard.policy import freezes
from riskguard.policy.coverage import Coverage, coverage_of
from riskguard.policy.selectors import active_freezes
from sibyl.access.accounts import trading_account
from sibyl.access.bearer import ApiRequest, caller
from sibyl.access.models import User
from sibyl.access.roles import require_officer
from sibyl.core.errors import Invalid
from sibyl.core.schemas import Amount, Input, MarketName, Name, Text

router = Router(tags=["Risk"])


class StopsIn(Input):
    include_stops: StrictBool = Field(default=False, description="Cancel sell stops too.")


class KillSwitchIn(FreezeIn, StopsIn):
    cancel_open_orders: StrictBool = False


class MineIn(StopsIn):
    connection_id: Name | None = None
    symbol: MarketName | None = None


class StopIn(Input):
    reason: Text = ""


class KillSwitchOut(FreezeOut):
    kill_id: UUID | None = None


class LineOut(Schema):
    id: UUID = Field(alias="order.id")
    state: str
    filled_since: Amount


class KillOut(Schema):
    id: UUID = Field(alias="kill.id")
    confirmation: str = Field(alias="kill.confirmation")
    expires_at: datetime = Field(alias="kill.expires_at")
    confirmed_at: datetime | None = Field(alias="kill.confirmed_at")
    clear: bool = Field(alias="is_clear")
    finished: bool = Field(alias="is_finished", description="Every order it targeted has ended.")
    stopped_at: datetime | None = Field(alias="kill.stopped_at")
    coverage: CoverageOut
    counts: dict[str, int]
    orders: list[LineOut] = Field(alias="lines")
    plans: list[UUID] = Field(description="The plans in its scope that may yet send an order.")

    resolve_plans = staticmethod(lambda report: [plan.pk for plan in report.plans])

    @staticmethod
    def resolve_coverage(report: KillReport) -> Coverage:
        return coverage_of(report.kill)


EVERYWHERE, KEEP_STOPS, NO_REASON = MineIn(), StopsIn(), StopIn()


@router.get("/risk/freezes", response=list[FreezeOut])
def list_freezes(request: ApiRequest) -> QuerySet[Freeze]:
    require_officer(caller(request, "risk", "read"))
    return active_freezes()


@router.post("/risk/freezes", response=KillSwitchOut)
def freeze(request: ApiRequest, body: KillSwitchIn) -> Freeze:
    """Freeze trading, for everyone if no scope is given.

    Open orders are canceled only with `cancel_open_orders`.
    """
    officer = caller(request, "risk")
    terms = {"reason": body.reason, "level": body.level, "mode": body.mode or ""}
    terms |= scope_in(request, body)
    if not body.cancel_open_orders:
        if body.include_stops:
            raise Invalid("invalid_input", "include_stops needs cancel_open_orders.")
        return freezes.freeze(officer, **terms)
    switch = kill_switch.freeze_and_cancel(
        officer=officer, include_stops=body.include_stops, **terms
    )
    assert switch.freeze
    # Only for the reply: a freeze stores no kill.
    switch.freeze.kill_id = switch.pk  # type: ignore[attr-defined]
    return switch.freeze


@router.post("/kills/preview", response=KillOut)
def preview_cancel_mine(request: ApiRequest, body: Body[MineIn] = EVERYWHERE) -> KillReport:
    """Review canceling all of your own orders. It freezes nothing."""
    trader, account_id = caller(request, "preview", "confirm"), body.connection_id
    account = None if account_id is None else trading_account(trader, account_id)
    terms: dict[str, Any] = {"symbol": body.symbol or "", "include_stops": body.include_stops}
    return report_on(kill_switch.review_cancel_mine(trader=trader, account=account, **terms))


@router.get("/kills/{uuid:kill_id}", response=KillOut)
def progress(request: ApiRequest, kill_id: UUID) -> KillReport:
    return report_on(kill_switch.visible_kill(caller(request, "read", "confirm", "risk"), kill_id))


@router.post("/kills/{uuid:kill_id}/preview", response=KillOut)
def preview_the_rest(
    request: ApiRequest, kill_id: UUID, body: Body[StopsIn] = KEEP_STOPS
) -> KillReport:
    """Create a new review of the same scope, for orders that remain or were placed since."""
    user, earlier = _caller_and_kill(request, kill_id, "preview", "confirm")
    return report_on(
        kill_switch.review_the_rest(user=user, kill=earlier, include_stops=body.include_stops)
    )


@router.post("/kills/{uuid:kill_id}/confirm", response=KillOut)
def confirm_kill(request: ApiRequest, kill_id: UUID, body: ConfirmIn) -> KillReport:
    """Confirm a reviewed kill. Repeating the request changes nothing."""
    user, review = _caller_and_kill(request, kill_id, "confirm")
    return report_on(kill_switch.confirm_kill(user=user, kill=review, phrase=body.confirmation))


@router.post("/kills/{uuid:kill_id}/stop", response=KillOut)
def stop_kill(request: ApiRequest, kill_id: UUID, body: Body[StopIn] = NO_REASON) -> KillReport:
    """Stop the kill's cancel attempts. Its freeze stays in force."""
    user, found = _caller_and_kill(request, kill_id, "confirm")
    return report_on(kill_switch.stop_kill(user=user, kill=found, reason=body.reason))


def _caller_and_kill(request: ApiRequest, kill_id: UUID, *scopes: str) -> tuple[User, Kill]:
    user = caller(request, *scopes, "risk")
    found = kill_switch.visible_kill(user, kill_id)
    if found.level or found.author != user:
        caller(request, "risk")
    return user, found
