"""Everything that a check can know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from decimal import Decimal

from sibyl.core.amounts import FINEST_STEP, ZERO


@dataclass(frozen=True, slots=True)
class Order:
    trader: str
    connection_id: str
    symbol: str
    side: str
    quantity: Decimal
    # None makes it a market order.
    price: Decimal | None = None
    confirmed: bool = True
    # A signed-in person confirmed it in the browser.
    by_person: bool = False
    # The side of the book that a market order would have taken at its review.
    reviewed_price: Decimal | None = None
    quantity_step: Decimal = FINEST_STEP

    @property
    def is_buy(self) -> bool:
        return self.side == "buy"


@dataclass(frozen=True, slots=True)
class Prices:
    bid: Decimal | None
    ask: Decimal | None
    quoted_at: datetime
    # The venue's price for the market's quote asset, and the asset that this price is in.
    cross: tuple[Decimal, str] | None = None

    def taken_by(self, side: str) -> Decimal | None:
        price = self.ask if side == "buy" else self.bid
        return price if price is not None and price > 0 else None


@dataclass(frozen=True, slots=True)
class Limits:
    """None means "inherit" in a row, and "no limit" once the rows are resolved."""

    max_order_value: Decimal | None = None
    max_daily_value: Decimal | None = None
    max_orders_per_day: int | None = None
    max_orders_per_minute: int | None = None
    max_orders_per_second: int | None = None
    max_open_orders: int | None = None
    duplicate_window_seconds: int | None = None
    require_confirmation: bool | None = None


LIMIT_FIELDS = tuple(limit.name for limit in fields(Limits))


@dataclass(frozen=True, slots=True)
class Rules:
    """The parts of a profile that are the same for every trader."""

    currency: str
    band_through_percent: Decimal
    band_away_percent: Decimal
    # What one unit of an asset is worth in the currency, as set by an officer.
    rates: Mapping[str, Decimal] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Scope:
    """Which orders something covers. None covers all."""

    traders: frozenset[str] | None = None
    connection_id: str | None = None
    symbol: str | None = None

    def covers(self, trader: str, connection_id: str | None, symbol: str | None) -> bool:
        return (
            (self.traders is None or trader in self.traders)
            and self.connection_id in (None, connection_id)
            and self.symbol in (None, symbol)
        )


@dataclass(frozen=True, slots=True)
class Freeze:
    scope: Scope
    allows_sells: bool
    description: str
    reason: str


@dataclass(frozen=True, slots=True)
class Total:
    """What one trader was charged today in one market of one account."""

    trader: str
    connection_id: str
    symbol: str
    orders: int
    value: Decimal


@dataclass(frozen=True, slots=True)
class Admission:
    trader: str
    connection_id: str
    symbol: str
    side: str
    quantity: Decimal
    price: Decimal | None
    at: datetime


@dataclass(frozen=True, slots=True)
class Working:
    """One trader's unfinished orders on one side of one market."""

    trader: str
    connection_id: str
    symbol: str
    side: str
    orders: int
    unknown: int


@dataclass(frozen=True, slots=True)
class History:
    """Admitted orders under one profile and mode."""

    totals: Sequence[Total] = ()
    recent: Sequence[Admission] = ()
    working: Sequence[Working] = ()


@dataclass(frozen=True, slots=True)
class Usage:
    orders_today: int = 0
    value_today: Decimal = ZERO
    orders_last_minute: int = 0
    orders_this_second: int = 0
    open_orders: int = 0


@dataclass(frozen=True, slots=True)
class Budget:
    """Limits, and what is used of them: a trader's own, or an extra cap."""

    # Fits "… is 5,000 USD": "your limit", "the firm's cap".
    name: str
    limits: Limits
    usage: Usage


@dataclass(frozen=True, slots=True)
class Case:
    """One order before the gate."""

    order: Order
    now: datetime
    prices: Prices
    rules: Rules
    # The trader's own comes first.
    budgets: Sequence[Budget]
    freezes: Sequence[Freeze]
    history: History
    # The quote asset's rate and the order's value, in the profile's currency, if they are known.
    rate: Decimal | None
    value: Decimal | None
