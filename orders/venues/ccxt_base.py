"""What all venues reached through ccxt share. A venue's own module states its differences.

The methods with an underscore take a ccxt client and return ccxt's structures. A page is a list
and the cursor of the next page, or None after the last. Cursors are stored as JSON.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from django.conf import settings
from django.utils import timezone

from orders.venues import pacing, parsing, streamed_quotes
from orders.venues.base import Venue
from orders.venues.causes import Cause
from orders.venues.ccxt_calls import CcxtCalls, Write
from orders.venues.clients import new_stream_client
from orders.venues.errors import NotSent, VenueError, VenueRejected
from orders.venues.pacing import NO_TIME, Caller, Limit, calling_as
from orders.venues.replies import Reply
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
    T,
    VenueOrder,
)
from sibyl.access.models import Mode
from sibyl.core.amounts import Funds, parse_amount, plain

if TYPE_CHECKING:
    from orders.venues.streams.socket import Socket

Raw = dict[str, Any]
RawPage = tuple[list[Raw], Any]
# The rows of bids and of asks, as the venue sent them.
RawBook = tuple[Any, Any]

MAX_PAGES = 25
# The levels that are read on each side of an order book.
BOOK_DEPTH = 100


class CcxtVenue(CcxtCalls, Venue):
    # The venue's own names for an order's filled quantity and cost.
    filled_field: ClassVar[str]
    cost_field: ClassVar[str]
    # Whether the fills in an order's report have the same ids as in the account's history.
    reports_carry_fills = False
    # Its name for the filled quantity in the reply to a cancel, if that has one.
    cancel_filled_field: ClassVar[str | None] = None
    # Where the list is in its reply to a request for candles.
    candles_path: ClassVar[tuple[str, ...]] = ()
    # Where a row of its order book has the price and the quantity.
    level_fields: ClassVar[tuple[int | str, int | str]] = (0, 1)
    # Whether a key that may not list movements gets the same reply as a wrong key.
    hides_missing_permission = False

    mode = Mode.LIVE
    buy_margin = Decimal("0.01")
    check_interval = timedelta(seconds=20)
    request_gap = timedelta(seconds=1)
    reads_in_parallel = True

    def prepare(self) -> None:
        _ = self._client

    def markets(self) -> Mapping[str, Market]:
        return self._catalog.markets

    def quote(self, symbol: str) -> Quote:
        with self._calling(symbol) as client:
            # Use the request's time, so that a slow response counts as a stale quote.
            asked_at = timezone.now()
            ticker = self._ticker(client, symbol)
            bid, ask, last = (parsing.above_zero(ticker[name]) for name in ("bid", "ask", "last"))
            if ticker["symbol"] != symbol or not (bid or ask or last):
                raise ValueError("Not this market's ticker.")
            return Quote(symbol, bid, ask, asked_at, last)

    def streamed_quote(self, symbol: str) -> Quote | None:
        if settings.SIBYL_STREAMS and self.stream_dialect and self.stream_dialect.has_quotes:
            return streamed_quotes.ask_for(self.account.venue, symbol)
        return None

    def listen(self, symbols: Sequence[str], *, is_private: bool) -> "Socket":
        """Open the account's stream or, without keys, a stream of these markets' quotes."""
        from orders.venues.streams.socket import Socket

        dialect = self.stream_dialect
        assert dialect
        client = self._client if is_private else self._borrow_client(None)
        # Connecting during a ban could prolong it.
        pacing.take_turn(Limit(self._address_key, NO_TIME, self.burst), self.name)
        with self._calling(client=client):
            token_reply = dialect.fetch_token(client, is_private)
        streaming = new_stream_client(client, self.options, self.sandbox, self.origin, dialect)
        socket = Socket(dialect, streaming, token_reply)
        if is_private:
            socket.use_keys_of(client)
        if is_private and dialect.spends_a_nonce:
            with self._next_nonce(client, None) as nonce:
                socket.open(symbols, is_private, nonce)
        else:
            socket.open(symbols, is_private)
        return socket

    def order_book(self, symbol: str) -> Quote:
        with self._calling(symbol) as client:
            asked_at = timezone.now()
            bid_rows, ask_rows = self._book(client, client.market(symbol))
            bids = parsing.parse_levels(bid_rows, self.level_fields, BOOK_DEPTH, highest_first=True)
            asks = parsing.parse_levels(
                ask_rows, self.level_fields, BOOK_DEPTH, highest_first=False
            )
            bid, ask = (side[0].price if side else None for side in (bids, asks))
            return Quote(symbol, bid, ask, asked_at, bids=bids, asks=asks)

    def fee_rates(self, symbol: str) -> FeeRates | None:
        with self._calling(symbol) as client:
            stated = self._fee_rates(client, symbol)
            return parsing.parse_fee_rates(stated["maker"], stated["taker"]) if stated else None

    def candles(
        self, symbol: str, interval: str, since: datetime | None, most: int
    ) -> Sequence[Candle] | None:
        with self._calling(symbol) as client:
            if not _has_candles(client, interval):
                return None
            rows = client.fetch_ohlcv(symbol, interval, since and parsing.milliseconds(since), most)
            return sorted(map(parsing.parse_candle, self._checked_candles(client, symbol, rows)))

    def funds(self) -> Mapping[str, Funds]:
        with self._calling() as client:
            return parsing.parse_funds(self._balance(client))

    def movements(self, since: datetime, held: Collection[str] = ()) -> Sequence[Movement]:
        if not self.supports.movements:
            return []
        with calling_as(Caller(is_background=True)):
            # Some venues date a movement to the second only. Pages and time windows can overlap.
            start = since.replace(microsecond=0)
            everything = self._listed_movements(start, held)
            found = {each.id: each for each in everything if each.at >= start}
            movements = sorted(found.values(), key=lambda each: (each.at, each.id))
            if any(each.kind in ("deposit", "withdrawal") for each in movements):
                # Not every key or sub-account may read these, and the amounts do without them.
                with suppress(VenueError), self._calling() as client:
                    return self._with_transaction_ids(client, movements)
            return movements

    def place(self, order: VenueOrder, send_by: datetime) -> Report:
        with self._calling(order.symbol, Write([order], send_by, is_cancel=False)) as client:
            quantity = plain(order.quantity)
            _refuse_if_rounded(quantity, client.amount_to_precision(order.symbol, quantity))
            for price in map(plain, filter(None, (order.limit_price, order.trigger_price))):
                _refuse_if_rounded(price, client.price_to_precision(order.symbol, price))
            return self._report(self._create(client, order))

    def cancel(self, order: VenueOrder, send_by: datetime) -> Decimal | None:
        with self._calling(order.symbol, Write([order], send_by, is_cancel=True)) as client:
            if not self._cancel(client, order):
                raise ValueError("The reply acknowledges no cancel of this order.")
            if self.cancel_filled_field:
                # The cancel is acknowledged even if this figure cannot be parsed.
                with suppress(ValueError, LookupError):
                    filled = parse_amount(client.session.reply().body[self.cancel_filled_field])
                    return filled if filled >= 0 else None
            return None

    def cancel_batch(self, orders: Sequence[VenueOrder], send_by: datetime) -> Collection[str]:
        # An order in a delisted market must not hold up the others.
        if not (known := [order for order in orders if order.symbol in self._client.markets]):
            return ()
        with self._calling(write=Write(known, send_by, is_cancel=True)) as client:
            return set(self._cancel_batch(client, known))

    def read(self, order: VenueOrder) -> Report | None:
        return next(iter(self._look_up(self._read, order)), None)

    def search(self, order: VenueOrder) -> Sequence[Report]:
        return self._look_up(self._search, order)

    def open_orders(self, symbol: str | None) -> Sequence[Report]:
        with self._calling(symbol) as client:
            orders = self._all_pages(partial(self._open_page, client, symbol))
            # An unparsable order counts as missing from the list, and is then read by its id.
            return _parsed(orders, self._report, None).items

    def order_fills(self, order: VenueOrder) -> Sequence[Execution]:
        with self._calling(order.symbol) as client:
            trades = self._all_pages(partial(self._order_fills_page, client, order))
            # Pages and time windows can overlap.
            fills = {(each.order_id, each.id): each for each in map(self._execution, trades)}
            return [each for each in fills.values() if each.order_id == order.venue_id]

    def orders_page(self, span: Span, cursor: Any) -> Page[Report]:
        with self._calling(span.symbol) as client:
            orders, cursor = self._orders_page(client, span, cursor)
            return _parsed(orders, self._report, cursor)

    def fills_page(self, span: Span, cursor: Any) -> Page[Execution]:
        with self._calling(span.symbol) as client:
            trades, cursor = self._fills_page(client, span, cursor)
            return _parsed(trades, self._execution, cursor)

    def clock_skew(self) -> timedelta | None:
        reply: Reply | None = self._client.session.reply()
        return reply.skew if reply else None

    def _ticker(self, client: Any, symbol: str) -> Raw:
        ticker: Raw = client.fetch_ticker(symbol)
        return ticker

    @abstractmethod
    def _book(self, client: Any, market: Raw) -> RawBook:
        """The raw book.

        ccxt's fetch_order_book returns floats, and reads garbage as an empty book.
        """

    def _fee_rates(self, client: Any, symbol: str) -> Raw | None:
        """`maker` and `taker`, as shares."""
        rates: Raw = client.fetch_trading_fee(symbol)
        return rates

    def _checked_candles(self, client: Any, symbol: str, candles: list[Any]) -> list[Any]:
        return listed(client, candles, *self.candles_path)

    @abstractmethod
    def _balance(self, client: Any) -> Raw:
        """The spot balances. It must raise on a reply that ccxt would take for an empty account."""

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        """Earlier movements and repeated ones do no harm."""
        return []

    def _with_transaction_ids(self, client: Any, found: list[Movement]) -> list[Movement]:
        """For a venue that keeps them in another list."""
        return found

    def _listed_movements(self, since: datetime, held: Collection[str]) -> list[Movement]:
        try:
            with self._calling() as client:
                return self._movements(client, since, held)
        except VenueRejected as refusal:
            if not (self.hides_missing_permission and refusal.code == Cause.BAD_KEY.code):
                raise
        # This raises if the key itself is wrong.
        self.funds()
        cause = Cause.NO_PERMISSION
        raise VenueRejected(cause.code, f"{self.name} refused it: {cause.value}.")

    def _create(self, client: Any, order: VenueOrder) -> Raw:
        # With a price, ccxt would turn a market order's quantity into an amount to spend.
        kind, price = ("limit", plain(order.limit_price)) if order.limit_price else ("market", None)
        terms = (order.symbol, kind, order.side, plain(order.quantity), price)
        created: Raw = client.create_order(*terms, self._order_params(order))
        return created

    def _order_params(self, order: VenueOrder) -> Raw:
        """The order's extra parameters.

        ccxt passes on any that it does not know for a venue, and the result is a plain order.
        """
        params: Raw = {"clientOrderId": order.client_id}
        if order.trigger_price:
            # Not "triggerPrice", which says nothing of the direction.
            params["stopLossPrice"] = plain(order.trigger_price)
        if order.post_only:
            params["postOnly"] = True
        elif order.limit_price:
            params["timeInForce"] = order.time_in_force
        return params

    def _cancel(self, client: Any, order: VenueOrder) -> bool:
        """Whether the venue acknowledged it."""
        return bool(client.cancel_order(order.venue_id, order.symbol)["id"] == order.venue_id)

    def _cancel_batch(self, client: Any, orders: Sequence[VenueOrder]) -> list[str]:
        """The venue ids that it acknowledged."""
        raise NotImplementedError

    def _read(self, client: Any, order: VenueOrder) -> list[Raw]:
        return [client.fetch_order(order.venue_id, order.symbol)]

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        return [client.fetch_order(None, order.symbol, {"clientOrderId": order.client_id})]

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        return listed(client, client.fetch_open_orders(symbol)), None

    @abstractmethod
    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage: ...

    @abstractmethod
    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        """Finished orders from the span. Open ones, and others outside the span, do no harm."""

    @abstractmethod
    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage: ...

    def _report(self, order: Raw) -> Report:
        filled, cost = order["info"].get(self.filled_field), order["info"].get(self.cost_field)
        trades = order["trades"] if self.reports_carry_fills else ()
        return parsing.parse_report(order, filled, cost, trades)

    def _execution(self, trade: Raw) -> Execution:
        return parsing.parse_execution(trade)

    def _all_pages(self, read_page: Callable[[Any], RawPage]) -> list[Raw]:
        items, cursor = [], None
        for _ in range(MAX_PAGES):
            page, cursor = read_page(cursor)
            items += page
            if cursor is None:
                return items
        raise VenueError("too_many_pages", f"{self.name} has over {MAX_PAGES} pages of this.")

    def _look_up(
        self, find: Callable[[Any, VenueOrder], list[Raw]], order: VenueOrder
    ) -> list[Report]:
        try:
            with self._calling(order.symbol) as client:
                # An order that ends between two lists shows in both, and the later is the newer.
                reports = map(self._report, find(client, order))
                return list({report.venue_id: report for report in reports}.values())
        except VenueRejected as refusal:
            if refusal.code == Cause.ORDER_NOT_FOUND.code:
                return []
            raise


def _parsed(rows: list[Raw], parse: Callable[[Raw], T], cursor: Any) -> Page[T]:
    """Parse a page, skipping bad rows so that they do not block other rows and later pages.

    Those are counted, and so are rows in a delisted market, whose assets are not known.
    """
    spot, items = [row for row in rows if not parsing.is_other_product(row)], []
    for row in filter(parsing.is_spot, spot):
        with suppress(ValueError, ArithmeticError, LookupError):
            items.append(parse(row))
    return Page(items, cursor, len(spot) - len(items))


def listed(client: Any, items: list[Raw], *path: str) -> list[Raw]:
    """Return `items` if the last reply had a list at `path`. ccxt reads most garbage as empty."""
    found = client.session.reply().body
    for key in path:
        found = found[key]
    if not isinstance(found, list):
        raise ValueError("Not a list.")
    return items


def _refuse_if_rounded(wanted: str, on_the_wire: str) -> None:
    if Decimal(wanted) != Decimal(on_the_wire):
        raise NotSent("would_round", f"It was not sent, as {wanted} would have been rounded.")


def _has_candles(client: Any, interval: str) -> bool:
    return client.has.get("fetchOHLCV") is True and interval in (client.timeframes or ())
