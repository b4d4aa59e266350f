"""OKX spot."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.okx import REFUSALS
from orders.venues.movements import okx as movements
from orders.venues.parsing import milliseconds, number, parse_report, unborrowed
from orders.venues.replies import Reply
from orders.venues.streams.okx import OkxStreams
from orders.venues.types import Execution, Market, Movement, Report, Span, VenueOrder
from sibyl.core.amounts import ZERO, divide_down, exact

# Spot mode and Futures mode. The others trade spot on margin only, which Sibyl never asks for.
CASH_MODES = ("1", "2")
PAGE_SIZE = 100
# The lists of recent orders and fills reach back a day more than these. Older ones are archived.
RECENT_ORDERS, RECENT_FILLS = timedelta(days=6), timedelta(days=2)


class Okx(CcxtVenue):
    name = "OKX"
    ccxt_id = "okx"
    stream_dialect = OkxStreams()
    # By default ccxt sends an order as a batch of one.
    options = {"fetchMarkets": {"types": ["spot"]}, "createOrder": "privatePostTradeOrder"}
    needs_passphrase = True
    candles_path = ("data",)
    supports = Supports(
        limit_options=LIMIT_OPTIONS,
        movements="transfers into and out of the trading wallet",
        note="It needs Spot or Futures mode, keeps 3 months of history, and forgets an order "
        "2 hours after it is canceled with nothing filled.",
    )
    # OKX limits each endpoint per two seconds. This burst keeps each within its limit.
    burst = timedelta(milliseconds=400)
    limits_each_key = True
    cancel_batch_size = 20

    def code_in(self, reply: Reply) -> str:
        """The order's own code, or else the general one."""
        match reply.body:
            case {"code": "0" | "1", "data": [{"sCode": str(code)}]} | {"code": str(code)}:
                return "" if code == "0" else code
        return ""

    def refusal_in(self, reply: Reply) -> Cause | None:
        # A code can have a sub-code, as in 51008_1000.
        return REFUSALS.get(self.code_in(reply).partition("_")[0])

    def is_rate_limit(self, reply: Reply) -> bool:
        """A batch that fails whole has a code for each order."""
        match reply.body:
            case {"code": "1", "data": list(rows)}:
                codes = [str(row.get("sCode")) for row in rows if isinstance(row, dict)]
            case _:
                codes = []
        return super().is_rate_limit(reply) or Cause.RATE_LIMIT in map(REFUSALS.get, codes)

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            [account] = client.privateGetAccountConfig()["data"]
            granted = account["perm"].split(",")
            faults = faults_of_key("trade" in granted, "withdraw" in granted)
            if account["acctLv"] not in CASH_MODES:
                faults.append("The account trades on margin. Switch it to Spot or Futures mode.")
            return faults

    def _weight(
        self, client: Any, api: Any, method: str, path: str, params: Any, config: Any
    ) -> Any:
        """A batch counts once for each of its orders. ccxt's weight is that of one."""
        weight = super()._weight(client, api, method, path, params, config)
        return weight * len(params) if path == "trade/cancel-batch-orders" else weight

    def _load_markets(self, client: Any) -> Mapping[str, Any]:
        """One book can take several quote assets: BTC-USDC also takes USD.

        Sibyl sends orders in the book's own only, but can read those that were paid in another.
        """
        markets = dict(super()._load_markets(client))
        for market in markets.values():
            for quote in market["info"].get("tradeQuoteCcyList") or ():
                symbol = f"{market['base']}/{quote}"
                client.markets.setdefault(symbol, market | {"symbol": symbol, "quote": quote})
        return markets

    def _market(self, market: Raw) -> Market | None:
        # ccxt's bound is in USDT whatever the quote asset, and holds for market orders only.
        parsed = super()._market(market)
        return parsed and replace(parsed, max_cost=None)

    def _book(self, client: Any, market: Raw) -> RawBook:
        [book] = client.publicGetMarketBooks({"instId": market["id"], "sz": BOOK_DEPTH})["data"]
        return book["bids"], book["asks"]

    def _balance(self, client: Any) -> Raw:
        # ccxt would give the equity, which counts the unrealized profit of derivatives.
        [account] = client.privateGetAccountBalance()["data"]
        if not isinstance(account["details"], list):
            raise ValueError("Not an account.")
        # In a margin mode, orders can freeze more than the account has, by borrowing.
        held = {client.safe_currency_code(row["ccy"]): row for row in account["details"]}
        return unborrowed(
            {
                asset: (row["availBal"], row.get("frozenBal"), _held(row), row.get("liab"))
                for asset, row in held.items()
            }
        )

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        return movements.read(client, since)

    def _order_params(self, order: VenueOrder) -> Raw:
        params, market = super()._order_params(order), self._client.market(order.symbol)
        if set(market["info"].get("tradeQuoteCcyList") or ()) - {market["quoteId"]}:
            params["tradeQuoteCcy"] = market["quoteId"]
        # Otherwise OKX shrinks a market order to fit the funds.
        return params if order.limit_price else params | {"banAmend": True}

    def _cancel(self, client: Any, order: VenueOrder) -> bool:
        answer = client.cancel_order(order.venue_id, order.symbol)["info"]
        return (answer["ordId"], answer["sCode"]) == (order.venue_id, "0")

    def _cancel_batch(self, client: Any, orders: Sequence[VenueOrder]) -> list[str]:
        asked = [{"instId": client.market_id(o.symbol), "ordId": o.venue_id} for o in orders]
        answers = client.privatePostTradeCancelBatchOrders(asked)["data"]
        return [answer["ordId"] for answer in answers if answer["sCode"] == "0"]

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        rows = client.privateGetTradeOrdersPending(_query(client, symbol, cursor))["data"]
        return _orders(client, rows)

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        read = client.privateGetTradeOrdersHistory
        if timezone.now() - span.since > RECENT_ORDERS:
            read = client.privateGetTradeOrdersHistoryArchive
        return _orders(client, read(_query(client, span.symbol, cursor) | _times(span))["data"])

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        query = _query(client, order.symbol, cursor) | {"ordId": order.venue_id}
        return _fills(client, order.created_at, query)

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        return _fills(client, span.since, _query(client, span.symbol, cursor) | _times(span))

    def _report(self, order: Raw) -> Report:
        info = order["info"]
        filled = number(info.get("accFillSz") or None)
        # ccxt uses the parent stop's id as the order's, and mistakes a quote amount for a quantity.
        is_for_a_sum = order["type"] == "market" and info.get("tgtCcy") == "quote_ccy"
        own = {"id": info["ordId"], "amount": None if is_for_a_sum else info.get("sz") or None}
        if info.get("ordType") == "limit":
            # Post-only, IOC and FOK are types of their own.
            own |= {"timeInForce": "GTC", "postOnly": False}
        cost = _cost(filled, number(info.get("avgPx") or None))
        return parse_report(_as_paid(order) | own, filled, cost)

    def _execution(self, trade: Raw) -> Execution:
        return super()._execution(_as_paid(trade))


class OkxEea(Okx):
    name, hostname = "OKX EEA", "eea.okx.com"
    stream_dialect = OkxStreams(host="wseea.okx.com")


class OkxUs(Okx):
    name, hostname = "OKX US", "us.okx.com"
    stream_dialect = OkxStreams(host="wsus.okx.com")


@exact
def _held(row: Raw) -> Decimal | None:
    """The cash, and what bots and isolated positions hold, which OKX counts as frozen."""
    cash, *parts = (number(row.get(name) or None) for name in ("cashBal", "stgyEq", "isoEq"))
    return None if cash is None else sum(filter(None, parts), cash)


def _as_paid(parsed: Raw) -> Raw:
    """Name an order's or a fill's market by the asset that paid for it."""
    paid_in = parsed["info"].get("tradeQuoteCcy")
    base, slash, _ = (parsed["symbol"] or "").partition("/")
    return parsed | {"symbol": f"{base}/{paid_in}"} if paid_in and slash else parsed


@exact
def _cost(filled: Decimal | None, average: Decimal | None) -> Decimal | None:
    """OKX states only an average price, which it rounds, so the last digits can be off."""
    if filled and average:
        return divide_down(filled * average, Decimal(1))
    return ZERO if filled == 0 else None


def _query(client: Any, symbol: str | None, cursor: Any) -> Raw:
    market = {"instId": client.market_id(symbol)} if symbol else {}
    return {"instType": "SPOT", "limit": PAGE_SIZE} | market | ({"after": cursor} if cursor else {})


def _times(span: Span) -> Raw:
    return {"begin": milliseconds(span.since), "end": milliseconds(span.until)}


def _orders(client: Any, rows: list[Raw]) -> RawPage:
    return [client.parse_order(row) for row in rows], _cursor(client, rows, "ordId")


def _fills(client: Any, since: datetime, query: Raw) -> RawPage:
    is_recent = timezone.now() - since <= RECENT_FILLS
    read = client.privateGetTradeFills if is_recent else client.privateGetTradeFillsHistory
    rows = read(query)["data"]
    # A block trade has no order id, so its bill id is used instead.
    named = [row | {"ordId": row["ordId"] or f"bill-{row['billId']}"} for row in rows]
    return [client.parse_trade(row) for row in named], _cursor(client, rows, "billId")


def _cursor(client: Any, rows: list[Raw], id_field: str) -> str | None:
    """The newest come first, and the next page starts after the last row's id."""
    return rows[-1][id_field] if len(listed(client, rows, "data")) >= PAGE_SIZE else None
