"""What Sibyl needs of a venue."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, ClassVar, Protocol

from orders.venues.streams.dialect import Dialect
from orders.venues.types import (
    Candle,
    Execution,
    FeeRates,
    Market,
    Movement,
    Page,
    Quote,
    Report,
    Span,
    VenueOrder,
)
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import Funds

# What a limit order may be instead of good until canceled.
LIMIT_OPTIONS = ("post_only", "IOC", "FOK")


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
