"""A venue that answers from memory, so that only Sibyl's own work is timed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from benchmarks.inside import LOSES_ITS_REPLY, NOT_FOUND
from orders.models.statuses import Status
from orders.venues.base import Supports, Venue
from orders.venues.errors import VenueError
from orders.venues.types import (
    INTERVALS,
    Candle,
    Execution,
    Market,
    PriceLevel,
    Quote,
    Report,
    VenueOrder,
)
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import ZERO, Funds

BID, ASK, PLENTY = Decimal(49_990), Decimal(50_000), Decimal(10**8)
SYMBOLS = ["BTC/USDT", *(f"C{n}/USDT" for n in range(1, int(os.environ.get("BENCH_MARKETS", 1))))]
MARKETS = {symbol: Market(symbol, Decimal("0.01"), Decimal("0.00001")) for symbol in SYMBOLS}


class Instant(Venue):
    """It takes limit buys. One at the ask fills, and any below it rests."""

    name = "Instant"
    mode = Mode.LIVE
    supports = Supports(discovery="", history=True)
    buy_margin = ZERO
    check_interval, request_gap = timedelta(hours=1), timedelta(seconds=1)

    def __init__(self, account: Account, trader: User | None) -> None:
        pass

    def markets(self) -> Mapping[str, Market]:
        return MARKETS

    def quote(self, symbol: str) -> Quote:
        return Quote(symbol, BID, ASK, timezone.now())

    def order_book(self, symbol: str) -> Quote:
        bids = [PriceLevel(BID - depth, PLENTY) for depth in range(100)]
        asks = [PriceLevel(ASK + depth, PLENTY) for depth in range(100)]
        return replace(self.quote(symbol), bids=bids, asks=asks)

    def candles(
        self, symbol: str, interval: str, since: datetime | None, most: int
    ) -> list[Candle]:
        starts = (timezone.now() - back * INTERVALS[interval] for back in range(most, 0, -1))
        return [Candle(start, BID, ASK, BID, ASK, PLENTY) for start in starts]

    def funds(self) -> Mapping[str, Funds]:
        return dict.fromkeys(("USDT", "BTC"), Funds(PLENTY, ZERO, PLENTY))

    def place(self, order: VenueOrder, send_by: datetime) -> Report:
        return self.read(order)

    def read(self, order: VenueOrder) -> Report:
        venue_id = order.venue_id or order.client_id
        report = Report(venue_id, order.client_id, status=Status.OPEN, filled=ZERO, cost=ZERO)
        if order.cancel_acknowledged:
            return replace(report, status=Status.CANCELED)
        if order.limit_price < ASK:
            return report
        terms = (order.symbol, order.side, order.quantity, ASK, ZERO, "USDT", timezone.now())
        filled = {"filled": order.quantity, "cost": order.quantity * ASK}
        executions = [Execution(venue_id, venue_id, *terms)]
        return replace(report, status=Status.FILLED, executions=executions, **filled)

    def order_fills(self, order: VenueOrder) -> Sequence[Execution]:
        return self.read(order).executions

    def open_orders(self, symbol: str | None) -> Sequence[Report] | None:
        return None


class Troubled(Instant):
    """It has discovery. It loses the reply to every order of one size, and to every cancel."""

    name = "Troubled"
    supports = Supports(discovery="open", history=True)

    def place(self, order: VenueOrder, send_by: datetime) -> Report:
        if order.quantity == Decimal(LOSES_ITS_REPLY):
            raise VenueError("venue_unreachable", "Troubled did not answer.")
        return self.read(order)

    def cancel(self, order: VenueOrder, send_by: datetime) -> None:
        raise VenueError("venue_unreachable", "Troubled did not answer.")

    def read(self, order: VenueOrder) -> Report | None:
        if order.venue_id == NOT_FOUND:
            return None
        # An officer can attach only an order whose terms are stated.
        terms = {name: getattr(order, name) for name in ("symbol", "side", "quantity")}
        return replace(super().read(order), limit_price=order.limit_price, **terms)

    def search(self, order: VenueOrder) -> Sequence[Report]:
        return []

    def open_orders(self, symbol: str | None) -> Sequence[Report]:
        return []
