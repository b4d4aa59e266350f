"""API schemas for the ledger: entries, breaks, the portfolio and statements."""

from datetime import date, datetime
from typing import Annotated

from ninja import Field, Schema
from pydantic import AfterValidator

from orders.api.account_schemas import AccountQuery
from orders.api.order_schemas import Key
from orders.models import Break, Entry
from sibyl.access.models import Mode
from sibyl.core.amounts import not_negative
from sibyl.core.schemas import (
    Amount,
    AmountInput,
    AnyCase,
    Input,
    Moment,
    Name,
    PositiveAmount,
    Text,
)
from sibyl.core.symbols import parse_asset

Asset = Annotated[Text, AfterValidator(parse_asset), Field(examples=["BTC"])]
Cost = Annotated[AmountInput, AfterValidator(not_negative)]


class TabQuery(Schema):
    profile: Name | None = None
    mode: Annotated[Mode, AnyCase] | None = None


class StatementQuery(TabQuery):
    first: date = Field(alias="from")
    last: date = Field(alias="to")
    connection_id: Name | None = None
    trader: Text | None = None


class BreakQuery(AccountQuery):
    status: Annotated[Break.Status, AnyCase] | None = None


class EntryQuery(AccountQuery):
    kind: Annotated[Entry.Kind, AnyCase] | None = None
    asset: Asset | None = None
    since: Moment | None = None


class ExplainIn(Input):
    kind: Annotated[Entry.Kind, AnyCase]
    note: Text
    cost: Cost | None = Field(None, description="What the coins that came in had cost, in total.")
    trader: Text | None = Field(None, description="Who gets the coins, or whose leave first.")
    to_connection_id: Name | None = None
    from_connection_id: Name | None = None


class EntryIn(Input):
    idempotency_key: Key
    kind: Annotated[Entry.Kind, AnyCase]
    connection_id: Name
    asset: Asset
    quantity: PositiveAmount
    note: Text
    cost: Cost | None = Field(None, description="What the coins that come in had cost, in total.")
    fee: Cost | None = Field(None, description="What leaves on top of the quantity.")
    at: Moment | None = None
    trader: Text | None = Field(None, description="Who gets the coins, or whose leave first.")
    from_trader: Text | None = Field(None, description="In an assignment, null is the house.")
    to_connection_id: Name | None = None


class LegOut(Schema):
    book: str
    asset: str
    quantity: Amount


class EntryOut(Schema):
    id: int
    kind: Entry.Kind
    connection_id: str | None = Field(alias="ledger.account_id")
    at: datetime
    recorded_at: datetime
    asset: str
    quantity: Amount = Field(description="Positive comes into the account. Before any fee.")
    fee: Amount | None
    fee_asset: str
    cost: Amount | None
    rate: Amount | None
    trader: str | None = Field(description="Who gets what comes in, or whose coins leave first.")
    from_trader: str | None = Field(None, alias="giver.username")
    other_connection_id: str | None
    fill_id: int | None
    break_id: int | None = Field(alias="of_break_id")
    reverses: int | None = Field(alias="reverses_id")
    author: str | None
    note: str
    legs: list[LegOut]
    hash: str

    @staticmethod
    def resolve_trader(entry: Entry) -> str | None:
        comes_in = (entry.quantity > 0) != bool(entry.reverses_id)
        trader = entry.receiver if comes_in else entry.giver
        return trader.username if trader else None

    @staticmethod
    def resolve_other_connection_id(entry: Entry) -> str | None:
        return entry.other_account or None

    @staticmethod
    def resolve_author(entry: Entry) -> str | None:
        return entry.author or None


class EntryPageOut(Schema):
    items: list[EntryOut]
    count: int


class BreakOut(Schema):
    id: int
    connection_id: str = Field(alias="ledger.account_id")
    asset: str
    quantity: Amount = Field(description="The venue's balance less the books'.")
    unexplained: Amount
    status: Break.Status
    found_at: datetime
    explanation: str
    explained_by: str
    explained_at: datetime | None


class BreakPageOut(Schema):
    items: list[BreakOut]
    count: int


class DifferenceOut(Schema):
    asset: str
    venue: Amount
    books: Amount
    difference: Amount


class ComparisonOut(Schema):
    checked_at: datetime | None
    agreed_at: datetime | None
    last_error: str | None
    movements_error: str | None
    items: list[DifferenceOut]


class _SumOut(Schema):
    quantity: Amount
    value: Amount | None
    cost: Amount | None
    open_profit: Amount | None
    profit_today: Amount | None
    unpriced: bool = Field(alias="is_unpriced")


class OnAccountOut(_SumOut):
    connection_id: str
    in_transit_to: str | None = Field(alias="going_to")


class AssetOut(_SumOut):
    asset: str
    share: Amount | None = Field(description="Of the portfolio's value, from 0 to 1.")
    accounts: list[OnAccountOut]


class BooksOut(Schema):
    connection_id: str = Field(alias="account.id")
    agreed_at: datetime | None = Field(None, alias="ledger.agreed_at")
    open_breaks: int


class _TabOut(Schema):
    profile: str = Field(alias="tab.profile.name")
    mode: str = Field(alias="tab.mode")
    currency: str = Field(alias="tab.profile.currency")
    provisional: bool = Field(alias="is_provisional")


class PortfolioOut(_TabOut):
    value: Amount | None
    profit_today: Amount | None
    items: list[AssetOut]
    books: list[BooksOut]


class LineOut(Schema):
    asset: str
    opening: Amount
    bought: Amount
    sold: Amount
    fees: Amount
    moved_in: Amount
    moved_out: Amount
    income: Amount
    closing: Amount
    in_transit: Amount
    venue: Amount | None
    difference: Amount | None


class ProfitOut(Schema):
    trader: str | None
    profit: Amount | None
    realised: Amount | None


class StatementOut(_TabOut):
    items: list[LineOut]
    profit: list[ProfitOut]
    unpriced: list[str]
