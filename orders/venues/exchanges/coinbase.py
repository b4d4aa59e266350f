"""Coinbase Advanced Trade. The names are from the reference of its brokerage API, version 3."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.coinbase import ERRORS, FAILURES
from orders.venues.exchanges.coinbase_aliases import as_ordered, as_recorded
from orders.venues.exchanges.coinbase_keys import usable_secret
from orders.venues.movements import coinbase as movements
from orders.venues.pacing import Limit, take_turn
from orders.venues.parsing import parse_market
from orders.venues.replies import Reply
from orders.venues.streams.coinbase import CoinbaseStreams
from orders.venues.types import Execution, Market, Movement, Page, Report, Span, VenueOrder
from sibyl.access.credentials import Credentials
from sibyl.core.amounts import plain

REASON_FIELDS = ("new_order_failure_reason", "error", "preview_failure_reason", "failure_reason")
# ccxt has no word for the queued states, and calls an expired or failed order canceled.
STATUSES = {
    **dict.fromkeys(("PENDING", "QUEUED", "OPEN", "CANCEL_QUEUED", "EDIT_QUEUED"), "open"),
    "FILLED": "closed",
    "CANCELLED": "canceled",
    "EXPIRED": "expired",
    "FAILED": "rejected",
}
LIMITS = {"GTC": "limit_limit_gtc", "IOC": "sor_limit_ioc", "FOK": "limit_limit_fok"}
# With the opposite direction, a stop is a take-profit order.
STOP_DIRECTIONS = {"buy": "STOP_DIRECTION_STOP_UP", "sell": "STOP_DIRECTION_STOP_DOWN"}
TRIGGER_STATUSES = {"STOP_PENDING": False, "STOP_TRIGGERED": True}
PAGE_SIZE = 250
# A request's token holds for two minutes from this server's time.
LEAST_SKEW, MAX_SKEW = timedelta(seconds=-5), timedelta(minutes=2)
# So Coinbase cannot have dated an order further than this from when it was sent.
SEARCH_MARGIN = timedelta(minutes=10)
# A key may make 10,000 requests an hour to API v2.
V2_COST, V2_BURST = timedelta(milliseconds=450), timedelta(seconds=10)


class Coinbase(CcxtVenue):
    name = "Coinbase"
    ccxt_id = "coinbase"
    stream_dialect = CoinbaseStreams()
    filled_field = "filled_size"
    cost_field = "filled_value"
    candles_path = ("candles",)
    level_fields = ("price", "size")
    supports = Supports(
        order_types=("market", "limit", "stop_limit"),
        limit_options=LIMIT_OPTIONS,
        movements="deposits, withdrawals, transfers and rewards",
        recovery="by scanning its orders",
        note="Fills that Coinbase later reverses or corrects stay as first reported.",
    )
    # The fee is held on top of the cost, and the lowest tier's is above 1%.
    buy_margin = Decimal("0.015")
    limits_each_key = True
    hides_missing_permission = True
    # Coinbase takes 100, but a batch holds the write lock while its attempts are stored.
    cancel_batch_size = 50
    # ccxt gives the limits as 30 private and 10 public requests a second. This burst stays within
    # them.
    burst = timedelta(milliseconds=125)

    def code_in(self, reply: Reply) -> str:
        reasons = _reasons_in(reply.fields) or [str(reply.fields.get("error") or "")]
        return next((each for each in reasons if not each.endswith("FAILURE_REASON")), reasons[0])

    def refusal_in(self, reply: Reply) -> Cause | None:
        match reply.status, reply.body:
            case 429, {"errors": [{"id": "rate_limit_exceeded"}]}:
                return Cause.RATE_LIMIT
            case 403, {"errors": [{"id": "invalid_scope"}]}:
                return Cause.NO_PERMISSION
        text = reply.text.lower()
        if reply.status == 401 and (text.strip() == "unauthorized" or isinstance(reply.body, dict)):
            # A wrong key and a token that is out of date get the same answer.
            is_skewed = reply.skew is not None and not LEAST_SKEW < reply.skew < MAX_SKEW
            return Cause.CLOCK_SKEW if is_skewed else Cause.BAD_KEY
        if not isinstance(reply.body, dict) or "duplicate" in text:
            return None
        if reply.status == 404 and "order with this orderid was not found" in text:
            return Cause.ORDER_NOT_FOUND
        causes = (FAILURES.get(each.removeprefix("PREVIEW_")) for each in _reasons_in(reply.body))
        general = ERRORS.get((reply.status, str(reply.body.get("error"))))
        return next(filter(None, causes), general)

    def read(self, order: VenueOrder) -> Report | None:
        report = super().read(order)
        return report and as_ordered(self._client, order, [report])[0]

    def search(self, order: VenueOrder) -> Sequence[Report]:
        return as_ordered(self._client, order, super().search(order))

    def order_fills(self, order: VenueOrder) -> Sequence[Execution]:
        return as_ordered(self._client, order, super().order_fills(order))

    def open_orders(self, symbol: str | None) -> Sequence[Report]:
        return as_recorded(self._client, self.account, super().open_orders(symbol))

    def orders_page(self, span: Span, cursor: Any) -> Page[Report]:
        page = super().orders_page(span, cursor)
        return replace(page, items=as_recorded(self._client, self.account, page.items))

    def fills_page(self, span: Span, cursor: Any) -> Page[Execution]:
        page = super().fills_page(span, cursor)
        return replace(page, items=as_recorded(self._client, self.account, page.items))

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            key = client.v3PrivateGetBrokerageKeyPermissions()
            return faults_of_key(key["can_trade"], key["can_transfer"])

    def _new_client(self, credentials: Credentials | None) -> Any:
        mended = credentials and replace(credentials, secret=usable_secret(credentials.secret))
        return super()._new_client(mended)

    def _load_markets(self, client: Any) -> Mapping[str, Any]:
        # ccxt would load the futures too.
        products = client.v3PublicGetBrokerageMarketProducts({"product_type": "SPOT"})["products"]
        parsed = [client.parse_spot_market(product, {}) for product in products]
        markets: Mapping[str, Any] = client.set_markets([market for market in parsed if market])
        return markets

    def _market(self, market: Raw) -> Market | None:
        return tradable(market)

    def _ticker(self, client: Any, symbol: str) -> Raw:
        ticker = super()._ticker(client, symbol)
        # A USDC market shares the book of its USD alias, so a trade there may bear either name.
        alias = client.market(symbol)["info"].get("alias")
        is_alias = alias and ticker["info"].get("product_id") == alias
        return ticker | {"symbol": symbol} if is_alias else ticker

    def _book(self, client: Any, market: Raw) -> RawBook:
        query = {"product_id": market["id"], "limit": BOOK_DEPTH}
        book = client.v3PublicGetBrokerageMarketProductBook(query)["pricebook"]
        if book["product_id"] not in (market["id"], market["info"].get("alias") or market["id"]):
            raise ValueError("Not this market's book.")
        return book["bids"], book["asks"]

    def _wallets(self, client: Any) -> list[Raw]:
        # ccxt's own paging would take a garbled page for the last.
        read = partial(_page, client, client.v3PrivateGetBrokerageAccounts, "accounts", {})
        return self._all_pages(read)

    def _fee_rates(self, client: Any, symbol: str) -> Raw | None:
        rates: Raw = client.fetch_trading_fees()[symbol]
        return rates

    def _balance(self, client: Any) -> Raw:
        balance: Raw = client.parse_custom_balance({"accounts": self._wallets(client)})
        return balance

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        limit = Limit(f"{self._own_key(client)}:v2", V2_COST, V2_BURST)
        wallets = movements.in_use(client, self._wallets(client), since, held)
        return movements.read(client, since, wallets, partial(take_turn, limit, self.name))

    def _weight(
        self, client: Any, api: Any, method: str, path: str, params: Any, config: Any
    ) -> Any:
        """API v2 is paced on its own. At ccxt's weight, each request would hold up an order."""
        return 1 if api[0] == "v2" else super()._weight(client, api, method, path, params, config)

    def _create(self, client: Any, order: VenueOrder) -> Raw:
        # ccxt's create_order makes up a client id, and turns a market buy into an amount to spend.
        reply = client.v3PrivatePostBrokerageOrders(
            {
                "client_order_id": order.client_id,
                "product_id": client.market_id(order.symbol),
                "side": order.side.upper(),
                "order_configuration": _configuration(order),
            }
        )
        if reply["success"] is not True:
            raise ValueError("Not an accepted order.")
        created: Raw = client.parse_order(reply["success_response"])
        return created

    def _cancel_batch(self, client: Any, orders: Sequence[VenueOrder]) -> list[str]:
        # Not ccxt's cancel_orders, which raises if any one of them fails.
        asked = {"order_ids": [order.venue_id for order in orders]}
        results = client.v3PrivatePostBrokerageOrdersBatchCancel(asked)["results"]
        return [result["order_id"] for result in results if result["success"] is True]

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        window = {
            **_only(client, order.symbol),
            "start_date": timestamp(order.created_at - SEARCH_MARGIN),
            "end_date": timestamp(order.created_at + SEARCH_MARGIN),
        }
        # Dates are documented not to apply to open orders, so those are asked for by status.
        orders = self._all_pages(partial(self._open_page, client, order.symbol))
        orders += self._all_pages(partial(_orders, client, window))
        return [each for each in orders if each["clientOrderId"] == order.client_id]

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        return _orders(client, {"order_status": "OPEN", **_only(client, symbol)}, cursor)

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        return _orders(client, {"start_date": timestamp(span.since)}, cursor)

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        return _fills(client, {"order_ids": order.venue_id}, cursor)

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        return _fills(client, {"start_sequence_timestamp": timestamp(span.since)}, cursor)

    def _report(self, order: Raw) -> Report:
        # ccxt knows only some configurations, and calls a stop a limit.
        info = order["info"]
        configurations = info.get("order_configuration") or {}
        name = next((name for name, terms in configurations.items() if isinstance(terms, dict)), "")
        terms = configurations.get(name, {})
        kind = order["type"] and info["order_type"].lower()
        if kind == "stop_limit" or terms.get("stop_price"):
            is_stop_loss = terms.get("stop_direction") == STOP_DIRECTIONS[order["side"]]
            kind = "stop_limit" if is_stop_loss else "triggered"
        stated = {
            "amount": terms.get("base_size") or None,
            "price": terms.get("limit_price") or None,
            "type": kind,
            "timeInForce": name.rpartition("_")[2].upper(),
            "postOnly": terms.get("post_only", False) if terms else None,
            "status": STATUSES.get(info.get("status")),
            "isTriggered": TRIGGER_STATUSES.get(str(info.get("trigger_status"))),
        }
        return super()._report(order | stated)

    def _execution(self, trade: Raw) -> Execution:
        # For a size in the quote asset, ccxt works the price out again from a rounded quantity.
        info = trade["info"]
        return super()._execution(trade | {"id": info["entry_id"], "price": info["price"]})


def tradable(market: Raw) -> Market | None:
    """The market, restricted by its trading mode. Coinbase Exchange has the same modes."""
    info, parsed = market["info"], parse_market(market)
    if parsed is None or any(map(info.get, ("trading_disabled", "is_disabled", "cancel_only"))):
        return None
    is_limit_only = info.get("limit_only") or info.get("post_only") or info.get("auction_mode")
    return replace(parsed, order_types=("limit",)) if is_limit_only else parsed


def timestamp(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _configuration(order: VenueOrder) -> Raw:
    terms: Raw = {"base_size": plain(order.quantity)}
    if order.order_type == "market":
        return {"market_market_ioc": terms}
    if order.limit_price is None:
        raise ValueError("Coinbase has no stop-market.")
    terms["limit_price"] = plain(order.limit_price)
    if order.trigger_price:
        terms["stop_price"] = plain(order.trigger_price)
        terms["stop_direction"] = STOP_DIRECTIONS[order.side]
        return {"stop_limit_stop_limit_gtc": terms}
    return {LIMITS[order.time_in_force]: terms | {"post_only": True} if order.post_only else terms}


def _only(client: Any, symbol: str | None) -> Raw:
    """The filter for one market. A market with an alias gets none: its orders can bear either."""
    market = client.market(symbol) if symbol else None
    return {"product_ids": market["id"]} if market and not market["info"].get("alias") else {}


def _reasons_in(body: Raw) -> list[str]:
    match body:
        case {"success": False, "error_response": dict(failure)}:
            pass
        case {"results": [{"success": False} as failure]}:
            pass
        case _:
            return []
    return [str(failure[field]) for field in REASON_FIELDS if failure.get(field)]


def _page(client: Any, endpoint: Any, name: str, query: Raw, cursor: Any) -> RawPage:
    reply = endpoint({"limit": PAGE_SIZE, **query} | ({"cursor": cursor} if cursor else {}))
    rows = listed(client, reply[name], name)
    # Fills have no `has_next`: they end with an empty cursor or an empty page.
    if not reply.get("has_next", rows and reply.get("cursor")):
        return rows, None
    if not reply["cursor"]:
        raise ValueError("No way to the next page.")
    return rows, reply["cursor"]


def _orders(client: Any, query: Raw, cursor: Any) -> RawPage:
    endpoint = client.v3PrivateGetBrokerageOrdersHistoricalBatch
    rows, cursor = _page(client, endpoint, "orders", query | {"product_type": "SPOT"}, cursor)
    return [client.parse_order(row) for row in rows], cursor


def _fills(client: Any, query: Raw, cursor: Any) -> RawPage:
    endpoint = client.v3PrivateGetBrokerageOrdersHistoricalFills
    rows, cursor = _page(client, endpoint, "fills", query, cursor)
    # A reversal or a correction repeats an earlier fill, which would then count twice.
    trades = [row for row in rows if row.get("trade_type") not in ("REVERSAL", "CORRECTION")]
    return [client.parse_trade(row) for row in trades], cursor
