"""Bybit spot, on a unified account."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.bybit import ADDRESS_LIMIT, OVERLOADED, REFUSALS
from orders.venues.errors import NotSent, VenueError
from orders.venues.movements import bybit as movements
from orders.venues.pacing import Limit
from orders.venues.parsing import above_zero, milliseconds, moment, parse_report, unborrowed
from orders.venues.replies import Reply
from orders.venues.streams.bybit import BybitStreams
from orders.venues.types import Market, Movement, Report, Span, VenueOrder
from sibyl.access.credentials import Credentials
from sibyl.core.amounts import Funds
from sibyl.core.errors import Conflict

NOT_UNIFIED = "This Bybit account is not a Unified Trading Account. Upgrade it at Bybit."
ORDERS_A_PAGE, FILLS_A_PAGE = 50, 100
# One request covers a week at most, and none may reach back two years.
WINDOW, HISTORY = timedelta(days=7), timedelta(days=729)
# For the difference between Bybit's clock and this one.
SLACK = timedelta(minutes=5)
# An address may make 600 requests in 5 s, whatever the accounts and the hosts, or it is banned.
ADDRESS_COST, BAN = timedelta(milliseconds=11), timedelta(minutes=10)


class Bybit(CcxtVenue):
    name = "Bybit"
    ccxt_id = "bybit"
    stream_dialect = BybitStreams()
    options = {
        "defaultType": "spot",
        "fetchMarkets": {"types": ["spot"]},
        # With this and "enableUnifiedAccount" both set, ccxt makes no requests to find them out.
        "enableUnifiedMargin": False,
    }
    candles_path = ("result", "list")
    supports = Supports(
        limit_options=LIMIT_OPTIONS,
        movements="transfers into and out of the trading wallet, airdrops and fee refunds",
        note="It needs a Unified Trading Account, keeps 2 years of history, and may forget an "
        "order a day after it is canceled with nothing filled.",
    )
    # Bybit limits each endpoint per second. This burst keeps each within its limit.
    burst = timedelta(milliseconds=200)
    limits_each_key = True

    def code_in(self, reply: Reply) -> str:
        code = reply.fields.get("retCode")
        return str(code) if code and isinstance(code, int) else ""

    def refusal_in(self, reply: Reply) -> Cause | None:
        text = reply.text.lower()
        # A wrong key can get this, with no body.
        if reply.status == 401 and not text.strip():
            return Cause.BAD_KEY
        if reply.status == 403 and "access too frequent" in text:
            return Cause.RATE_LIMIT
        # Whatever the code, a client id that is in use means that the order may well exist.
        return None if "duplicate" in text else REFUSALS.get(self.code_in(reply))

    def is_rate_limit(self, reply: Reply) -> bool:
        return super().is_rate_limit(reply) or self.code_in(reply) == OVERLOADED

    def ban_in(self, reply: Reply) -> timedelta | None:
        # Bybit also answers 403 to an address in a country that it does not serve.
        has_other_cause = self.code_in(reply) or "country" in reply.text.lower()
        return BAN if reply.status == 403 and not has_other_cause else None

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

    def _weight(
        self, client: Any, api: Any, method: str, path: str, params: Any, config: Any
    ) -> Any:
        """The log may be read 25 times a second. ccxt's weight for it allows 30."""
        own = {"cost": 2} if path == "v5/account/transaction-log" else config
        return super()._weight(client, api, method, path, params, own)

    def _limits(self, client: Any, is_private: bool, cost: timedelta) -> list[Limit]:
        limits = super()._limits(client, is_private, cost)
        return limits + [Limit(self._address_key, ADDRESS_COST, self.burst)] * is_private

    def _keys_to_pause(self, client: Any, reply: Reply, limits: list[Limit]) -> list[str]:
        is_address = reply.status == 403 or self.code_in(reply) == ADDRESS_LIMIT
        return [self._address_key if is_address else limits[0].key]

    def _new_client(self, credentials: Credentials | None) -> Any:
        client = super()._new_client(credentials)
        client.sign = partial(_without_broker_tag, client.sign)
        return client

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
        # Bybit's balance includes borrowed coins.
        debts = {client.safe_currency_code(r["coin"]): r.get("spotBorrow") for r in wallet["coin"]}
        parts = [*(balance[part] for part in ("free", "used", "total")), debts]
        return unborrowed({asset: [part[asset] for part in parts] for asset in debts})

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        return movements.read(client, since)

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
        week: list[Any] = cursor[0] if cursor else [milliseconds(span.until), None]
        fills, following = _fills(client, {"orderId": order.venue_id}, span, week)
        # A fill outside the week shows that Bybit ignores the times: other weeks would repeat it.
        start = week[0] - WINDOW // timedelta(milliseconds=1)
        is_outside = any(not start <= fill["timestamp"] <= week[0] for fill in fills)
        is_whole = is_outside or bool(cursor and cursor[1])
        is_last = following is None or (is_whole and following[1] is None)
        return fills, None if is_last else (following, is_whole)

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


class BybitEu(Bybit):
    name, hostname = "Bybit EU", "bybit.eu"


class BybitGeorgia(Bybit):
    name, hostname = "Bybit Georgia", "bybitgeorgia.ge"


class BybitIndonesia(Bybit):
    name, hostname = "Bybit Indonesia", "bybit.id"


class BybitJapan(Bybit):
    name, hostname = "Bybit Japan", "manepa.jp"


class BybitKazakhstan(Bybit):
    name, hostname = "Bybit Kazakhstan", "bybit.kz"


class BybitNetherlands(Bybit):
    name, hostname = "Bybit Netherlands", "bybit.nl"


class BybitTurkey(Bybit):
    name, hostname = "Bybit Turkey", "bybit.tr"


class BybitUae(Bybit):
    name, hostname = "Bybit UAE", "bybit.ae"


def _without_broker_tag(sign: Callable[..., Raw], *args: Any) -> Raw:
    """ccxt names itself as the broker of every order, and has no option to stop that."""
    request = sign(*args)
    (request["headers"] or {}).pop("Referer", None)
    return request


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
