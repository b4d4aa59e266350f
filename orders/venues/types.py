"""What goes to a venue and comes back, in the same terms for every venue."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

from orders.models.statuses import Status
from sibyl.core.amounts import exact
from sibyl.core.order_types import ORDER_TYPES, order_type_of
from sibyl.core.symbols import base_of, quote_of

T = TypeVar("T")
# The lengths of candles, by the names that ccxt and Binance share.
INTERVALS = {
    **{f"{count}m": timedelta(minutes=count) for count in (1, 3, 5, 15, 30)},
    **{f"{count}h": timedelta(hours=count) for count in (1, 2, 4, 6, 8, 12)},
    "1d": timedelta(days=1),
}


@dataclass(frozen=True)
class Market:
    """A market's trading rules. A bound is None if the venue sets none."""

    symbol: str
    price_step: Decimal
    quantity_step: Decimal
    min_quantity: Decimal | None = None
    max_quantity: Decimal | None = None
    max_market_quantity: Decimal | None = None
    min_price: Decimal | None = None
    max_price: Decimal | None = None
    min_cost: Decimal | None = None
    max_cost: Decimal | None = None
    order_types: tuple[str, ...] = ORDER_TYPES

    @property
    def base(self) -> str:
        return base_of(self.symbol)

    @property
    def quote(self) -> str:
        return quote_of(self.symbol)


class PriceLevel(NamedTuple):
    price: Decimal
    quantity: Decimal


@dataclass(frozen=True)
class Quote:
    """The best bid and ask. Either is None if that side of the book is empty."""

    symbol: str
    bid: Decimal | None
    ask: Decimal | None
    at: datetime
    last: Decimal | None = None
    # Best first. Only `Venue.order_book` fills these.
    bids: Sequence[PriceLevel] = ()
    asks: Sequence[PriceLevel] = ()
    # What `Venue.band_price` gave.
    band_price: Decimal | None = None


class FeeRates(NamedTuple):
    """As shares of a fill's value. One below zero is a rebate."""

    maker: Decimal
    taker: Decimal


class Candle(NamedTuple):
    start: datetime
    open: Decimal
    high: Decimal
    low: Decimal
    close: Decimal
    # In the base asset.
    volume: Decimal


@dataclass(frozen=True)
class VenueOrder:
    """An order in the terms of a venue."""

    # Empty for an order that was placed elsewhere.
    client_id: str
    venue_id: str | None
    symbol: str
    side: str
    quantity: Decimal
    limit_price: Decimal | None
    created_at: datetime
    cancel_acknowledged: bool = False
    # A buy stop fires when the price rises to this, and a sell stop when it falls to it.
    trigger_price: Decimal | None = None
    # Only a plain limit order has other values in these.
    time_in_force: str = "GTC"
    post_only: bool = False

    @property
    def order_type(self) -> str:
        return order_type_of(self.limit_price, self.trigger_price)


@dataclass(frozen=True)
class Execution:
    id: str
    order_id: str
    symbol: str
    side: str
    quantity: Decimal
    price: Decimal
    fee: Decimal | None
    fee_asset: str
    at: datetime | None


@dataclass(frozen=True)
class Report:
    """What a venue said of an order. Whatever it left out is None."""

    venue_id: str
    client_id: str | None = None
    symbol: str | None = None
    side: str | None = None
    quantity: Decimal | None = None
    limit_price: Decimal | None = None
    status: Status | None = None
    filled: Decimal | None = None
    cost: Decimal | None = None
    executions: Sequence[Execution] = ()
    # One of ORDER_TYPES, or anything else for a type that Sibyl does not send.
    order_type: str | None = None
    created_at: datetime | None = None
    trigger_price: Decimal | None = None
    time_in_force: str | None = None
    post_only: bool | None = None
    # Whether a stop has fired. None for any other order.
    is_triggered: bool | None = None


@dataclass(frozen=True)
class Movement:
    """A change to the balance that `Venue.funds` reports, other than a fill."""

    # Unique and stable within the account, across kinds.
    id: str
    # "deposit", "withdrawal", "internal" (to or from another wallet of the same account, such as
    # funding) or "income" (rewards, rebates).
    kind: str
    # Named as `funds` names it.
    asset: str
    # Signed: positive comes in. Before the fee.
    quantity: Decimal
    # In the same asset, and never negative. The balance changes by exactly quantity - fee.
    fee: Decimal
    at: datetime
    # On the blockchain, once known.
    transaction_id: str = ""

    @property
    @exact
    def change(self) -> Decimal:
        return self.quantity - self.fee


@dataclass(frozen=True)
class Span:
    """A time range of an account's history. No symbol means every market."""

    symbol: str | None
    since: datetime
    until: datetime


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    # The cursor of the next page, as JSON. None on the last page.
    cursor: Any = None
    # Rows that could not be read, and were left out.
    unreadable: int = 0
