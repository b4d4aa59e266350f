from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from ninja import Field, Schema
from pydantic import ConfigDict, StrictBool, StrictInt, StringConstraints

from orders.models import Import, Order, OrderType, Origin, Side, TimeInForce
from orders.preview import Terms
from orders.statuses import CancelState, Status
from orders.venues import venue_class
from riskguard.schemas import RiskOut
from sibyl.access.models import Account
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
    quantity: PositiveAmount
    order_type: Annotated[Literal["market", "limit", "stop_market", "stop_limit"], AnyCase] = (
        "market"
    )
    limit_price: PositiveAmount | None = None
    trigger_price: PositiveAmount | None = None
    time_in_force: Annotated[TimeInForce, InCapitals] = TimeInForce.GTC
    post_only: StrictBool = False
    idempotency_key: Key

    @property
    def terms(self) -> Terms:
        return Terms(**self.model_dump(include=set(Terms.__dataclass_fields__)))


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


class DiscoveryIn(Input):
    connection_id: Name
    enabled: StrictBool


class HistoryIn(Input):
    connection_id: Name
    days: StrictInt = 30
    symbols: list[Symbol] = Field([], max_length=100)


class MonitorQuery(PageQuery):
    exchange: Name | None = None
    connection_id: Name | None = None
    origin: Annotated[Origin, AnyCase] | None = None
    status: Annotated[Literal[(*Status.values, "working")], AnyCase] | None = None  # type: ignore[valid-type]
    symbol: Symbol | None = None
    updated_since: Moment | None = None


class AccountQuery(PageQuery):
    connection_id: Name | None = None


class QuoteQuery(Schema):
    symbol: Symbol


class OrderOut(Schema):
    id: UUID
    connection_id: str = Field(alias="account_id")
    exchange: str = Field(alias="account.venue")
    mode: str = Field(alias="account.mode")
    trader: str | None = Field(None, alias="trader.username")
    symbol: str
    side: Side
    order_type: OrderType
    quantity: Amount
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
    cancel_state: CancelState | None
    tracking: bool
    observed_at: datetime | None
    next_check_at: datetime | None
    last_error: str | None
    in_doubt: bool = Field(alias="is_in_doubt")
    risk: RiskOut | None
    warnings: list[str]
    approver: str | None = Field(None, alias="approver.username")

    @staticmethod
    def resolve_cancel_state(order: Order) -> str | None:
        return order.cancel_state or None

    @staticmethod
    def resolve_next_check_at(order: Order) -> datetime | None:
        return order.next_check_at if order.tracking and order.account.is_active else None

    @staticmethod
    def resolve_last_error(order: Order) -> str | None:
        return order.last_error or None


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


class FillOut(Schema):
    id: int
    connection_id: str = Field(alias="account_id")
    order_id: UUID | None
    exchange_order_id: str
    exchange_fill_id: str
    symbol: str
    side: Side
    quantity: Amount
    price: Amount
    fee: Amount | None
    fee_asset: str
    executed_at: datetime | None


class FillPageOut(Schema):
    items: list[FillOut]
    count: int


class AccountOut(Schema):
    id: str
    venue: str
    mode: str
    is_active: bool
    profile: str | None = Field(None, alias="assignment.profile_id")
    order_types: list[OrderType]
    limit_options: list[str] = Field(description="Which of post_only, IOC and FOK it takes.")

    @staticmethod
    def resolve_order_types(account: Account) -> tuple[str, ...]:
        return venue_class(account.venue).supports.order_types

    @staticmethod
    def resolve_limit_options(account: Account) -> tuple[str, ...]:
        return venue_class(account.venue).supports.limit_options


class MarketOut(Schema):
    symbol: str
    base: str
    quote: str
    price_step: Amount
    quantity_step: Amount
    min_quantity: Amount | None
    max_quantity: Amount | None
    max_market_quantity: Amount | None
    min_price: Amount | None
    max_price: Amount | None
    min_cost: Amount | None
    max_cost: Amount | None
    order_types: list[OrderType]


class QuoteOut(Schema):
    symbol: str
    bid: Amount | None
    ask: Amount | None
    at: datetime


class ImportOut(Schema):
    connection_id: str = Field(alias="account_id")
    kind: Import.Kind
    enabled: bool = Field(alias="is_on")
    since: datetime
    steps: int
    steps_done: int
    orders_added: int
    fills_added: int
    rows_left_out: int
    markets_left_out: list[str]
    finished_at: datetime | None
    last_error: str | None

    @staticmethod
    def resolve_steps(job: Import) -> int:
        return len(job.steps)

    @staticmethod
    def resolve_last_error(job: Import) -> str | None:
        return job.last_error or None


class ReconciliationOut(Schema):
    fills: list[FillOut]
    quantity_difference: Amount | None
    cost_difference: Amount | None
    fees: dict[str, Amount]
    fills_without_fee: int


class PositionOut(Schema):
    connection_id: str = Field(alias="position.account_id")
    trader: str | None = Field(None, alias="position.trader.username")
    asset: str = Field(alias="position.asset")
    currency: str
    quantity: Amount = Field(alias="holding.quantity")
    cost: Amount | None = Field(alias="holding.cost")
    average_cost: Amount | None = Field(alias="holding.average_cost")
    price: Amount | None
    value: Amount | None
    realised_profit: Amount | None = Field(alias="holding.realised")
    open_profit: Amount | None
    profit_today: Amount | None
    fees: dict[str, Amount] = Field(alias="holding.fees")
    fills_without_fee: int = Field(alias="holding.fills_without_fee")
    sold_without_cost: Amount = Field(alias="holding.sold_unseen")
    provisional: bool = Field(alias="is_provisional")


class PositionPageOut(Schema):
    items: list[PositionOut]
    count: int
