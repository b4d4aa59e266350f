"""Bybit spot, on a unified account. The codes are from Bybit's v5 API documentation."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from orders.venues.base import (
    LIMIT_OPTIONS,
    Market,
    NotSent,
    Report,
    Span,
    Supports,
    VenueError,
    VenueOrder,
)
from orders.venues.causes import Cause, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.parsing import above_zero, milliseconds, moment, parse_report
from orders.venues.replies import Reply
from sibyl.core.amounts import Funds
from sibyl.core.errors import Conflict

# Each is raised before, or instead of, acting. Any other code leaves the outcome unknown.
REFUSALS = {
    -2015: Cause.BAD_KEY,
    10001: Cause.REFUSED,
    10002: Cause.CLOCK_SKEW,
    10003: Cause.BAD_KEY,
    10004: Cause.BAD_KEY,
    10005: Cause.NO_PERMISSION,
    10007: Cause.BAD_KEY,
    10010: Cause.BAD_KEY,
    10024: Cause.MARKET_CLOSED,
    10029: Cause.MARKET_CLOSED,
    33004: Cause.BAD_KEY,
    110001: Cause.ORDER_NOT_FOUND,
    170121: Cause.MARKET_CLOSED,
    170124: Cause.MARKET_RULE,
    170131: Cause.INSUFFICIENT_FUNDS,
    170132: Cause.MARKET_RULE,
    170133: Cause.MARKET_RULE,
    170134: Cause.MARKET_RULE,
    170136: Cause.MARKET_RULE,
    170137: Cause.MARKET_RULE,
    170140: Cause.MARKET_RULE,
    170151: Cause.MARKET_CLOSED,
    170157: Cause.MARKET_CLOSED,
    170193: Cause.MARKET_RULE,
    170194: Cause.MARKET_RULE,
    170213: Cause.ORDER_NOT_FOUND,
    170217: Cause.MARKET_RULE,
    170218: Cause.WOULD_TAKE,
    170381: Cause.MARKET_RULE,
    170382: Cause.MARKET_RULE,
    170810: Cause.MARKET_RULE,
}
RATE_LIMITS = (429, 10006, 10018, 170005, 170222)
NOT_UNIFIED = "This Bybit account is not a Unified Trading Account. Upgrade it at Bybit."
ORDERS_A_PAGE, FILLS_A_PAGE = 50, 100
# One request covers a week at most, and none may reach back two years.
WINDOW, HISTORY = timedelta(days=7), timedelta(days=729)
# For the difference between Bybit's clock and this one.
SLACK = timedelta(minutes=5)


class Bybit(CcxtVenue):
    name = "Bybit"
    ccxt_id = "bybit"
    options = {
        "defaultType": "spot",
        "fetchMarkets": {"types": ["spot"]},
        # With this and "enableUnifiedAccount" both set, ccxt makes no requests to find them out.
        "enableUnifiedMargin": False,
    }
    candles_path = ("result", "list")
    supports = Supports(
        limit_options=LIMIT_OPTIONS,
        note="It needs a Unified Trading Account, keeps 2 years of history, and may forget an "
        "order a day after it is canceled with nothing filled.",
    )
    # Bybit limits each endpoint per second. This burst keeps each within its limit.
    burst = timedelta(milliseconds=200)

    def refusal_in(self, reply: Reply) -> Cause | None:
        # A wrong key can get this, with no body.
        if reply.status == 401 and not reply.text.strip():
            return Cause.BAD_KEY
        # Whatever the code, a client id that is in use means that the order may well exist.
        return None if "duplicate" in reply.text.lower() else REFUSALS.get(_code_in(reply))

    def is_rate_limit(self, reply: Reply) -> bool:
        is_banned = reply.status == 403 and "too frequent" in reply.text.lower()
        return super().is_rate_limit(reply) or is_banned or _code_in(reply) in RATE_LIMITS

    def prepare(self) -> None:
        super().prepare()
        # A check that fails must not hold up a cancel. `place` refuses without it.
        with suppress(VenueError):
            self._require_unified()

    def funds(self) -> Mapping[str, Funds]:
        self._require_unified()
        return super().funds()

    def place(self, order: VenueOrder, send_by: datetime) -> Report:
        if not self._client.options["enableUnifiedAccount"]:
            detail = "It was not sent, as Bybit did not say what kind of account this is."
            raise NotSent("account_unchecked", detail)
        return super().place(order, send_by)

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            key = client.privateGetV5UserQueryApi()["result"]
            granted = key["permissions"]
            can_trade = not key["readOnly"] and "SpotTrade" in granted.get("Spot", ())
            faults = faults_of_key(can_trade, "Withdraw" in granted.get("Wallet", ()))
            return faults + [NOT_UNIFIED] * (key["uta"] != 1)

    def _require_unified(self) -> None:
        """Require a unified account.

        Other kinds read a market buy's quantity as an amount to spend.
        """
        if self._client.options["enableUnifiedAccount"]:
            return
        with self._calling() as client:
            is_unified = client.privateGetV5UserQueryApi()["result"]["uta"] == 1
        if not is_unified:
            raise Conflict("unsupported_account", NOT_UNIFIED)
        # Cache it, as a unified account cannot be converted back.
        client.options["enableUnifiedAccount"] = True

    def _market(self, market: Raw) -> Market | None:
        parsed, sizes = super()._market(market), market["info"]["lotSizeFilter"]
        if not (parsed and sizes.get("maxLimitOrderQty")):
            return parsed
        # These have replaced the bounds that ccxt reads, which Bybit lists but no longer checks.
        return replace(
            parsed,
            min_quantity=None,
            max_cost=None,
            max_quantity=above_zero(sizes["maxLimitOrderQty"]),
            max_market_quantity=above_zero(sizes.get("maxMarketOrderQty") or None),
        )

    def _book(self, client: Any, market: Raw) -> RawBook:
        query = _query(client, market["symbol"], BOOK_DEPTH)
        book = client.publicGetV5MarketOrderbook(query)["result"]
        if book["s"] != market["id"]:
            raise ValueError("Not this market's book.")
        return book["b"], book["a"]

    def _balance(self, client: Any) -> Raw:
        balance: Raw = client.fetch_balance()
        [wallet] = balance["info"]["result"]["list"]
        if wallet["accountType"] != "UNIFIED" or not isinstance(wallet["coin"], list):
            raise ValueError("Not a unified wallet.")
        return balance

    def _read(self, client: Any, order: VenueOrder) -> list[Raw]:
        return _find(client, order, {"orderId": order.venue_id})

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        return _find(client, order, {"orderLinkId": order.client_id})

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        query = _query(client, symbol, ORDERS_A_PAGE)
        rows, cursor = _page(client, client.privateGetV5OrderRealtime, query, cursor)
        return [client.parse_order(row) for row in rows], cursor

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        query = _query(client, span.symbol, ORDERS_A_PAGE)
        rows, cursor = _by_week(client, client.privateGetV5OrderHistory, query, span, cursor)
        return [client.parse_order(row) for row in rows], cursor

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        until = timezone.now()
        if cursor is None and until - order.created_at > WINDOW:
            # Skip the weeks since the order's last update: they have no fills, and there can be
            # many.
            for found in self._read(client, order):
                until = moment(found["lastUpdateTimestamp"]) or until
        span = Span(order.symbol, order.created_at - SLACK, until + SLACK)
        return _fills(client, {"orderId": order.venue_id}, span, cursor)

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        return _fills(client, {}, span, cursor)

    def _report(self, order: Raw) -> Report:
        info = order["info"]
        # An order for an amount to spend has no quantity. ccxt makes one up from what has filled.
        unit = info.get("marketUnit") or ("quoteCoin" if order["side"] == "buy" else "baseCoin")
        if order["type"] == "market" and unit == "quoteCoin":
            order = order | {"amount": None}
        filled, cost = info.get("cumExecQty") or None, info.get("cumExecValue") or None
        return parse_report(order, filled, cost)


def _code_in(reply: Reply) -> int:
    match reply.body:
        case {"retCode": int(code)}:
            return code
    return 0


def _query(client: Any, symbol: str | None, limit: int) -> Raw:
    market = {"symbol": client.market_id(symbol)} if symbol else {}
    return {"category": "spot", "limit": limit} | market


def _find(client: Any, order: VenueOrder, by_id: Raw) -> list[Raw]:
    """Search the live list, then the history, which lags.

    The live list has few finished orders, and none after Bybit restarts.
    """
    query = _query(client, order.symbol, ORDERS_A_PAGE) | by_id
    places = [(client.privateGetV5OrderRealtime, query), (client.privateGetV5OrderHistory, query)]
    since = order.created_at - SLACK
    if WINDOW < timezone.now() - since < HISTORY:
        # Without times, the history covers the last week.
        week = {"startTime": milliseconds(since), "endTime": milliseconds(since + WINDOW)}
        places.append((client.privateGetV5OrderHistory, query | week))
    for read, asked in places:
        if rows := _page(client, read, asked, None)[0]:
            return [client.parse_order(row) for row in rows]
    return []


def _fills(client: Any, by_id: Raw, span: Span, cursor: Any) -> RawPage:
    query = _query(client, span.symbol, FILLS_A_PAGE) | by_id
    rows, cursor = _by_week(client, client.privateGetV5ExecutionList, query, span, cursor)
    # ccxt looks for the fee asset under another field name, and falls back on the asset received.
    return [client.parse_trade(row | {"feeCoin": row.get("feeCurrency")}) for row in rows], cursor


def _by_week(client: Any, read: Callable[[Raw], Raw], query: Raw, span: Span, at: Any) -> RawPage:
    """Page through a span by week, newest first. The cursor is a week's end and Bybit's cursor."""
    end, cursor = at or (milliseconds(span.until), None)
    oldest = milliseconds(max(span.since, timezone.now() - HISTORY))
    if end <= oldest:
        return [], None
    start = max(oldest, end - WINDOW // timedelta(milliseconds=1))
    rows, cursor = _page(client, read, query | {"startTime": start, "endTime": end}, cursor)
    if cursor:
        return rows, [end, cursor]
    # Weeks share their edge, as Bybit does not say which of them has that millisecond.
    return rows, [start, None] if start > oldest else None


def _page(client: Any, read: Callable[[Raw], Raw], query: Raw, cursor: str | None) -> RawPage:
    result = read(query | {"cursor": cursor} if cursor else query)["result"]
    rows = listed(client, result["list"], "result", "list")
    return rows, (rows and result.get("nextPageCursor")) or None
