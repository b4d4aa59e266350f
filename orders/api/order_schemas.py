"""API schemas for orders."""

from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from ninja import Field, Schema
from pydantic import ConfigDict, StrictBool, StringConstraints

from orders.api.account_schemas import FillOut
from orders.execution.preview import Terms
from orders.models import Order, OrderType, Origin, Role, Side, TimeInForce
from orders.models.statuses import CancelState, Status
from riskguard.api.schemas import RiskOut
from sibyl.core.amounts import ZERO
from sibyl.core.order_types import OrderTypeName
from sibyl.core.schemas import (
    Amount,
    AnyCase,
    InCapitals,
    Input,
    Moment,
    Name,
    PageQuery,
    PositiveAmount,
    Symbol,
    Text,
)

Key = Annotated[Text, StringConstraints(min_length=8, max_length=100)]


class OrderIn(Input):
    model_config = ConfigDict(use_enum_values=True, validate_default=True)

    connection_id: Name = Field(examples=["demo"])
    symbol: Symbol
    side: Annotated[Side, AnyCase]
    quantity: PositiveAmount | None = None
    quote_amount: PositiveAmount | None = Field(
        None, description="In place of `quantity`: spend or raise about this much."
    )
    percent: PositiveAmount | None = Field(
        None,
        description="In place of `quantity`: this share of the free funds for a buy, or of your "
        "sellable position for a sell.",
    )
    order_type: Annotated[OrderTypeName, AnyCase] = "market"
    limit_price: PositiveAmount | None = None
    trigger_price: PositiveAmount | None = None
    time_in_force: Annotated[TimeInForce, InCapitals] = TimeInForce.GTC
    post_only: StrictBool = False
    idempotency_key: Key

    @property
    def terms(self) -> Terms:
        terms = self.model_dump(include=set(Terms.__dataclass_fields__))
        terms["quantity"] = self.quantity or ZERO
        return Terms(**terms)


class CloseIn(Input):
    connection_id: Name = Field(examples=["demo"])
    symbol: Symbol
    idempotency_key: Key


class ReplaceIn(Input):
    limit_price: PositiveAmount | None = None
    trigger_price: PositiveAmount | None = None
    quantity: PositiveAmount | None = Field(
        None, description="The new total, with what the old order has filled."
    )
    idempotency_key: Key


class ConfirmIn(Input):
    confirmation: Text


class NoteIn(Input):
    note: Text = ""


class TrackingIn(Input):
    enabled: StrictBool


class CancelPreviewIn(Input):
    allow_stale: StrictBool = False


class CancelIn(ConfirmIn):
    cancel_id: UUID


class MonitorQuery(PageQuery):
    exchange: Name | None = None
    connection_id: Name | None = None
    origin: Annotated[Origin, AnyCase] | None = None
    status: Annotated[Literal[(*Status.values, "working")], AnyCase] | None = None  # type: ignore[valid-type]
    symbol: Symbol | None = None
    updated_since: Moment | None = None
    plan_id: UUID | None = None


class OrderOut(Schema):
    id: UUID
    connection_id: str = Field(alias="account_id")
    exchange: str
    mode: str
    trader: str | None = None
    symbol: str
    side: Side
    order_type: OrderType
    quantity: Amount
    quote_amount: Amount | None
    percent: Amount | None
    limit_price: Amount | None
    trigger_price: Amount | None
    time_in_force: TimeInForce
    post_only: bool
    triggered: bool = Field(alias="has_fired")
    replaces: UUID | None = Field(alias="replaces_id")
    total_quantity: Amount | None
    first_draft: UUID | None = Field(
        alias="first_draft_id", description="The draft that this is a fresh review of."
    )
    cancels_first: list[UUID] | None = Field(
        description="For a close: the orders and plans that it cancels before it is sent."
    )
    plan_id: UUID | None
    role: Role | None = Field(description="What a plan's child is for.")
    notional: Amount | None
    status: Status
    origin: Origin
    confirmation: str
    created_at: datetime
    updated_at: datetime
    expires_at: datetime
    client_order_id: str | None
    exchange_order_id: str | None
    filled: Amount | None
    remaining: Amount | None
    cost: Amount | None
    average_price: Amount | None
    arrival_price: Amount | None = Field(description="The midpoint at its admission.")
    slippage_bps: Amount | None = Field(
        description="By how many basis points its average price was worse than `arrival_price`."
    )
    cancel_state: CancelState | None
    tracking: bool
    observed_at: datetime | None
    next_check_at: datetime | None
    last_error: str | None
    in_doubt: bool
    risk: RiskOut | None
    warnings: list[str]
    approver: str | None = None

    # Not dotted aliases, which ninja looks up slowly, through Django's template engine.
    resolve_exchange = staticmethod(lambda order: order.account.venue)
    resolve_mode = staticmethod(lambda order: order.account.mode)
    resolve_trader = staticmethod(lambda order: order.trader and order.trader.username)
    resolve_approver = staticmethod(lambda order: order.approver and order.approver.username)
    # An event from before the admission shows none.
    resolve_arrival_price = staticmethod(
        lambda order: order.client_order_id and order.arrival_price
    )
    resolve_role = staticmethod(lambda order: order.role or None)
    resolve_tracking = staticmethod(lambda order: order.polling.is_enabled)
    resolve_in_doubt = staticmethod(lambda order: order.polling.needs_review)

    @staticmethod
    def resolve_cancel_state(order: Order) -> str | None:
        return order.cancel_state or None

    @staticmethod
    def resolve_next_check_at(order: Order) -> datetime | None:
        return (
            order.polling.next_check_at
            if order.polling.is_enabled and order.account.is_tracked
            else None
        )

    @staticmethod
    def resolve_last_error(order: Order) -> str | None:
        return order.polling.last_error or None


class OrderPageOut(Schema):
    items: list[OrderOut]
    count: int


class CancelReviewOut(Schema):
    cancel_id: UUID = Field(alias="id")
    order_id: UUID
    connection_id: str = Field(alias="order.account_id")
    symbol: str = Field(alias="order.symbol")
    exchange_order_id: str
    confirmation: str
    expires_at: datetime
    filled: Amount | None
    remaining: Amount | None
    observed_at: datetime | None
    stale: bool = Field(alias="is_stale")


class ReconciliationOut(Schema):
    fills: list[FillOut]
    quantity_difference: Amount | None
    cost_difference: Amount | None
    fees: dict[str, Amount]
    fills_without_fee: int
