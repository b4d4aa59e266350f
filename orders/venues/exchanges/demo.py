from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from orders.models.statuses import Status
from orders.venues.base import LIMIT_OPTIONS, Supports, Venue
from orders.venues.causes import Cause
from orders.venues.errors import NotSent, VenueRejected
from orders.venues.types import (
    INTERVALS,
    Candle,
    Execution,
    FeeRates,
    Market,
    PriceLevel,
    Quote,
    Report,
    VenueOrder,
)
from paper import trading
from paper.listings import FEE_RATE, LISTINGS
from paper.models import PaperOrder
from paper.prices import midpoints_by_interval, nominal_book, price_of
from paper.wallets import funds_of
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import ZERO, Funds, exact
from sibyl.core.order_types import ORDER_TYPES
from sibyl.core.symbols import quote_of

UNLIMITED = Decimal("Infinity")
# Nobody trades Demo's markets, but many strategies skip a candle with no volume.
NOMINAL_VOLUME = Decimal(1000)
MARKETS = {
    symbol: Market(
        symbol,
        price_step=listing.price_step,
        quantity_step=listing.quantity_step,
        min_quantity=listing.quantity_step,
        min_cost=listing.min_cost,
    )
    for symbol, listing in LISTINGS.items()
}


class Demo(Venue):
    """One trader's paper wallet, behind the same protocol as an exchange."""

    name = "Demo"
    mode = Mode.PAPER
    supports = Supports(
        order_types=ORDER_TYPES,
        limit_options=LIMIT_OPTIONS,
        bulk_reads=False,
        discovery="",
        history=False,
        note="Paper money.",
    )
    buy_margin = FEE_RATE
    check_interval = timedelta(seconds=2)
    request_gap = timedelta(0)

    def __init__(self, account: Account, trader: User | None) -> None:
        self.account, self._trader = account, trader

    @property
    def trader(self) -> User:
        assert self._trader, "On Demo, each trader has a wallet of their own."
        return self._trader

    def prepare(self) -> None:
        pass

    def markets(self) -> Mapping[str, Market]:
        return MARKETS

    def quote(self, symbol: str) -> Quote:
        price = price_of(symbol)
        return Quote(symbol, price.bid, price.ask, timezone.now())

    def order_book(self, symbol: str) -> Quote:
        """Demo has no depth: any quantity fills at the best price."""
        price = price_of(symbol)
        bids, asks = (PriceLevel(price.bid, UNLIMITED),), (PriceLevel(price.ask, UNLIMITED),)
        return Quote(symbol, price.bid, price.ask, timezone.now(), bids=bids, asks=asks)

    def book_to_show(self, symbol: str) -> Quote:
        price = price_of(symbol)
        bids, asks = ([PriceLevel(*level) for level in side] for side in nominal_book(price))
        return Quote(symbol, price.bid, price.ask, timezone.now(), bids=bids, asks=asks)

    def fee_rates(self, symbol: str) -> FeeRates:
        return FeeRates(FEE_RATE, FEE_RATE)

    def candles(
        self, symbol: str, interval: str, since: datetime | None, most: int
    ) -> Sequence[Candle]:
        found = midpoints_by_interval(symbol, INTERVALS[interval], since, most)
        return [
            Candle(start, seen[0], max(seen), min(seen), seen[-1], NOMINAL_VOLUME)
            for start, seen in found
        ]

    def funds(self) -> Mapping[str, Funds]:
        return funds_of(self.trader)

    def place(self, order: VenueOrder, send_by: datetime) -> Report:
        NotSent.unless_before(send_by)
        terms = ("client_id", "symbol", "side", "quantity", "limit_price", "trigger_price")
        paper = PaperOrder(trader=self.trader, **{term: getattr(order, term) for term in terms})
        is_immediate = order.time_in_force != "GTC"
        try:
            return _report(
                trading.place(paper, post_only=order.post_only, is_immediate=is_immediate)
            )
        except trading.InsufficientFunds:
            cause = Cause.INSUFFICIENT_FUNDS
        except trading.WouldTake:
            cause = Cause.WOULD_TAKE
        raise VenueRejected(cause.code, f"Demo refused it: {cause.value}.")

    def cancel(self, order: VenueOrder, send_by: datetime) -> Decimal | None:
        NotSent.unless_before(send_by)
        trading.cancel(order.client_id)
        report = self.read(order)
        return report.filled if report else None

    def catch_up(self, order: VenueOrder) -> None:
        if self.account.is_active:
            trading.match(order.client_id)

    def read(self, order: VenueOrder) -> Report | None:
        found = trading.find(order.client_id)
        return _report(found) if found else None

    def search(self, order: VenueOrder) -> Sequence[Report]:
        report = self.read(order)
        return [report] if report else []

    def open_orders(self, symbol: str | None) -> None:
        return None

    def order_fills(self, order: VenueOrder) -> Sequence[Execution]:
        report = self.read(order)
        return report.executions if report else []


@exact
def _report(order: PaperOrder) -> Report:
    venue_id, executions = f"demo-{order.pk}", []
    if order.fill_price is not None:
        fee = (order.fee, quote_of(order.symbol))
        terms = (order.symbol, order.side, order.quantity, order.fill_price)
        executions = [Execution(venue_id, venue_id, *terms, *fee, order.filled_at)]
    return Report(
        venue_id=venue_id,
        client_id=order.client_id,
        symbol=order.symbol,
        side=order.side,
        quantity=order.quantity,
        limit_price=order.limit_price,
        trigger_price=order.trigger_price,
        status=Status(order.state),
        filled=order.quantity if executions else ZERO,
        cost=order.quantity * (order.fill_price or ZERO),
        executions=executions,
        is_triggered=order.triggered_at is not None if order.trigger_price else None,
    )
