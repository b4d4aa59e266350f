"""What Sibyl needs of a venue."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from django.utils import timezone

from orders.models.statuses import Status
from orders.venues.streams.dialect import Dialect
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import Funds, exact
from sibyl.core.errors import Problem
from sibyl.core.order_types import ORDER_TYPES, order_type_of
from sibyl.core.symbols import base_of, quote_of

T = TypeVar("T")

# What a limit order may be instead of good until canceled.
LIMIT_OPTIONS = ("post_only", "IOC", "FOK")
# The lengths of candles, by the names that ccxt and Binance share.
INTERVALS = {
    **{f"{count}m": timedelta(minutes=count) for count in (1, 3, 5, 15, 30)},
    **{f"{count}h": timedelta(hours=count) for count in (1, 2, 4, 6, 8, 12)},
    "1d": timedelta(days=1),
}


class VenueError(Problem):
    """A call failed, and it is unknown whether the venue acted on it."""

    status = 502


class RateLimited(VenueError):
    """The venue rate-limited the request, and may have said how long to wait."""

    retry_after: timedelta | None = None


class VenueRejected(VenueError):
    """The venue's own reply proves that it refused the request."""


class RateLimitRejected(RateLimited, VenueRejected):
    """The venue's own reply proves that it refused an order or a cancel for its rate limit."""


class NotSent(VenueError):
    """The request never left this process."""

    @classmethod
    def unless_before(cls, deadline: datetime) -> None:
        """Raise if the deadline has passed, so that a stalled process cannot trade late."""
        if timezone.now() > deadline:
            raise cls("too_late", "It was not sent, as it could not leave within 10 s.")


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


@dataclass(frozen=True)
class Supports:
    """What Sibyl can do at a venue. Pages and the docs' table are made from this."""

    order_types: tuple[str, ...] = ("market", "limit")
    # How an order is found by its client id; empty if it cannot be.
    recovery: str = "by client id"
    bulk_reads: bool = True
    # "open and finished", "open", or empty.
    discovery: str = "open and finished"
    history: bool = True
    note: str = ""
    limit_options: tuple[str, ...] = ()
    # A few words on what `Venue.movements` lists; empty if nothing.
    movements: str = ""


class Venue(Protocol):
    """One account at a venue. Every method may raise VenueError, and none retries."""

    name: str
    mode: ClassVar[Mode]
    supports: Supports = Supports()
    needs_passphrase: bool = False
    # Whether `key_faults` can tell that a key may withdraw.
    shows_withdrawal_rights: bool = True
    # Whether past orders and fills can only be listed one market at a time.
    lists_by_market: bool = False
    # The terms of a Report that the venue leaves out when it is asked for one order.
    unreported: frozenset[str] = frozenset()
    # The share of a buy's cost that must be free on top of it.
    buy_margin: ClassVar[Decimal]
    # The wait after a good observation of an order, and between the tracker's requests.
    check_interval: ClassVar[timedelta]
    request_gap: ClassVar[timedelta]
    # When this many orders have changed at once, lists cost less than reading each.
    reads_worth_a_list: ClassVar[int] = 8
    # How many orders its rate limits let a close cancel and read twice, in the time that it has.
    most_cancels_for_a_close: ClassVar[int] = 10
    # How many orders `cancel_batch` takes. It is never called while this is 1.
    cancel_batch_size: ClassVar[int] = 1
    # Whether its calls wait on a network, so that several are worth making at once.
    reads_in_parallel: ClassVar[bool] = False
    # None if it has no streams.
    stream_dialect: ClassVar[Dialect | None] = None

    def __init__(self, account: Account, trader: User | None) -> None: ...

    def prepare(self) -> None:
        """Do the setup that `place` or `cancel` needs, ahead of the call."""

    def markets(self) -> Mapping[str, Market]:
        """The active spot markets."""

    def quote(self, symbol: str) -> Quote: ...

    def streamed_quote(self, symbol: str) -> Quote | None:
        """A fresh quote that costs no request, with no last price. Asking keeps it streamed."""
        return None

    def current_quote(self, symbol: str) -> Quote:
        return self.streamed_quote(symbol) or self.quote(symbol)

    def order_book(self, symbol: str) -> Quote:
        """A quote with the best levels of each side and no last price, from one request."""

    def book_to_show(self, symbol: str) -> Quote:
        return self.order_book(symbol)

    def fee_rates(self, symbol: str) -> FeeRates | None:
        """This account's own rates in the market. None if the venue does not state them."""
        return None

    def candles(
        self, symbol: str, interval: str, since: datetime | None, most: int
    ) -> Sequence[Candle] | None:
        """The first candles since a time, or the latest, oldest first. One request may give fewer.

        None if the venue has none of this interval.
        """
        return None

    def has_band(self, symbol: str) -> bool:
        """Whether the venue publishes a band for the market's limit prices."""
        return False

    def band_price(self, symbol: str) -> Decimal | None:
        """The price that the market's band is set around, if it has one and that can be read."""
        return None

    def price_band(self, quote: Quote, side: str) -> tuple[Decimal | None, Decimal | None]:
        """The lowest and highest limit price that the venue takes now, if it publishes them.

        It makes no request: give it a quote that has its `band_price`.
        """
        return None, None

    def funds(self) -> Mapping[str, Funds]:
        """The balances by asset. A missing asset has a zero balance."""

    def movements(self, since: datetime, held: Collection[str] = ()) -> Sequence[Movement]:
        """What has changed the balances since a time at most 7 days ago, oldest first.

        A deposit is listed once it is credited, and a withdrawal from when it is debited until it
        fails or is canceled. A key without the permission raises VenueRejected("no_permission").
        It waits for spare rate limit, which can take minutes, so call it from the worker.

        `held` names the assets that the account was last known to hold. A venue that is read one
        wallet at a time reads theirs even if they are now empty.
        """
        return []

    def place(self, order: VenueOrder, send_by: datetime) -> Report: ...

    def cancel(self, order: VenueOrder, send_by: datetime) -> Decimal | None:
        """Returns the filled quantity, if the venue's reply states it. More may yet fill."""

    def cancel_batch(self, orders: Sequence[VenueOrder], send_by: datetime) -> Collection[str]:
        """Cancel several orders in one request. Returns the venue ids that it acknowledged."""
        raise NotImplementedError

    def wait_before_cancel(self, order: VenueOrder) -> timedelta:
        """How long a limit on the order's market would hold up its cancel. It makes no request."""
        return timedelta(0)

    def catch_up(self, order: VenueOrder) -> None:
        """Let a simulated venue match the order. This does nothing at a real venue."""
        return

    def read(self, order: VenueOrder) -> Report | None:
        """The order with this venue id, or None if the venue does not find it."""

    def search(self, order: VenueOrder) -> Sequence[Report]:
        """The orders, open or finished, that may have this client id."""

    def open_orders(self, symbol: str | None) -> Sequence[Report] | None:
        """The open orders, or None if the venue cannot list them."""

    def order_fills(self, order: VenueOrder) -> Sequence[Execution]: ...

    def orders_page(self, span: Span, cursor: Any) -> Page[Report]:
        """Past orders. The first page has the cursor None."""
        return Page([])

    def fills_page(self, span: Span, cursor: Any) -> Page[Execution]:
        return Page([])

    def key_faults(self) -> Sequence[str]:
        """Permissions that the key lacks, or has but should not, according to the venue.

        Read-only.
        """
        return []

    def clock_skew(self) -> timedelta | None:
        """How far the venue's clock was ahead of this one at its last reply, to about a second."""
        return None
