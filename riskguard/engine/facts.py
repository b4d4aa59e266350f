"""Everything that a check can know. Facts are immutable, so no plugin can change one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, tzinfo
from decimal import Decimal
from types import MappingProxyType

from riskguard.engine.limit_table import Limits
from sibyl.core.amounts import FINEST_STEP, ZERO, exact
from sibyl.core.order_types import order_type_of
from sibyl.core.symbols import names_market


@dataclass(frozen=True, slots=True)
class Order:
    trader: str
    connection_id: str
    symbol: str
    side: str
    quantity: Decimal
    # None makes it a market order, or with a trigger a stop-market one.
    price: Decimal | None = None
    # Its phrase was typed.
    confirmed: bool = field(kw_only=True)
    # A signed-in person confirmed it in the browser. Otherwise it came with a token.
    by_person: bool = False
    # An officer other than its trader approved it.
    approved: bool = False
    # The side of the book that a market order would have taken at its review.
    reviewed_price: Decimal | None = None
    quantity_step: Decimal = FINEST_STEP
    price_step: Decimal = FINEST_STEP
    trigger_price: Decimal | None = None
    time_in_force: str = "GTC"
    post_only: bool = False
    # For a replacement: what the unfilled part of the old order was admitted at.
    replaced_value: Decimal | None = None
    # The part of that which it need not take again from the day's exits by token.
    exit_credit: Decimal = ZERO
    # False in replay and on a gate-only account, where Sibyl never learns what became of it.
    is_tracked: bool = True
    exchange: str = ""
    kind: str = "cash"
    variety: str = ""
    client_order_id: str = ""

    @property
    def order_type(self) -> str:
        return order_type_of(self.price, self.trigger_price)

    @property
    def is_buy(self) -> bool:
        return self.side == "buy"


@dataclass(frozen=True, slots=True)
class Prices:
    """What the venue, or a gate-only caller, says of the market and the account."""

    bid: Decimal | None
    ask: Decimal | None
    quoted_at: datetime
    # The venue's price for the market's quote asset, and the asset that this price is in.
    cross: tuple[Decimal, str] | None = None
    # The rate into the profile's currency, where it needs no looking up.
    rate: Decimal | None = None
    lower_circuit: Decimal | None = None
    upper_circuit: Decimal | None = None
    freeze_quantity: Decimal | None = None
    # A broker's margin, in the profile's currency; or the free balance that the order would spend.
    margin: Decimal | None = None
    free_balance: Decimal | None = None
    # For a market order: the price and quantity that it would take at each level, best first.
    levels: tuple[tuple[Decimal, Decimal], ...] = ()

    def taken_by(self, side: str) -> Decimal | None:
        price = self.ask if side == "buy" else self.bid
        return price if price is not None and price > ZERO else None


@dataclass(frozen=True, slots=True)
class Rules:
    """The parts of a profile that are the same for every trader."""

    currency: str
    band_through_percent: Decimal
    band_away_percent: Decimal
    # What one unit of an asset is worth in the currency, as set by an officer.
    rates: Mapping[str, Decimal] = field(default_factory=dict)
    option_band_percent: Decimal | None = None
    duplicates_ignore_price: bool = False
    zone: tzinfo = UTC
    day_starts_at: time = time(0)
    # Each runs from its first time up to, but not including, its second.
    quiet_hours: tuple[time, time] | None = None
    session: tuple[time, time] | None = None
    closed_on_weekends: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rates", MappingProxyType(dict(self.rates)))


@dataclass(frozen=True, slots=True)
class Scope:
    """Which orders something covers. None covers all."""

    traders: frozenset[str] | None = None
    connection_id: str | None = None
    # A market, or an asset.
    symbol: str | None = None
    is_asset: bool = field(default=False, compare=False)

    def covers(self, trader: str, connection_id: str | None, symbol: str | None) -> bool:
        return (
            (self.traders is None or trader in self.traders)
            and self.connection_id in (None, connection_id)
            and (self.symbol is None or names_market(self.symbol, symbol or "", self.is_asset))
        )


@dataclass(frozen=True, slots=True)
class Freeze:
    scope: Scope
    is_reduce_only: bool
    description: str
    reason: str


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
class Exposure:
    """Part of what one trader has at stake in one asset."""

    trader: str
    connection_id: str
    asset: str
    held: Decimal = ZERO
    # The value of what working orders may yet buy.
    buying: Decimal = ZERO
    # Negative for a profit, and None if it is not known.
    loss_today: Decimal | None = ZERO
    # The stored price of one unit of what is held, if there is one.
    price: Decimal | None = None


@dataclass(frozen=True, slots=True)
class Baseline:
    """The number, sum and sum of squares of the values of some admitted orders."""

    orders: int = 0
    total: Decimal = ZERO
    squares: Decimal = ZERO


@dataclass(frozen=True, slots=True)
class OrderHistory:
    """What earlier orders say about this one."""

    # When the same order, and the same client order id, were last admitted.
    duplicate_at: datetime | None = None
    client_id_at: datetime | None = None
    baseline: Baseline = Baseline()
    has_unknown: bool = False
    # The same order is waiting for approval.
    has_waiting_duplicate: bool = False
    # For a sale for cash: the trader's position on the account, and what their other unfinished
    # orders may yet take from it.
    position: Decimal = ZERO
    being_sold: Decimal = ZERO
    # The firm's best price on the other side of this market at the venue, and that order in
    # words if the trader may see it.
    resting_price: Decimal | None = None
    resting_order: str = ""


@dataclass(frozen=True, slots=True)
class Usage:
    orders_today: int = 0
    value_today: Decimal = ZERO
    orders_last_minute: int = 0
    orders_this_second: int = 0
    open_orders: int = 0
    token_exits_today: Decimal = ZERO
    # As in an Exposure. The first two are of the order's own asset.
    held: Decimal = ZERO
    buying: Decimal = ZERO
    loss_today: Decimal | None = ZERO
    # Where there is no order to name an asset: the value of the largest position, if it is known.
    largest_position: Decimal | None = ZERO

    @exact
    def position_at(self, price: Decimal) -> Decimal:
        return self.held * price + self.buying

    @property
    def loss(self) -> Decimal | None:
        """What counts against a loss limit: a profit is no loss."""
        return None if self.loss_today is None else max(self.loss_today, ZERO)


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
    history: OrderHistory
    # In the profile's currency, if they are known: the quote asset, one unit, and the order.
    rate: Decimal | None
    unit_value: Decimal | None
    value: Decimal | None
    # The most that it could sell and be an exit.
    exit_quantity: Decimal = ZERO

    @property
    def is_exit(self) -> bool:
        return self.order.quantity <= self.exit_quantity

    @property
    def token_exit_charge(self) -> Decimal:
        """What it takes from `max_daily_exit_value`."""
        if self.value is None or self.order.by_person or not self.is_exit:
            return ZERO
        return max(_less(self.value, self.order.exit_credit), ZERO)

    @property
    def market_price(self) -> Decimal | None:
        """The side of the book that the order would take. For a stop, its trigger."""
        return market_price_of(self.order, self.prices)

    @property
    def charge(self) -> Decimal | None:
        """What it takes from the day's value. A replacement takes only the increase."""
        if self.value is None:
            return None
        replaced = self.order.replaced_value
        increase = _less(self.value, replaced) if replaced else self.value
        return increase if increase >= ZERO else ZERO

    @property
    def approval_threshold(self) -> Decimal | None:
        """The limit over which this order still needs a second person, if it does."""
        if self.value is None or self.order.approved:
            return None
        lowest = self.value
        for budget in self.budgets:
            if (limit := budget.limits.approval_above) is not None and limit < lowest:
                lowest = limit
        return lowest if lowest < self.value else None

    def is_on(self, switch: str) -> bool:
        """Whether the trader's own limits or any cap turn this on."""
        return any(getattr(budget.limits, switch) for budget in self.budgets)


@exact
def _less(amount: Decimal, part: Decimal) -> Decimal:
    return amount - part


def market_price_of(order: Order, prices: Prices) -> Decimal | None:
    market = prices.taken_by(order.side)
    if market is None or order.trigger_price is None:
        return market
    # A trigger that the market has passed fires at once, at the market's price.
    return max(order.trigger_price, market) if order.is_buy else min(order.trigger_price, market)
