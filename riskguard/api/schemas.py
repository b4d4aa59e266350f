from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from ninja import Field, Schema
from pydantic import BaseModel, StrictBool, StrictInt

from riskguard.gate.external_order import OutsideOrder
from riskguard.models import Decision, Freeze, Level, Limit
from riskguard.policy.coverage import Coverage, coverage_of
from riskguard.policy.in_force import Override, limits_now_in_force
from sibyl.access.models import Mode
from sibyl.core.schemas import (
    Amount,
    AmountInput,
    AnyCase,
    Input,
    MarketName,
    Moment,
    Name,
    Text,
)


class ScopeIn(Input):
    trader: Name | None = None
    connection_id: Name | None = None
    symbol: MarketName | None = None


class LimitsIn(Input):
    max_order_value: AmountInput | None = None
    max_daily_value: AmountInput | None = None
    max_orders_per_day: StrictInt | None = None
    max_orders_per_minute: StrictInt | None = None
    max_orders_per_second: StrictInt | None = None
    max_open_orders: StrictInt | None = None
    duplicate_window_seconds: StrictInt | None = None
    max_quantity: AmountInput | None = None
    max_position_value: AmountInput | None = None
    max_daily_loss: AmountInput | None = None
    max_exit_value: AmountInput | None = None
    max_daily_exit_value: AmountInput | None = None
    max_slippage_percent: AmountInput | None = None
    approval_above: AmountInput | None = None
    require_confirmation: StrictBool | None = None
    check_margin: StrictBool | None = None
    check_anomaly: StrictBool | None = None
    allow_off_hours: StrictBool | None = None
    auto_freeze: StrictBool | None = None


class LimitIn(LimitsIn, ScopeIn):
    profile: Name
    group: Text | None = None
    expires_at: Moment | None = None
    reason: Text = ""


class FreezeIn(ScopeIn):
    reason: Text
    level: Annotated[Level, AnyCase] = Level.HALT
    mode: Annotated[Mode, AnyCase] | None = None


class CheckIn(OutsideOrder):
    connection_id: Name


class ReasonQuery(Schema):
    reason: Text = ""


class StatusQuery(Schema):
    connection_id: Name
    trader: Name | None = None
    symbol: MarketName | None = None


class LimitsOut(Schema):
    max_order_value: Amount | None
    max_daily_value: Amount | None
    max_orders_per_day: int | None
    max_orders_per_minute: int | None
    max_orders_per_second: int | None
    max_open_orders: int | None
    duplicate_window_seconds: int | None
    max_quantity: Amount | None
    max_position_value: Amount | None
    max_daily_loss: Amount | None
    max_exit_value: Amount | None
    max_daily_exit_value: Amount | None
    max_slippage_percent: Amount | None
    approval_above: Amount | None
    require_confirmation: bool | None
    check_margin: bool | None
    check_anomaly: bool | None
    allow_off_hours: bool | None
    auto_freeze: bool | None


class CoverageOut(Schema):
    accounts: list[str]
    markets: int | None = Field(description="How many the symbol matches; null without one.")
    unmatched: bool
    unchecked_accounts: list[str] = Field(description="Those whose markets are not known.")
    inapplicable_limits: list[str] = Field(description="On its gate-only accounts.")
    message: str

    @staticmethod
    def resolve_message(coverage: Coverage) -> str:
        return str(coverage)


class ScopeOut(Schema):
    id: int
    trader: str | None
    connection_id: str | None = Field(alias="account_id")
    symbol: str | None
    coverage: CoverageOut

    @staticmethod
    def resolve_coverage(row: Limit | Freeze) -> Coverage:
        return coverage_of(row)

    @staticmethod
    def resolve_trader(row: Limit | Freeze) -> str | None:
        return row.trader.username if row.trader else None

    @staticmethod
    def resolve_symbol(row: Limit | Freeze) -> str | None:
        return row.symbol or None


class LimitOut(LimitsOut, ScopeOut):
    kind: str
    profile: str = Field(alias="profile_id")
    group: str | None = Field(None, alias="group.name")
    expires_at: datetime | None
    reason: str


class OverrideOut(Schema):
    trader: str | None
    connection_id: str | None
    symbol: str | None
    expires_at: datetime | None
    limits: LimitsOut = Field(description="Null where a limit does not differ.")


class SavedLimitOut(LimitOut):
    in_force: LimitsOut
    overrides: list[OverrideOut] = Field(description="Where other rows make `in_force` differ.")

    @staticmethod
    def resolve_in_force(limit: Limit) -> dict[str, Any]:
        return asdict(limits_now_in_force(limit).limits)

    @staticmethod
    def resolve_overrides(limit: Limit) -> Sequence[Override]:
        return limits_now_in_force(limit).overrides


class FreezeOut(ScopeOut):
    level: Level
    reason: str
    author: str
    created_at: datetime
    lifted_at: datetime | None
    mode: Mode | None

    @staticmethod
    def resolve_mode(freeze: Freeze) -> str | None:
        return freeze.mode or None


class BudgetOut(Schema):
    name: str
    limits: LimitsOut
    daily_order_count: int = Field(alias="usage.orders_today")
    daily_placed_value: Amount = Field(alias="usage.value_today")
    daily_exit_value: Amount = Field(alias="usage.token_exits_today")


class StatusOut(Schema):
    trader: str
    connection_id: str
    profile: str
    currency: str
    daily_order_count: int
    daily_placed_value: Amount
    daily_exit_value: Amount = Field(description="Of today's exits that came with a token.")
    strikes: int
    is_frozen: bool
    frozen_by: str | None
    frozen_reason: str | None
    frozen_at: datetime | None
    frozen_level: Level | None
    limits: LimitsOut
    caps: list[BudgetOut]


# Not ninja's Schema, whose reading of attributes is slow and needless for these dictionaries.
class CheckOut(BaseModel):
    name: str
    order: int


class FindingOut(CheckOut):
    title: str
    result: Literal["passed", "refused", "not_applicable"]
    reason: str | None
    message: str
    limit: int | str | None
    used: int | str | None
    sha256: str | None


class RiskOut(BaseModel):
    allowed: bool
    reason: str | None
    message: str | None
    checks: list[FindingOut]
    value: Amount | None
    needs_approval: bool
    is_exit: bool = False
    # For a market order: its average price through the book, and how far that is from the midpoint.
    estimated_price: Amount | None = None
    slippage_percent: Amount | None = None


class DecisionOut(Schema, RiskOut):
    id: UUID
    connection_id: str = Field(alias="account_id")
    at: datetime
    released_at: datetime | None

    @staticmethod
    def resolve_reason(decision: Decision) -> str | None:
        return decision.reason or None

    @staticmethod
    def resolve_message(decision: Decision) -> str | None:
        return decision.message or None
