"""Bitstamp spot.

Orders and fills are read from Bitstamp's own fields. ccxt takes an open order's remainder for its
quantity, and any field with an underscore for a fill's market.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, cause_in
from orders.venues.ccxt_base import CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.bitstamp import MESSAGES, REFUSALS
from orders.venues.movements import bitstamp as movements
from orders.venues.parsing import above_zero, milliseconds, number
from orders.venues.replies import Reply
from orders.venues.streams.bitstamp import BitstampStreams
from orders.venues.types import FeeRates, Market, Movement, Report, Span, VenueOrder
from sibyl.core.amounts import ZERO, exact, parse_amount

STATUSES = {
    "In Queue": "open",
    "Open": "open",
    "Cancel pending": "open",
    "Finished": "closed",
    "Canceled": "canceled",
    "Expired": "expired",
}
SIDES = {"0": "buy", "1": "sell"}
FLAGS = {"IOC": "ioc_order", "FOK": "fok_order"}
TRADE = "2"
CONDITIONAL = re.compile("STOP|PROFIT|TRAILING")
# Pages overlap, in case transactions of the same moment change places between two requests.
PAGE_SIZE, PAGE_STEP = 1000, 900
# Bitstamp refuses a start time that is over 30 days old.
OLDEST_START = timedelta(days=29)
TERMS = ("clientOrderId", "symbol", "side", "type", "amount", "price", "status", "timestamp")


class Bitstamp(CcxtVenue):
    name = "Bitstamp"
    ccxt_id = "bitstamp"
    stream_dialect = BitstampStreams()
    # Bitstamp reports neither the filled quantity nor the cost, so this module computes them.
    filled_field = "filled"
    cost_field = "cost"
    reports_carry_fills = True
    shows_withdrawal_rights = False
    # Only a search that finds the order still open gives its quantity.
    unreported = frozenset({"quantity", "limit_price"})
    candles_path = ("data", "ohlc")
    supports = Supports(
        limit_options=LIMIT_OPTIONS,
        movements="deposits, withdrawals, transfers and rewards",
        discovery="open",
        note="Finished orders cannot be listed, and can be read for 30 days; history reaches "
        "the last 200,000 transactions.",
    )
    burst = timedelta(seconds=5)

    def code_in(self, reply: Reply) -> str:
        error = _error_in(reply)
        return str(error.get("response_code") or error.get("code") or "")

    def refusal_in(self, reply: Reply) -> Cause | None:
        if code := self.code_in(reply):
            return REFUSALS.get(code)
        error = _error_in(reply)
        return cause_in(error.get("reason") or error.get("error"), MESSAGES)

    def _market(self, market: Raw) -> Market | None:
        parsed = super()._market(market)
        if parsed and market["info"].get("instant_and_market_orders") == "Disabled":
            return replace(parsed, order_types=("limit",))
        return parsed

    def _book(self, client: Any, market: Raw) -> RawBook:
        # It takes no limit, and sends the whole book.
        book = client.publicGetOrderBookPair({"pair": market["id"]})
        bids: list[Any] = listed(client, book["bids"], "bids")
        # The last bid can have a price of 0.
        return bids[:-1] if bids and number(bids[-1][0]) == 0 else bids, book["asks"]

    def _fee_rates(self, client: Any, symbol: str) -> Raw | None:
        """ccxt passes on Bitstamp's percentages as they are."""
        percent = client.fetch_trading_fee(symbol)
        return {side: parse_amount(percent[side]).scaleb(-2) for side in FeeRates._fields}

    def _balance(self, client: Any) -> Raw:
        balance: Raw = client.fetch_balance()
        if not all(row["currency"] for row in listed(client, balance["info"])):
            raise ValueError("Not an account.")
        return balance

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        return movements.read(client, since)

    def _with_transaction_ids(self, client: Any, found: list[Movement]) -> list[Movement]:
        return movements.with_transaction_ids(client, found)

    def _order_params(self, order: VenueOrder) -> Raw:
        # ccxt translates none of these. A limit order with no flag stays until canceled.
        flag = "moc_order" if order.post_only else FLAGS.get(order.time_in_force)
        return {"client_order_id": order.client_id} | ({flag: "True"} if flag else {})

    def _create(self, client: Any, order: VenueOrder) -> Raw:
        # The reply has no state, and gives even a market order a price.
        created = super()._create(client, order)
        return _order(created["id"], clientOrderId=created["clientOrderId"])

    def _read(self, client: Any, order: VenueOrder) -> list[Raw]:
        # Omit the quantity: if fills lag behind the remainder, the order would look amended.
        return [_status(client, order, {"id": order.venue_id}) | {"amount": None}]

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        return [_status(client, order, {"client_order_id": order.client_id})]

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        orders = [_resting(client, row) for row in listed(client, client.privatePostOpenOrders())]
        return [order for order in orders if symbol in (None, order["symbol"])], None

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        return _status(client, order, {"id": order.venue_id})["trades"], None

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        return [], None

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        """Newest first, so that a new transaction can only make a page repeat an older one."""
        offset, since = cursor or 0, milliseconds(span.since)
        query = {"sort": "desc", "limit": PAGE_SIZE, "offset": offset}
        if timezone.now() - span.since < OLDEST_START:
            query["since_timestamp"] = since // 1000
        rows = listed(client, client.privatePostUserTransactions(query))
        pairs = {
            f"{market['baseId']}_{market['quoteId']}".lower(): market
            for market in client.markets.values()
            if market["spot"]
        }
        trades = [_past_fill(client, pairs, row) for row in rows if str(row["type"]) == TRADE]
        has_more = len(rows) >= PAGE_SIZE and client.parse8601(rows[-1]["datetime"]) >= since
        return trades, offset + PAGE_STEP if has_more else None

    def _report(self, order: Raw) -> Report:
        # Keeps an empty client id, which would otherwise count as not stated.
        return replace(super()._report(order), client_id=order["clientOrderId"])


def _error_in(reply: Reply) -> Raw:
    body = reply.fields
    return body if body.get("status") == "error" or body.get("error") else {}


def _order(order_id: str | None, **known: Any) -> Raw:
    """An order in ccxt's structure, with nothing but what is known."""
    return {"id": order_id, **dict.fromkeys(TERMS), "info": {}, "trades": [], **known}


def _stated(client: Any, row: Raw) -> Raw:
    """What the list of open orders and the status of one have in common."""
    name = row.get("market") or row.get("currency_pair")
    market_id = name.replace("/", "").lower() if name else None
    is_stop = above_zero(row.get("stop_price") or None) or CONDITIONAL.search(
        str(row.get("subtype"))
    )
    return _order(
        client.safe_string(row, "id"),
        clientOrderId=client.safe_string(row, "client_order_id"),
        # A market that is gone keeps its id, and a perpetual gets a symbol that is not spot.
        symbol=market_id and client.safe_symbol(market_id),
        type="triggered" if is_stop else None,
        side=SIDES.get(str(row.get("type"))),
        timestamp=client.parse8601(row.get("datetime")),
    )


@exact
def _resting(client: Any, row: Raw) -> Raw:
    quantity, left = number(row.get("amount_at_create")), _figure(row["amount"])
    info = {"filled": None if quantity is None else quantity - left}
    known = {"amount": quantity, "price": row["price"], "status": "open", "info": info}
    return _stated(client, row) | known


@exact
def _status(client: Any, order: VenueOrder, query: Raw) -> Raw:
    reply = client.privatePostOrderStatus(query)
    stated = _stated(client, reply)
    market = client.market(stated["symbol"] or order.symbol)
    of_order = {"order": stated["id"], "side": stated["side"] or order.side}
    rows = listed(client, reply["transactions"], "transactions")
    trades = [_fill(client, market, row, row["tid"], row["price"]) | of_order for row in rows]
    filled = sum((trade["amount"] for trade in trades), ZERO)
    cost = sum((abs(_figure(row[market["quoteId"].lower()])) for row in rows), ZERO)
    status, left = STATUSES.get(reply["status"]), number(reply.get("amount_remaining"))
    # With so few terms to match, an order that has no client id must not pass for one of ours.
    client_id = stated["clientOrderId"] or ""
    return stated | {
        "clientOrderId": client_id,
        "side": of_order["side"],
        "symbol": market["symbol"],
        "amount": filled + left if status == "open" and left is not None else None,
        # A "Finished" order whose fills are not listed yet must not be read as ended with no fills.
        "status": None if status == "closed" and not trades else status,
        "info": {"filled": filled, "cost": cost},
        "trades": trades,
    }


def _past_fill(client: Any, pairs: dict[str, Raw], row: Raw) -> Raw:
    """Parse a past fill. Only the name of its price field, such as "btc_usd", gives its market."""
    pair = next((name for name in row if name in pairs and above_zero(row[name])), None)
    if pair is None:
        is_perpetual = any(name.endswith("perp") for name in row)
        return {"id": row["id"], "symbol": None if is_perpetual else "delisted"}
    side = "sell" if _figure(row[pairs[pair]["baseId"].lower()]) < 0 else "buy"
    of_order = {"order": client.safe_string(row, "order_id"), "side": side}
    return _fill(client, pairs[pair], row, row["id"], row[pair]) | of_order


def _fill(client: Any, market: Raw, row: Raw, fill_id: Any, price: Any) -> Raw:
    return {
        "id": fill_id and str(fill_id),
        "symbol": market["symbol"],
        "amount": _figure(row[market["baseId"].lower()]).copy_abs(),
        "price": price,
        "fee": {"cost": row.get("fee"), "currency": market["quote"]},
        "timestamp": client.parse8601(row.get("datetime")),
    }


def _figure(value: Any) -> Decimal:
    amount = number(value)
    if amount is None:
        raise ValueError("A figure is missing.")
    return amount
