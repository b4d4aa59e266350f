"""Kraken spot. The limits are from Kraken's spot REST documentation."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from orders.venues import pacing
from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.kraken import (
    ABOUT_THE_CLIENT_ID,
    LOCKOUT,
    PAIR_LIMIT,
    RATE_LIMIT,
    REFUSALS,
    THROTTLED_UNTIL,
)
from orders.venues.errors import VenueError
from orders.venues.movements import kraken as movements
from orders.venues.pacing import Limit
from orders.venues.parsing import above_zero, dashed, milliseconds, number, undashed
from orders.venues.replies import Reply
from orders.venues.streams.kraken import KrakenStreams
from orders.venues.types import Market, Movement, Report, Span, VenueOrder
from sibyl.access.credentials import Credentials
from sibyl.core.amounts import ZERO, exact, plain
from sibyl.core.batches import in_batches
from sibyl.core.order_types import ORDER_TYPES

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
LOCKOUT_LENGTH = timedelta(minutes=15)
# Each pair has a counter of its own. On the lowest tier it may reach 60, and falls by one a second.
POINT, TOP = timedelta(seconds=1), 60
# A cancel's points, by the seconds that the order's age is under. An older order's cancel is free.
CANCEL_POINTS = {5: 8, 10: 6, 15: 5, 45: 4, 90: 2, 300: 1}
# New orders stop short, so that there is always room for a cancel.
MAX_FOR_CANCELS, MAX_FOR_ORDERS = 59, 51


class Kraken(CcxtVenue):
    name = "Kraken"
    ccxt_id = "kraken"
    stream_dialect = KrakenStreams()
    filled_field = "vol_exec"
    cost_field = "cost"
    supports = Supports(
        order_types=ORDER_TYPES,
        limit_options=LIMIT_OPTIONS,
        movements="deposits, withdrawals, transfers and rewards",
        note="Give Sibyl a key of its own; it may make about one read in four seconds, "
        "and every fee is stated in the quote asset.",
    )
    needs_rising_nonces = True
    # On the lowest tier a key has 15 points, and regains one every 3 s.
    # Sibyl counts a read as 3.75 s.
    limits_each_key = True
    burst = timedelta(seconds=45)
    most_cancels_for_a_close = 4
    cancel_batch_size = 50
    # Longer than a read's cost, so the tracker never uses up the rate limit that a preview needs.
    request_gap = timedelta(seconds=5)
    reads_worth_a_list = 3

    def code_in(self, reply: Reply) -> str:
        """The category and the kind of the first error. Free text can follow them."""
        return ":".join(next(iter(_errors_in(reply)), "").split(":")[:2])

    def refusal_in(self, reply: Reply) -> Cause | None:
        causes = [_cause_of(error) for error in _errors_in(reply)]
        is_proof = reply.status == 200 and causes and all(causes) and not reply.body.get("result")
        return causes[0] if is_proof else None

    def is_rate_limit(self, reply: Reply) -> bool:
        return super().is_rate_limit(reply) or any(map(RATE_LIMIT.search, _errors_in(reply)))

    def ban_in(self, reply: Reply) -> timedelta | None:
        if self.code_in(reply) == LOCKOUT:
            return LOCKOUT_LENGTH
        if not (throttled := THROTTLED_UNTIL.match(next(iter(_errors_in(reply)), ""))):
            return None
        wait = datetime.fromtimestamp(int(throttled[1]), UTC) - timezone.now()
        return min(wait, LOCKOUT_LENGTH) if wait > timedelta(0) else None

    def wait_before_cancel(self, order: VenueOrder) -> timedelta:
        return pacing.wait_for(self._pair_limit(self._client, order, is_cancel=True))

    def read(self, order: VenueOrder) -> Report | None:
        report = super().read(order)
        return report and _with_trigger(report, order)

    def search(self, order: VenueOrder) -> Sequence[Report]:
        return [_with_trigger(report, order) for report in super().search(order)]

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            held = client.privatePostGetApiKeyInfo()["result"]["permissions"]
            lacking = [name for permission, name in PERMISSIONS.items() if permission not in held]
            faults = faults_of_key("modify-trades" in held, "withdraw-funds" in held)
            return faults + [f'The key lacks the permission "{name}".' for name in lacking]

    def _limits(self, client: Any, is_private: bool, cost: timedelta) -> list[Limit]:
        """Orders and cancels cost none of the key's points, so they do not queue behind reads."""
        if not (write := client.write_under_way):
            limits = super()._limits(client, is_private, cost)
            return [replace(limit, is_only_for_reads=is_private) for limit in limits]
        any_pair = Limit(self._writes_key(client), timedelta(0), self.burst)
        if len(write.orders) > 1:
            return [any_pair, *self._batch_limits(client, write.orders)]
        return [self._pair_limit(client, write.orders[0], is_cancel=write.is_cancel), any_pair]

    def _pair_limit(self, client: Any, order: VenueOrder, *, is_cancel: bool) -> Limit:
        key = self._pair_key(client, order.symbol)
        if not is_cancel:
            return Limit(key, POINT, (MAX_FOR_ORDERS - 1) * POINT, holds_place=False)
        points = _cancel_points(order)
        # A free cancel waits for nothing, however many others are waiting.
        burst = (MAX_FOR_CANCELS - points) * POINT if points else timedelta(days=1)
        return Limit(key, points * POINT, burst)

    def _batch_limits(self, client: Any, orders: Sequence[VenueOrder]) -> list[Limit]:
        """Kraken takes a batch whatever the pairs' counters, and raises each to its top at most."""
        points: Counter[str] = Counter()
        for order in orders:
            points[self._pair_key(client, order.symbol)] += _cancel_points(order)
        return [Limit(key, n * POINT, TOP * POINT, never_waits=True) for key, n in points.items()]

    def _pair_key(self, client: Any, symbol: str) -> str:
        return f"{self._own_key(client)}:{symbol}"

    def _writes_key(self, client: Any) -> str:
        return f"{self._own_key(client)}:orders"

    def _keys_to_pause(self, client: Any, reply: Reply, limits: list[Limit]) -> list[str]:
        if limits[0].key != self._address_key and self.ban_in(reply):
            return [self._own_key(client), self._writes_key(client)]
        if client.write_under_way and self.code_in(reply) != PAIR_LIMIT:
            return [self._writes_key(client)]
        return [limit.key for limit in limits if limit.never_waits] or [limits[0].key]

    def _end_bans(self, client: Any, keys: list[str]) -> None:
        if keys and keys != [self._address_key]:
            keys = [self._own_key(client), self._writes_key(client)]
        super()._end_bans(client, keys)

    def _new_client(self, credentials: Credentials | None) -> Any:
        client = super()._new_client(credentials)
        # ccxt would give the old Augur token the name of the new, which Kraken calls REPV2.
        client.commonCurrencies["XREP"] = "REPV1"
        return client

    def _load_markets(self, client: Any) -> Mapping[str, Any]:
        """Kraken keeps some assets to fewer places than their pairs allow."""
        steps = {}
        # Without these, orders can still be read and canceled.
        with suppress(VenueError), self._calling(client=client):
            assets = client.publicGetAssets()["result"].items()
            steps = {name: Decimal(1).scaleb(-int(row["decimals"])) for name, row in assets}
        markets = super()._load_markets(client)
        for market in markets.values():
            step, precision = steps.get(market["info"]["base"]), market["precision"]
            if step and step > (number(precision["amount"]) or step):
                precision["amount"] = plain(step)
        return markets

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
        reply = client.privatePostBalanceEx()
        # An account that was never funded gets no result.
        for name, row in ({} if reply == {"error": []} else reply["result"]).items():
            asset = movements.asset_named(client, name)
            held = number(row.get("hold_trade")) or ZERO
            free[asset] += (number(row["balance"]) or ZERO) - held
            used[asset] += held
        return {"free": free, "used": used}

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        return movements.read(client, since)

    def _with_transaction_ids(self, client: Any, found: list[Movement]) -> list[Movement]:
        return movements.with_transaction_ids(client, found)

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

    def _cancel_batch(self, client: Any, orders: Sequence[VenueOrder]) -> list[str]:
        """The reply has only a count. Unless that is all of them, it names no order."""
        ids = [str(order.venue_id) for order in orders]
        result = client.privatePostCancelOrderBatch({"orders": ids})["result"]
        return ids if result["count"] == len(ids) else []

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
        for batch in map(",".join, in_batches(ids, FILLS_A_QUERY)):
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
            if kind == "stop_limit" and not above_zero(price):
                # Once it has fired, `price` may be the limit, so it does not give the trigger.
                price, trigger = above_zero(order["info"].get("limitprice")) or trigger, None
        stated = {"type": kind, "price": price, "triggerPrice": trigger, "clientOrderId": client_id}
        if isinstance(notes := order["info"].get("misc"), str):
            stated["isTriggered"] = "stopped" in notes.split(",")
        return super()._report(order | stated)


def _with_trigger(report: Report, order: VenueOrder) -> Report:
    """A stop-limit of Sibyl's that no longer shows its trigger is known by its client id."""
    is_lost = report.order_type == "stop_limit" and report.trigger_price is None
    is_ours = report.client_id == order.client_id
    return replace(report, trigger_price=order.trigger_price) if is_lost and is_ours else report


def _cancel_points(order: VenueOrder) -> int:
    # The order reached Kraken a little after its time.
    age = timezone.now() - order.created_at - timedelta(seconds=1)
    return next((n for under, n in CANCEL_POINTS.items() if age.total_seconds() < under), 0)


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
