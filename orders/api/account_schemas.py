"""API schemas for accounts: markets, fills, positions and imports."""

from datetime import datetime
from uuid import UUID

from ninja import Field, Schema
from pydantic import StrictBool, StrictInt

from orders.models import Import, OrderType, Side
from orders.venues import venue_class
from sibyl.access.models import Account
from sibyl.core.schemas import (
    Amount,
    Input,
    Moment,
    Name,
    PageQuery,
    Symbol,
    Text,
)


class DiscoveryIn(Input):
    connection_id: Name
    enabled: StrictBool


class StopHistoryIn(Input):
    connection_id: Name


class HistoryIn(Input):
    connection_id: Name
    days: StrictInt = 30
    symbols: list[Symbol] = Field([], max_length=100)


class AccountQuery(PageQuery):
    connection_id: Name | None = None


class FillQuery(AccountQuery):
    since: Moment | None = None
    symbol: Symbol | None = None


class PositionQuery(AccountQuery):
    trader: Text | None = None
    as_of: Moment | None = None


class QuoteQuery(Schema):
    symbol: Symbol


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
    is_tracked: bool = Field(
        description="Whether Sibyl follows its orders, as it may while inactive."
    )
    is_archived: bool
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
    sold_without_cost: Amount = Field(alias="holding.sold_without_cost")
    provisional: bool = Field(alias="is_provisional")
    unpriced: bool = Field(
        alias="is_unpriced", description="No market prices it, so totals and limits leave it out."
    )


class PositionPageOut(Schema):
    items: list[PositionOut]
    count: int
