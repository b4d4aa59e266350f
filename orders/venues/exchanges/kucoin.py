"""KuCoin spot, on classic accounts."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from orders.venues import pacing
from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, cause_in, faults_of_key
from orders.venues.ccxt_base import CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.kucoin import MESSAGES, REFUSALS
from orders.venues.errors import VenueError
from orders.venues.movements import kucoin as movements
from orders.venues.pacing import Limit
from orders.venues.parsing import above_zero, milliseconds
from orders.venues.replies import Reply
from orders.venues.streams.kucoin import KucoinStreams
from orders.venues.types import Execution, Market, Movement, Report, Span, VenueOrder
from sibyl.access.credentials import Credentials

UNIFIED = "This is a unified account. Sibyl trades on classic KuCoin accounts only."
PAGE_SIZE, OPEN_PAGE_SIZE, ARCHIVE_PAGE_SIZE = 100, 50, 500
# The current lists reach seven days back. One day is a margin for the import's running time.
RECENT = timedelta(days=6)
# The current list of fills may reach only three days back, so older fills are also read from the
# archive.
SURELY_RECENT = timedelta(days=2)
ARCHIVE_WINDOW, ARCHIVE_REACH = timedelta(days=7), timedelta(days=365)
QUOTA_PERIOD = timedelta(seconds=30)


class Kucoin(CcxtVenue):
    name = "KuCoin"
    ccxt_id = "kucoin"
    stream_dialect = KucoinStreams()
    options = {
        "fetchMarkets": {"types": ["spot"], "fetchTickersFees": False},
        # Left unset, ccxt would ask for the account's mode in the middle of an order.
        "uta": False,
        # KuCoin has deprecated its other order endpoints, which find no finished order by
        # client id.
        "hf": True,
    }
    filled_field = "dealSize"
    cost_field = "dealFunds"
    needs_passphrase = True
    lists_by_market = True
    candles_path = ("data",)
    supports = Supports(
        limit_options=LIMIT_OPTIONS,
        movements="the trading wallet's transfers, deposits, withdrawals and rewards",
        note="Classic accounts only; a canceled order can be read for 2 days and a filled one "
        "for 7, and fills are imported one market at a time, up to a year back.",
    )
    # KuCoin's rate limit is per 30 seconds. This burst keeps every window within it.
    burst = timedelta(seconds=5)
    limits_each_key = True

    def code_in(self, reply: Reply) -> str:
        code = str(reply.fields.get("code", ""))
        return "" if code == "200000" else code

    def refusal_in(self, reply: Reply) -> Cause | None:
        if (cause := REFUSALS.get(self.code_in(reply))) is not Cause.REFUSED:
            return cause
        return cause_in(reply.fields.get("msg"), MESSAGES, otherwise=cause)

    def is_rate_limit(self, reply: Reply) -> bool:
        # KuCoin also answers too many requests with a 403, which has no code.
        return super().is_rate_limit(reply) or (reply.status == 403 and not self.code_in(reply))

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            granted = set(re.findall(r"\w+", client.privateGetUserApiKey()["data"]["permission"]))
            # KuCoin's name for the permission to withdraw is "Transfer".
            faults = faults_of_key("Spot" in granted, bool(granted & {"Transfer", "Withdrawal"}))
            return faults + [UNIFIED] * _is_unified(client)

    def open_orders(self, symbol: str | None) -> Sequence[Report]:
        if symbol is not None:
            return super().open_orders(symbol)
        with self._calling() as client:
            in_use = _rows(client.privateGetHfOrdersActiveSymbols()["data"], "symbols")
            symbols = [client.safe_symbol(each) for each in in_use if each in client.markets_by_id]
        return [report for each in symbols for report in self.open_orders(each)]

    def order_fills(self, order: VenueOrder) -> Sequence[Execution]:
        fills, now = {fill.id: fill for fill in super().order_fills(order)}, timezone.now()
        if now - order.created_at > SURELY_RECENT:
            # The archive is deprecated, and its failure must not lose the recent fills.
            with suppress(VenueError), self._calling(order.symbol) as client:
                span = Span(order.symbol, now - SURELY_RECENT - ARCHIVE_WINDOW, now - SURELY_RECENT)
                week = {
                    "start": milliseconds(span.since),
                    "end": milliseconds(span.until),
                    "page": 1,
                }
                by_id = {"orderId": order.venue_id}
                older = self._all_pages(lambda at: _archive_page(client, span, by_id, **at or week))
                fills = {fill.id: fill for fill in map(self._execution, older)} | fills
        return [fill for fill in fills.values() if fill.order_id == order.venue_id]

    def _heed(self, client: Any, limits: list[Limit], probed: list[str]) -> None:
        """KuCoin says in a header of its own, in milliseconds, when a used-up quota is renewed."""
        super()._heed(client, limits, probed)
        if (reply := client.session.reply()) and self.refusal_in(reply) is Cause.RATE_LIMIT:
            reset = client.session.response.headers.get("gw-ratelimit-reset", "")[:10]
            if reset.isdecimal():
                pacing.pause(limits[0].key, min(timedelta(milliseconds=int(reset)), QUOTA_PERIOD))

    def _new_client(self, credentials: Credentials | None) -> Any:
        client = super()._new_client(credentials)
        # ccxt's rate is that of orders. Prices and balances may use only 2,000 in 30 seconds.
        client.rateLimit = 15
        # Otherwise ccxt names itself as the broker of every order.
        client.options["partner"] = {}
        return client

    def _market(self, market: Raw) -> Market | None:
        # ccxt's minimum cost is the one for orders that name an amount to spend.
        parsed, least = super()._market(market), above_zero(market["info"].get("minFunds"))
        return parsed and replace(parsed, min_cost=least or parsed.min_cost)

    def _ticker(self, client: Any, symbol: str) -> Raw:
        # This has a rate-limit weight of 2. The daily statistics that ccxt would read have 15.
        market = client.market(symbol)
        best = client.publicGetMarketOrderbookLevel1({"symbol": market["id"]})["data"]
        ticker: Raw = client.parse_spot_or_uta_ticker(best, market)
        return ticker

    def _book(self, client: Any, market: Raw) -> RawBook:
        # Only 20 or 100 levels are public.
        book = client.publicGetMarketOrderbookLevel2100({"symbol": market["id"]})["data"]
        return book["bids"], book["asks"]

    def _balance(self, client: Any) -> Raw:
        rows = listed(client, client.privateGetAccounts()["data"], "data")
        wallet = _trading_wallet(client, rows)
        held = {client.safe_currency_code(r["currency"]): r for r in rows if r["type"] == wallet}
        # A unified account keeps its funds elsewhere, and must not pass for an empty one.
        if not any(above_zero(row["balance"]) for row in held.values()) and _is_unified(client):
            raise VenueError("unified_account", UNIFIED)
        return {
            "free": {asset: row["available"] for asset, row in held.items()},
            "used": {asset: row["holds"] for asset, row in held.items()},
        }

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        rows = listed(client, client.privateGetAccounts()["data"], "data")
        return movements.read(client, since, _trading_wallet(client, rows))

    def _read(self, client: Any, order: VenueOrder) -> list[Raw]:
        return _unless_null(client, super()._read(client, order))

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        return _unless_null(client, super()._search(client, order))

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        page = cursor or 1
        query = {"symbol": client.market_id(symbol), "pageNum": page, "pageSize": OPEN_PAGE_SIZE}
        # ccxt knows only the deprecated list, which has no pages.
        reply = client.request("hf/orders/active/page", ["private"], "GET", query, {"cost": 2})
        orders = [client.parse_order(row) for row in _rows(reply["data"])]
        return orders, page + 1 if orders and page < reply["data"]["totalPage"] else None

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        query = {"symbol": client.market_id(order.symbol), "orderId": order.venue_id}
        return _page(client.privateGetHfFills, client.parse_trade, query, cursor)

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        query = _recent(client, span)
        return _page(client.privateGetHfOrdersDone, client.parse_order, query, cursor)

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        """The recent fills, whose cursor is an id, and then the older ones."""
        if isinstance(cursor, dict):
            return _archive_page(client, span, {}, **cursor)
        query = _recent(client, span)
        trades, cursor = _page(client.privateGetHfFills, client.parse_trade, query, cursor)
        return trades, cursor or _window_before(milliseconds(span.until - SURELY_RECENT), span)

    def _report(self, order: Raw) -> Report:
        # ccxt says "canceled" once any part is, though the rest may still trade.
        is_active = order["info"].get("active", order["info"].get("isActive"))
        status = {True: "open", False: "closed"}.get(is_active)
        return super()._report(order | {"status": status, "amount": order["info"].get("size")})

    def _execution(self, trade: Raw) -> Execution:
        # ccxt guesses the asset of a fee that names none.
        is_named = trade["info"].get("feeCurrency")
        return super()._execution(trade if is_named else trade | {"fee": None})


def _is_unified(client: Any) -> bool:
    return bool(client.utaPrivateGetAccountMode()["data"]["selfAccountMode"] == "UNIFIED")


def _trading_wallet(client: Any, balances: list[Raw]) -> str:
    """Some older accounts trade from a wallet of their own."""
    has_own = any(row["type"] == "trade_hf" for row in balances) and _is_high_frequency(client)
    return "trade_hf" if has_own else "trade"


def _is_high_frequency(client: Any) -> bool:
    # ccxt's weight for this is 2.
    reply = client.request("hf/accounts/opened", ["private"], "GET", {}, {"cost": 30})
    return {True: True, False: False}[reply["data"]]


def _unless_null(client: Any, orders: list[Raw]) -> list[Raw]:
    """A success with null for its data is how KuCoin says that it has no such order."""
    return [] if client.session.reply().body["data"] is None else orders


def _rows(data: Raw | None, name: str = "items") -> list[Any]:
    """The reply's rows, where null means none. ccxt has already raised on any error code."""
    rows = [] if data is None else data[name]
    if not isinstance(rows, list):
        raise ValueError("Not a list.")
    return rows


def _page(read: Any, parse: Any, query: Raw, last_id: Any) -> RawPage:
    data = read(query | {"limit": PAGE_SIZE} | ({"lastId": last_id} if last_id else {}))["data"]
    items = [parse(row) for row in _rows(data)]
    return items, int(data["lastId"]) if len(items) >= PAGE_SIZE else None


def _recent(client: Any, span: Span) -> Raw:
    start, end = milliseconds(max(span.since, span.until - RECENT)), milliseconds(span.until)
    return {"symbol": client.market_id(span.symbol), "startAt": start, "endAt": end}


def _archive_page(client: Any, span: Span, by_id: Raw, start: int, end: int, page: int) -> RawPage:
    """Only the deprecated list of fills goes further back, a week at a time."""
    query = {"symbol": client.market_id(span.symbol), "tradeType": "TRADE"} | by_id
    query |= {"startAt": start, "endAt": end, "currentPage": page, "pageSize": ARCHIVE_PAGE_SIZE}
    data = client.privateGetFills(query)["data"]
    trades = [client.parse_trade(row) for row in _rows(data)]
    if trades and page < data["totalPage"]:
        return trades, {"start": start, "end": end, "page": page + 1}
    return trades, _window_before(start, span)


def _window_before(start: int, span: Span) -> Raw | None:
    earliest = milliseconds(max(span.since, span.until - ARCHIVE_REACH))
    if start <= earliest:
        return None
    # Windows overlap, as KuCoin does not say whether one includes its ends.
    end = start + 1
    length = ARCHIVE_WINDOW // timedelta(milliseconds=1)
    return {"start": max(end - length, earliest), "end": end, "page": 1}
