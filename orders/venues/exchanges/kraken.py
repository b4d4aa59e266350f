"""Kraken spot. The errors and limits are from Kraken's spot REST documentation."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from orders.venues.base import LIMIT_OPTIONS, Market, Report, Span, Supports, VenueOrder
from orders.venues.causes import Cause, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.parsing import above_zero, dashed, milliseconds, number, undashed
from orders.venues.replies import Reply
from sibyl.core.amounts import ZERO, exact
from sibyl.core.order_types import ORDER_TYPES

# By how the error starts. Any other error leaves the outcome unknown.
REFUSALS = {
    "EAPI:Invalid key": Cause.BAD_KEY,
    "EAPI:Invalid signature": Cause.BAD_KEY,
    "EAPI:Invalid nonce": Cause.NONCE,
    "EGeneral:Permission denied": Cause.NO_PERMISSION,
    "EGeneral:Invalid arguments:volume": Cause.MARKET_RULE,
    "EGeneral:Invalid arguments:price": Cause.MARKET_RULE,
    "EGeneral:Invalid arguments": Cause.REFUSED,
    "EAccount:Invalid permissions": Cause.MARKET_CLOSED,
    "EQuery:Unknown asset pair": Cause.MARKET_CLOSED,
    "EService:Market in cancel_only mode": Cause.MARKET_CLOSED,
    "EService:Market in post_only mode": Cause.MARKET_CLOSED,
    "EService:Market in limit_only mode": Cause.MARKET_CLOSED,
    "EOrder:Insufficient funds": Cause.INSUFFICIENT_FUNDS,
    "EOrder:Order minimum not met": Cause.MARKET_RULE,
    "EOrder:Cost minimum not met": Cause.MARKET_RULE,
    "EOrder:Tick size check failed": Cause.MARKET_RULE,
    "EOrder:Invalid price": Cause.MARKET_RULE,
    "EOrder:Orders limit exceeded": Cause.MARKET_RULE,
    "EOrder:Post only order": Cause.WOULD_TAKE,
    "EOrder:Unknown order": Cause.ORDER_NOT_FOUND,
    "EOrder:Invalid order": Cause.ORDER_NOT_FOUND,
}
# The client id may be in use, so the order may well exist.
ABOUT_THE_CLIENT_ID = re.compile("cl_ord_id|duplicate|unique", re.IGNORECASE)
RATE_LIMIT = re.compile("rate limit exceeded|too many requests|throttled|lockout", re.IGNORECASE)
PERMISSIONS = {
    "query-funds": "Query funds",
    "query-open-trades": "Query open orders & trades",
    "query-closed-trades": "Query closed orders & trades",
    "close-trades": "Cancel & close orders",
}
TYPES_BY_STATUS = {"online": ORDER_TYPES, "limit_only": ("limit",)}
STOPS = {"stop-loss": "stop_market", "stop-loss-limit": "stop_limit"}
# Otherwise Kraken merges a taker's fills, and one fill could be booked under two ids.
UNMERGED = {"consolidate_taker": "false"}
FILLS_A_QUERY = 20


class Kraken(CcxtVenue):
    name = "Kraken"
    ccxt_id = "kraken"
    filled_field = "vol_exec"
    cost_field = "cost"
    supports = Supports(
        order_types=ORDER_TYPES,
        limit_options=LIMIT_OPTIONS,
        note="Give Sibyl a key of its own; it may make about one read in four seconds, "
        "and every fee is stated in the quote asset.",
    )
    needs_rising_nonces = True
    # On the lowest tier a key has 15 points, and regains one every 3 s.
    # Sibyl counts a read as 3.75 s.
    limits_each_key = True
    burst = timedelta(seconds=45)
    # Longer than a read's cost, so the tracker never uses up the rate limit that a preview needs.
    request_gap = timedelta(seconds=5)

    def refusal_in(self, reply: Reply) -> Cause | None:
        causes = [_cause_of(error) for error in _errors_in(reply)]
        is_proof = reply.status == 200 and causes and all(causes) and not reply.body.get("result")
        return causes[0] if is_proof else None

    def is_rate_limit(self, reply: Reply) -> bool:
        return super().is_rate_limit(reply) or any(map(RATE_LIMIT.search, _errors_in(reply)))

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            held = client.privatePostGetApiKeyInfo()["result"]["permissions"]
            lacking = [name for permission, name in PERMISSIONS.items() if permission not in held]
            faults = faults_of_key("modify-trades" in held, "withdraw-funds" in held)
            return faults + [f'The key lacks the permission "{name}".' for name in lacking]

    def _pace_key(self, client: Any, api: Any) -> str:
        """Orders and cancels cost no points, so they need not queue behind reads."""
        return super()._pace_key(client, api) + (":orders" if client.session.send_by else "")

    def _market(self, market: Raw) -> Market | None:
        info = market["info"]
        kinds = TYPES_BY_STATUS.get(info.get("status"), ())
        parsed = super()._market(market | {"active": kinds and "/" in market["symbol"]})
        # ccxt goes by the price's decimal places, but the tick can be coarser.
        tick = above_zero(info.get("tick_size"))
        return parsed and replace(parsed, order_types=kinds, price_step=tick or parsed.price_step)

    def _checked_candles(self, client: Any, symbol: str, candles: list[Any]) -> list[Any]:
        return listed(client, candles, "result", client.market_id(symbol))

    def _book(self, client: Any, market: Raw) -> RawBook:
        books = client.publicGetDepth({"pair": market["id"], "count": BOOK_DEPTH})["result"]
        # Kraken has been seen to answer under the market's WebSocket name.
        book = books.get(market["id"]) or books[market["info"]["wsname"]]
        return book["bids"], book["asks"]

    @exact
    def _balance(self, client: Any) -> Raw:
        """Read balances directly.

        Without its currency list, ccxt mistakes the old LUNA for the new.
        """
        free: defaultdict[str, Decimal] = defaultdict(Decimal)
        used: defaultdict[str, Decimal] = defaultdict(Decimal)
        for name, row in client.privatePostBalanceEx()["result"].items():
            # Balances that earn rewards automatically, such as "XBT.F", can still be traded.
            asset = client.common_currency_code(name.removesuffix(".F"))
            held = number(row.get("hold_trade")) or ZERO
            free[asset] += (number(row["balance"]) or ZERO) - held
            used[asset] += held
        return {"free": free, "used": used}

    def _order_params(self, order: VenueOrder) -> Raw:
        # A sell would pay its fee in the base asset, while its fills state it in the quote.
        own = {"clientOrderId": dashed(order.client_id), "oflags": "fciq"}
        return super()._order_params(order) | own

    def _create(self, client: Any, order: VenueOrder) -> Raw:
        """The reply has only the id. ccxt guesses the terms from a sentence meant for people."""
        created: Raw = client.parse_order({"id": super()._create(client, order)["id"]})
        return created

    def _cancel(self, client: Any, order: VenueOrder) -> bool:
        result = client.privatePostCancelOrder({"txid": order.venue_id})["result"]
        return result.get("count") == 1 or result.get("pending") is True

    def _read(self, client: Any, order: VenueOrder) -> list[Raw]:
        return _orders(client, client.privatePostQueryOrders({"txid": order.venue_id})["result"])

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        # The open ones first, so that an order that ends meanwhile is in the second list.
        wanted = {"cl_ord_id": dashed(order.client_id)}
        still_open = client.privatePostOpenOrders(wanted)["result"]["open"]
        finished = client.privatePostClosedOrders(wanted)["result"]["closed"]
        return _orders(client, still_open | finished)

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        orders = _orders(client, client.privatePostOpenOrders()["result"]["open"])
        return [order for order in orders if symbol in (None, order["symbol"])], None

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        query = {"txid": order.venue_id, "trades": "true", **UNMERGED}
        found = client.privatePostQueryOrders(query)["result"].get(order.venue_id, {})
        ids, fills = found.get("trades") or [], []
        for start in range(0, len(ids), FILLS_A_QUERY):
            batch = ",".join(ids[start : start + FILLS_A_QUERY])
            fills += _fills(client, client.privatePostQueryTrades({"txid": batch})["result"])
        return fills, None

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        query = _window(span, cursor) | {"closetime": "close"}
        result = client.privatePostClosedOrders(query)["result"]
        return _page(_orders(client, result["closed"]), result, cursor)

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        result = client.privatePostTradesHistory(_window(span, cursor) | UNMERGED)["result"]
        return _page(_fills(client, result["trades"]), result, cursor)

    def _report(self, order: Raw) -> Report:
        # ccxt calls a stop-loss a market order, and gives `userref` as the client id.
        terms = order["info"].get("descr", {})
        kind = terms.get("ordertype")
        client_id = undashed(order["info"].get("cl_ord_id"))
        price, trigger = order["price"] if kind == "limit" else None, None
        if kind in STOPS:
            # Not the order's `stopprice`, which becomes the price of the trade that fired it.
            kind, price, trigger = STOPS[kind], terms.get("price2"), terms["price"]
        stated = {"type": kind, "price": price, "triggerPrice": trigger, "clientOrderId": client_id}
        if isinstance(notes := order["info"].get("misc"), str):
            stated["isTriggered"] = "stopped" in notes.split(",")
        return super()._report(order | stated)


def _errors_in(reply: Reply) -> list[str]:
    errors = reply.fields.get("error")
    return [str(error) for error in errors] if isinstance(errors, list) else []


def _cause_of(error: str) -> Cause | None:
    if ABOUT_THE_CLIENT_ID.search(error):
        return None
    return next((cause for start, cause in REFUSALS.items() if error.startswith(start)), None)


def _orders(client: Any, rows: Raw) -> list[Raw]:
    """Parse orders. Margin and quote-sized orders get no symbol, which keeps them off lists."""
    orders = [client.parse_order(row | {"id": txid}) for txid, row in rows.items()]
    return [order if _is_plain(order["info"]) else order | {"symbol": None} for order in orders]


def _is_plain(row: Raw) -> bool:
    return row["descr"].get("leverage", "none") == "none" and "viqc" not in row.get("oflags", "")


def _fills(client: Any, rows: Raw) -> list[Raw]:
    """Parse fills. Margin fills get no symbol, which keeps them off lists."""
    fills = [client.parse_trade(row | {"id": txid}) for txid, row in rows.items()]
    return [fill | {"symbol": None} if _is_on_margin(fill["info"]) else fill for fill in fills]


def _is_on_margin(row: Raw) -> bool:
    return bool(number(row.get("margin"))) or "closing" in row.get("misc", "")


def _window(span: Span, offset: int | None) -> Raw:
    """The span in whole seconds, with an exclusive start.

    A late row can make pages repeat rows, but never skip one.
    """
    start, end = (milliseconds(at) // 1000 for at in (span.since, span.until))
    return {"start": start - 1, "end": end + 1, "ofs": offset or 0}


def _page(items: list[Raw], result: Raw, offset: int | None) -> RawPage:
    read = (offset or 0) + len(items)
    is_last = not items or ("count" in result and read >= int(result["count"]))
    return items, None if is_last else read
