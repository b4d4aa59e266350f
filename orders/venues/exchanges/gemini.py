"""Gemini spot. The fields are from the OpenAPI description of Gemini's REST API."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from orders.venues import parsing
from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.gemini import REFUSALS
from orders.venues.errors import NotSent, VenueError, VenueRejected
from orders.venues.movements import gemini as movements
from orders.venues.pacing import NO_TIME, Limit, take_turn
from orders.venues.replies import Reply
from orders.venues.streams.gemini import GeminiStreams
from orders.venues.types import Movement, Report, Span, VenueOrder
from sibyl.access.credentials import Credentials
from sibyl.core.amounts import ZERO, exact, plain

PAGE_SIZE = 500
# An account may list its transfers once in 5 s.
TRANSFERS_COST = timedelta(milliseconds=6250)


class Gemini(CcxtVenue):
    name = "Gemini"
    ccxt_id = "gemini"
    stream_dialect = GeminiStreams()
    supports = Supports(
        order_types=("limit",),
        limit_options=LIMIT_OPTIONS,
        movements="deposits, withdrawals and rewards",
        note="Give Sibyl an account key of its own, with the Trader role, and with neither "
        "a time-based nonce nor a heartbeat.",
    )
    cancel_filled_field = "executed_amount"
    level_fields = ("price", "amount")
    needs_rising_nonces = True
    # Gemini queues five requests beyond its rate, and refuses the rest.
    burst = timedelta(milliseconds=500)

    def code_in(self, reply: Reply) -> str:
        return str(reply.fields.get("reason", "")) if reply.fields.get("result") == "error" else ""

    def refusal_in(self, reply: Reply) -> Cause | None:
        is_refusal = reply.status in (400, 401, 403, 404, 406, 429)
        return REFUSALS.get(self.code_in(reply)) if is_refusal else None

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            roles = client.privatePostV1Roles()
            return faults_of_key(roles["isTrader"], roles["isFundManager"])

    def _explain(self, client: Any, reply: Reply | None) -> VenueError:
        error = super()._explain(client, reply)
        if error.code == Cause.NONCE.code and reply and "server time" in reply.text:
            detail = "Gemini refused it: the key uses a time-based nonce. Make one that does not."
            return VenueRejected(error.code, detail)
        return error

    def _new_client(self, credentials: Credentials | None) -> Any:
        # ccxt would refuse to sign, and nobody would be told why.
        if credentials and "account" not in credentials.key:
            detail = 'Gemini needs an account key, which starts with "account-", not a master key.'
            raise NotSent(Cause.BAD_KEY.code, detail)
        return super()._new_client(credentials)

    def _load_markets(self, client: Any) -> Mapping[str, Any]:
        """ccxt would scrape the steps from a web page, or ask for some 300 markets one by one."""
        rows = client.publicGetV1SymbolsDetailsSymbol({"symbol": "all"})
        spot = [_parse_market(client, row) for row in rows if row["product_type"] == "spot"]
        markets: Mapping[str, Any] = client.set_markets(spot)
        return markets

    def _book(self, client: Any, market: Raw) -> RawBook:
        limits = {"limit_bids": BOOK_DEPTH, "limit_asks": BOOK_DEPTH}
        book = client.publicGetV1BookSymbol({"symbol": market["id"], **limits})
        return book["bids"], book["asks"]

    def _fee_rates(self, client: Any, symbol: str) -> Raw | None:
        rates: Raw = client.fetch_trading_fees()[symbol]
        return rates

    def _balance(self, client: Any) -> Raw:
        balance: Raw = client.fetch_balance()
        rows = listed(client, balance["info"])
        if not all(row["currency"] and row["available"] is not None for row in rows):
            raise ValueError("Not an account.")
        return balance

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        limit = Limit(f"{self._own_key(client)}:transfers", TRANSFERS_COST, NO_TIME)
        return movements.read(client, since, partial(take_turn, limit, self.name))

    def _cancel(self, client: Any, order: VenueOrder) -> bool:
        row = client.privatePostV1OrderCancel(_by_id(order))
        return str(row["order_id"]) == order.venue_id and row["is_cancelled"] is True

    def _read(self, client: Any, order: VenueOrder) -> list[Raw]:
        return _status(client, _by_id(order))

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        return _status(client, {"client_order_id": order.client_id})

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        # Given a symbol, ccxt would put it on the orders of markets that it does not know.
        orders = listed(client, client.fetch_open_orders())
        return [o for o in orders if parsing.is_spot(o) and symbol in (None, o["symbol"])], None

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        [found] = self._read(client, order)
        if found["id"] != order.venue_id:
            raise ValueError("Not this order.")
        return found["trades"], None

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        rows, cursor = _history(client, "v1/orders/history", "limit_orders", span, cursor)
        return [_parse_order(client, row) for row in rows], cursor

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        rows, cursor = _history(client, "v1/mytrades", "limit_trades", span, cursor)
        return [_parse_fill(client, row, row["symbol"]) for row in rows if _stands(row)], cursor

    def _report(self, order: Raw) -> Report:
        row = order["info"]
        filled = parsing.number(row.get("executed_amount"))
        kind = "market" if order["type"] == "exchange market" else order["type"]
        order = order | {"status": _state(row), "type": kind}
        return parsing.parse_report(order, filled, _cost(row, filled), order["trades"])


def _parse_market(client: Any, row: Raw) -> Raw:
    # ccxt takes a market with a contract currency for a swap, but spot markets have one too.
    spot = row | {"contract_price_currency": None}
    for step in ("tick_size", "quote_increment"):
        spot[step] = plain(parsing.number(row.get(step)) or ZERO)
    market: Raw = client.parse_market(spot)
    return market | {"active": row.get("status") in ("open", "limit_only")}


def _by_id(order: VenueOrder) -> Raw:
    return {"order_id": int(order.venue_id or "")}


def _status(client: Any, wanted: Raw) -> list[Raw]:
    """Client ids need not be unique, so the reply can be a list."""
    found = client.privatePostV1OrderStatus(wanted | {"include_trades": True})
    return [_parse_order(client, row) for row in (found if isinstance(found, list) else [found])]


def _history(client: Any, path: str, limit: str, span: Span, cursor: Any) -> RawPage:
    """One page of history, oldest first, starting at the cursor's time."""
    start = cursor or parsing.milliseconds(span.since)
    query = {"timestamp": start, limit: PAGE_SIZE}
    rows = listed(client, client.request(path, ["private"], "POST", query, config={"cost": 1}))
    if len(rows) < PAGE_SIZE:
        return rows, None
    # The last millisecond may continue on the next page, so reread it unless it fills a whole page.
    return rows, max(start + 1, *(int(row["timestampms"]) for row in rows))


def _parse_order(client: Any, row: Raw) -> Raw:
    order: Raw = client.parse_order(row)
    return order | {"trades": [_parse_fill(client, fill, row["symbol"]) for fill in _fills(row)]}


def _parse_fill(client: Any, row: Raw, market_id: str) -> Raw:
    fill: Raw = client.parse_trade(row, client.safe_market(market_id.lower()))
    return fill


def _fills(order_row: Raw) -> list[Raw]:
    return [row for row in order_row.get("trades") or () if _stands(row)]


def _stands(fill_row: Raw) -> bool:
    """A fully broken trade moved no funds. One marked "manual" did."""
    return fill_row.get("break") != "full"


def _state(row: Raw) -> str | None:
    """ccxt says "closed" of any order that is not marked live or canceled."""
    if row.get("is_live") is True:
        return "open"
    if row.get("is_cancelled") is True:
        return "canceled"
    return "closed" if parsing.number(row.get("remaining_amount")) == 0 else None


@exact
def _cost(row: Raw, filled: Decimal | None) -> Decimal | None:
    """The order's cost, which Gemini does not report.

    Its average price may be rounded, so the fills are summed if all are there.
    """
    fills = [(Decimal(fill["amount"]), Decimal(fill["price"])) for fill in _fills(row)]
    if sum(quantity for quantity, _ in fills) == filled:
        return sum((quantity * price for quantity, price in fills), ZERO)
    average = parsing.above_zero(row.get("avg_execution_price"))
    return filled and average and filled * average
