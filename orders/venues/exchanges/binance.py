"""Binance spot. The codes are from errors.md in Binance's spot API documentation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from orders.venues.base import (
    LIMIT_OPTIONS,
    Market,
    Quote,
    Report,
    Span,
    Supports,
    VenueError,
    VenueOrder,
)
from orders.venues.causes import Cause, cause_in, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.parsing import above_zero, milliseconds
from orders.venues.replies import Reply
from sibyl.access.models import Mode
from sibyl.core.amounts import exact
from sibyl.core.order_types import ORDER_TYPES

# Each is raised before, or instead of, acting. Any other code leaves the outcome unknown.
REFUSALS = {
    -1013: Cause.MARKET_RULE,
    -1021: Cause.CLOCK_SKEW,
    -1022: Cause.BAD_KEY,
    -1100: Cause.REFUSED,
    -1102: Cause.REFUSED,
    -1111: Cause.MARKET_RULE,
    -1121: Cause.MARKET_CLOSED,
    -2010: Cause.REFUSED,
    -2011: Cause.REFUSED,
    -2013: Cause.ORDER_NOT_FOUND,
    -2014: Cause.BAD_KEY,
    -2015: Cause.BAD_KEY,
}
# The matching engine's codes, -2010 and -2011, tell their causes apart only by message.
MESSAGES = {
    # The client id is in use, so the order may well exist.
    "duplicate order": None,
    "insufficient balance": Cause.INSUFFICIENT_FUNDS,
    "unknown order": Cause.ORDER_NOT_FOUND,
    "market is closed": Cause.MARKET_CLOSED,
    "for this account": Cause.MARKET_CLOSED,
    "filter failure": Cause.MARKET_RULE,
    "would immediately match": Cause.WOULD_TAKE,
    "would trigger immediately": Cause.WOULD_TRIGGER,
}
KINDS = {
    "MARKET": "market",
    "LIMIT": "limit",
    "STOP_LOSS": "stop_market",
    "STOP_LOSS_LIMIT": "stop_limit",
}
PAGE_SIZE = 1000


class Binance(CcxtVenue):
    name = "Binance"
    ccxt_id = "binance"
    options = {
        "fetchMarkets": {"types": ["spot"]},
        "fetchMargins": False,
        "fetchOpenOrders": {"warnWithoutSymbol": False},
        # Binance itself drops a request that took longer than this to arrive.
        "recvWindow": 5000,
    }
    filled_field = cancel_filled_field = "executedQty"
    cost_field = "cummulativeQuoteQty"
    reports_carry_fills = True
    lists_by_market = True
    supports = Supports(
        order_types=ORDER_TYPES,
        limit_options=LIMIT_OPTIONS,
        note="Past orders and fills are listed one market at a time.",
    )
    # Binance's rate limit is per minute. This burst keeps every minute within it.
    burst = timedelta(seconds=12)

    def refusal_in(self, reply: Reply) -> Cause | None:
        code = reply.fields.get("code")
        if reply.status not in (400, 401) or not isinstance(code, int) or code not in REFUSALS:
            return None
        return cause_in(reply.fields.get("msg"), MESSAGES, otherwise=REFUSALS[code])

    @exact
    def price_band(self, quote: Quote, side: str) -> tuple[Decimal | None, Decimal | None]:
        """Multiples of the recent average price, from the market's PERCENT_PRICE filters."""
        info = self._client.market(quote.symbol)["info"]
        filters = {each["filterType"]: each for each in info["filters"]}
        if band := filters.get("PERCENT_PRICE_BY_SIDE"):
            prefix = "bidMultiplier" if side == "buy" else "askMultiplier"
        elif band := filters.get("PERCENT_PRICE"):
            prefix = "multiplier"
        else:
            return None, None
        reference = quote.last
        if band.get("avgPriceMins"):
            # If this fails, the last price stands in: Binance enforces its band in any case.
            with suppress(VenueError), self._calling() as client:
                reference = above_zero(
                    client.publicGetAvgPrice({"symbol": info["symbol"]})["price"]
                )
        down, up = above_zero(band.get(f"{prefix}Down")), above_zero(band.get(f"{prefix}Up"))
        return reference and down and reference * down, reference and up and reference * up

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            key = client.sapiGetAccountApiRestrictions()
            return faults_of_key(key["enableSpotAndMarginTrading"], key["enableWithdrawals"])

    def _market(self, market: Raw) -> Market | None:
        offered = market["info"].get("orderTypes", ())
        kinds = tuple(kind for name, kind in KINDS.items() if name in offered)
        parsed = super()._market(market)
        return parsed and replace(parsed, order_types=kinds)

    def _book(self, client: Any, market: Raw) -> RawBook:
        book = client.publicGetDepth({"symbol": market["id"], "limit": BOOK_DEPTH})
        return book["bids"], book["asks"]

    def _balance(self, client: Any) -> Raw:
        balance: Raw = client.fetch_balance()
        if not isinstance(balance["info"]["balances"], list):
            raise ValueError("Not an account.")
        return balance

    def _cancel(self, client: Any, order: VenueOrder) -> bool:
        # Not ccxt's cancel_order, which raises on any figure in the reply that it cannot read.
        target = {"symbol": client.market_id(order.symbol), "orderId": order.venue_id}
        return str(client.privateDeleteOrder(target)["orderId"]) == order.venue_id

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        start = {"orderId": order.venue_id, "fromId": cursor or 0}
        return _page(client, client.fetch_my_trades(order.symbol, None, PAGE_SIZE, start))

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        start = {"orderId": cursor} if cursor else {"startTime": milliseconds(span.since)}
        return _page(client, client.fetch_orders(span.symbol, None, PAGE_SIZE, start))

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        # An end time would limit the request to 24 hours, and cannot go with an id.
        start = {"fromId": cursor} if cursor else {"startTime": milliseconds(span.since)}
        return _page(client, client.fetch_my_trades(span.symbol, None, PAGE_SIZE, start))

    def _report(self, order: Raw) -> Report:
        info = order["info"]
        stated = {
            "type": _kind_of(info),
            # ccxt reports the average fill price as the price of any order that executes at market.
            "price": info.get("price"),
            "status": "open" if order["status"] == "PENDING_NEW" else order["status"],
            "isTriggered": _is_triggered(info),
        }
        return super()._report(order | stated)


class BinanceUs(Binance):
    name = "Binance.US"
    ccxt_id = "binanceus"

    def key_faults(self) -> Sequence[str]:
        """Check the account's permissions, as Binance.US does not report a key's."""
        with self._calling() as client:
            return faults_of_key(self._balance(client)["info"]["canTrade"], False)


class BinanceTestnet(BinanceUs):
    """Binance's testnet. Like Binance.US, it does not report a key's permissions."""

    name = "Binance Testnet"
    ccxt_id = "binance"
    sandbox = True
    mode = Mode.TEST
    supports = replace(Binance.supports, note="It needs keys of its own.")


def _kind_of(row: Raw) -> str | None:
    """The order's type. Binance gives trailing stops and OCO legs the names of simple types."""
    if row.get("trailingDelta") or int(row.get("orderListId", -1)) != -1:
        return "contingent"
    name = row.get("type")
    return "limit" if name == "LIMIT_MAKER" else name and KINDS.get(name, name.lower())


def _is_triggered(row: Raw) -> bool | None:
    """Whether a stop has fired.

    `isWorking` means "on the book", so false proves nothing once the order has ended.
    """
    if row.get("isWorking") is True:
        return True
    return False if row.get("isWorking") is False and row.get("status") == "NEW" else None


def _page(client: Any, items: list[Raw]) -> RawPage:
    """Ids rise, and a request by id starts at that id."""
    is_full = len(listed(client, items)) == PAGE_SIZE
    return items, max(int(item["id"]) for item in items) + 1 if is_full else None
