"""Everything that a check can know. Facts are immutable, so no plugin can change one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, tzinfo
from decimal import Decimal

from riskguard.engine.limit_table import Limits
from sibyl.core.amounts import FINEST_STEP, ZERO, divide_up, exact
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
    # Someone typed its confirmation phrase.
    confirmed: bool = field(kw_only=True)
    # A signed-in person confirmed it in the browser. Otherwise it came with a token.
    by_person: bool = False
    # An officer other than its trader approved it.
    approved: bool = False
    # The ask (for a buy) or the bid (for a sell) when the order was reviewed.
    reviewed_price: Decimal | None = None
    quantity_step: Decimal = FINEST_STEP
    price_step: Decimal = FINEST_STEP
    trigger_price: Decimal | None = None
    time_in_force: str = "GTC"
    post_only: bool = False
    # For a cancel-replace: the value at which the old order's unfilled part was admitted.
    replaced_value: Decimal | None = None
    # The part of `replaced_value` that is not charged to `max_daily_exit_value` again.
    exit_credit: Decimal = ZERO
    # False in replay and on a gate-only account, where Sibyl never learns the order's outcome.
    is_tracked: bool = True
    exchange: str = ""
    kind: str = "cash"
    variety: str = ""
    client_order_id: str = ""
    # For a plan that is sent in parts: the quantity of its largest child.
    largest_child: Decimal | None = None
    # For a plan that may sell above this order's price: the price that it is valued at.
    valued_at: Decimal | None = None
    # For a plan's child: its role. The plan's admission has reserved its value.
    role: str = ""
    # It is a bracket's reviewed stop, or the sale that carries that out. No freeze stops it.
    is_reviewed_stop: bool = False
    # As an exit it is outside `max_daily_exit_value`, or its plan was charged to that already.
    skips_exit_allowance: bool = False

    @property
    def order_type(self) -> str:
        return order_type_of(self.price, self.trigger_price)

    @property
    def is_buy(self) -> bool:
        return self.side == "buy"


@dataclass(frozen=True, slots=True)
class Prices:
    """Market and account data, from the venue or from a gate-only caller."""

    bid: Decimal | None
    ask: Decimal | None
    quoted_at: datetime
    # The venue's price for the market's quote asset, and the asset that this price is in.
    cross: tuple[Decimal, str] | None = None
    # The quote asset's rate into the profile's currency, if it is already known.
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
    # Each is (start, end). The start is included and the end is not.
    quiet_hours: tuple[time, time] | None = None
    session: tuple[time, time] | None = None
    closed_on_weekends: bool = False
    # The stablecoins that are off their peg, and their prices in dollars.
    off_peg: Mapping[str, Decimal] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Scope:
    """The orders that a limit or a freeze covers. A field that is None matches all."""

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
class Exposure:
    """Part of one owner's exposure to one asset."""

    # Empty for the house, which only caps that name no trader or group cover.
    trader: str
    connection_id: str
    asset: str
    # What counts against a position limit. Of cash, that is only what was bought with other cash.
    held: Decimal = ZERO
    # The value of what working orders may still buy.
    buying: Decimal = ZERO
    # Negative for a profit, and None if it is not known.
    loss_today: Decimal | None = ZERO
    # The stored price of one unit of what is held, if there is one.
    price: Decimal | None = None
    # What all of the holding is worth, or None if that is not known.
    value: Decimal | None = ZERO


@dataclass(frozen=True, slots=True)
class Baseline:
    """The number, sum and sum of squares of the values of some admitted orders."""

    orders: int = 0
    total: Decimal = ZERO
    squares: Decimal = ZERO


@dataclass(frozen=True, slots=True)
class OrderHistory:
    """What the checks need to know about earlier orders."""

    # When the same order, and the same client order id, were last admitted.
    duplicate_at: datetime | None
    client_id_at: datetime | None
    baseline: Baseline
    has_unknown: bool
    # The same order is waiting for approval.
    has_waiting_duplicate: bool
    # For an order that may be an exit: the trader's position on the account, and how much of it
    # their other working orders may still sell. Both are in units of the order's quantity.
    position: Decimal
    being_sold: Decimal
    # The price of the firm's best resting order on the other side of this market at the venue, and
    # a description of that order if the trader may see it.
    resting_price: Decimal | None
    resting_order: str


NO_HISTORY = OrderHistory(
    duplicate_at=None,
    client_id_at=None,
    baseline=Baseline(),
    has_unknown=False,
    has_waiting_duplicate=False,
    position=ZERO,
    being_sold=ZERO,
    resting_price=None,
    resting_order="",
)


@dataclass(frozen=True, slots=True)
class Usage:
    orders_today: int = 0
    value_today: Decimal = ZERO
    orders_last_minute: int = 0
    orders_this_second: int = 0
    open_orders: int = 0
    token_exits_today: Decimal = ZERO
    # As in `Exposure`. `held` and `buying` are for the asset that the order acquires.
    held: Decimal = ZERO
    buying: Decimal = ZERO
    loss_today: Decimal | None = ZERO
    # Used when no order names an asset: the value of the largest position, or None if unknown.
    largest_position: Decimal | None = ZERO
    # What the scope holds of that asset, and all that anyone holds on its accounts, by value.
    asset_value: Decimal | None = ZERO
    total_value: Decimal | None = ZERO
    # Used when no order names an asset: the largest `share_with`, of any asset but cash.
    largest_share: Decimal | None = ZERO

    @exact
    def share_with(self, more: Decimal = ZERO) -> Decimal | None:
        """The asset's share of the total, with working buys and `more`, in percent rounded up."""
        if self.asset_value is None or self.total_value is None:
            return None
        value = self.asset_value + self.buying + more
        return value and divide_up(100 * value, max(self.total_value, value), Decimal("0.01"))

    @exact
    def position_at(self, price: Decimal) -> Decimal:
        return self.held * price + self.buying

    @property
    def loss(self) -> Decimal | None:
        """The amount that counts against a loss limit. A profit counts as 0."""
        return None if self.loss_today is None else max(self.loss_today, ZERO)


@dataclass(frozen=True, slots=True)
class Budget:
    """A set of limits and their usage: either a trader's own, or an extra cap."""

    # The subject in a message such as "… is 5,000 USD": "your limit" or "the firm's cap".
    name: str
    limits: Limits
    usage: Usage


@dataclass(frozen=True, slots=True)
class Case:
    """One order, with everything that the checks need to evaluate it."""

    order: Order
    now: datetime
    prices: Prices
    rules: Rules
    # The trader's own budget comes first, then the caps.
    budgets: Sequence[Budget]
    freezes: Sequence[Freeze]
    past: OrderHistory
    # The values of the quote asset, one unit and the order, in the profile's currency, if known.
    rate: Decimal | None
    unit_value: Decimal | None
    value: Decimal | None
    # The largest quantity that would qualify as an exit.
    exit_quantity: Decimal = ZERO

    @property
    def is_exit(self) -> bool:
        return self.order.quantity <= self.exit_quantity

    @property
    def token_exit_charge(self) -> Decimal:
        """The amount that the order uses of `max_daily_exit_value`."""
        order = self.order
        if order.by_person or order.skips_exit_allowance or order.role:
            return ZERO
        if self.value is None or not self.is_exit:
            return ZERO
        return max(_less(self.value, self.order.exit_credit), ZERO)

    @property
    @exact
    def largest_value(self) -> Decimal | None:
        """The value that limits on one order apply to. For a plan, it is its largest child's."""
        largest = self.order.largest_child
        return largest * self.unit_value if largest and self.unit_value else self.value

    @property
    def market_price(self) -> Decimal | None:
        """The ask for a buy, or the bid for a sell. For a stop not yet reached, its trigger."""
        return market_price_of(self.order, self.prices)

    @property
    def charge(self) -> Decimal | None:
        """The amount that the order uses of `max_daily_value`: for a replacement, the increase."""
        if self.value is None:
            return None
        replaced = self.order.replaced_value
        increase = _less(self.value, replaced) if replaced else self.value
        return increase if increase >= ZERO else ZERO

    @property
    def approval_threshold(self) -> Decimal | None:
        """The lowest `approval_above` that the order exceeds, or None if it needs no approval."""
        if self.value is None or self.order.approved or self.order.role:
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
