from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal
from uuid import UUID

from ninja import Field, Schema
from pydantic import BaseModel, StrictBool, StrictInt, create_model

from riskguard.engine.limit_table import LIMITS
from riskguard.gate.external_order import OutsideOrder
from riskguard.models import Decision, Freeze, Level, Limit
from riskguard.policy.coverage import Coverage, Coverages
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


def _limits_schema(name: str, base: Any, types: dict[type, Any], default: Any) -> Any:
    """Build a schema with one field for each limit in `LIMITS`."""
    fields: dict[str, Any] = {
        field: (types[spec.unit.value_type] | None, default) for field, spec in LIMITS.items()
    }
    return create_model(name, __base__=base, __module__=__name__, **fields)


if TYPE_CHECKING:

    class LimitsIn(Input): ...

    class LimitsOut(Schema): ...

else:
    LimitsIn = _limits_schema(
        "LimitsIn", Input, {Decimal: AmountInput, int: StrictInt, bool: StrictBool}, None
    )
    LimitsOut = _limits_schema("LimitsOut", Schema, {Decimal: Amount, int: int, bool: bool}, ...)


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
    def resolve_coverage(row: Limit | Freeze, context: dict[str, Any] | None) -> Coverage:
        # The rows of one reply share its context.
        coverages: Coverages = (context or {}).setdefault("coverages", Coverages())
        return coverages.of(row)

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


# A plain BaseModel: ninja's Schema resolves attributes slowly, and these are only dictionaries.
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
    # For a market order: its estimated average fill price, and its distance from the midpoint.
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
