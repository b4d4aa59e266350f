"""Binance spot."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from django.utils import timezone

from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, cause_in, faults_of_key
from orders.venues.ccxt_base import BOOK_DEPTH, CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.error_codes.binance import ENGINE_ERROR, MESSAGES, REFUSALS, TOO_MANY_ORDERS
from orders.venues.errors import VenueError
from orders.venues.movements import binance as movements
from orders.venues.pacing import Limit, take_turn
from orders.venues.parsing import above_zero, milliseconds, moment
from orders.venues.replies import Reply
from orders.venues.streams.binance import BinanceStreams
from orders.venues.types import FeeRates, Market, Movement, Quote, Report, Span, VenueOrder
from sibyl.access.models import Mode
from sibyl.core.amounts import exact
from sibyl.core.order_types import ORDER_TYPES

KINDS = {
    "MARKET": "market",
    "LIMIT": "limit",
    "STOP_LOSS": "stop_market",
    "STOP_LOSS_LIMIT": "stop_limit",
}
PAGE_SIZE = 1000
SHORTEST_BAN, LONGEST_BAN = timedelta(minutes=2), timedelta(days=3)
# An account may send 50 orders in 10 s. These let 48 through at most.
ORDER_COST, ORDER_BURST = timedelta(milliseconds=400), timedelta(seconds=9)
# An account may list its withdrawals 10 times a minute.
WITHDRAWALS_COST, WITHDRAWALS_BURST = timedelta(seconds=8), timedelta(seconds=20)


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
        movements="crypto deposits and withdrawals, and transfers with the funding wallet",
        note="Past orders and fills are listed one market at a time.",
    )
    # Binance's rate limit is per minute. This burst keeps every minute within it.
    burst = timedelta(seconds=12)
    has_reference_prices = True
    has_funding_wallet = True
    hides_missing_permission = True
    stream_dialect = BinanceStreams()

    def code_in(self, reply: Reply) -> str:
        code = reply.fields.get("code")
        return str(code) if isinstance(code, int) else ""

    def refusal_in(self, reply: Reply) -> Cause | None:
        code = self.code_in(reply)
        if (cause := REFUSALS.get(code)) is Cause.RATE_LIMIT:
            return cause if reply.status in (400, 418, 429) else None
        if reply.status not in (400, 401) or not (cause or code == ENGINE_ERROR):
            return None
        return cause_in(reply.fields.get("msg"), MESSAGES, otherwise=cause)

    def ban_in(self, reply: Reply) -> timedelta | None:
        """A 418 is a ban. A 403 is from Binance's firewall, and can be one."""
        if reply.status not in (403, 418):
            return None
        stated = re.search(r"banned until (\d{13})\b", reply.text)
        ends_at, now = moment(int(stated[1])) if stated else None, timezone.now()
        return min(ends_at - now, LONGEST_BAN) if ends_at and ends_at > now else SHORTEST_BAN

    def _limits(self, client: Any, is_private: bool, cost: timedelta) -> list[Limit]:
        limits, write = super()._limits(client, is_private, cost), client.write_under_way
        if write and not write.is_cancel:
            return [Limit(self._own_key(client), ORDER_COST, ORDER_BURST), *limits]
        return limits

    def _keys_to_pause(self, client: Any, reply: Reply, limits: list[Limit]) -> list[str]:
        """Too many orders stop only this account's new orders."""
        is_own = self.code_in(reply) == TOO_MANY_ORDERS and not self.ban_in(reply)
        return [self._own_key(client) if is_own else self._address_key]

    def has_band(self, symbol: str) -> bool:
        return symbol in self.markets() and self._band_filter(symbol) is not None

    def band_price(self, symbol: str) -> Decimal | None:
        """The market's reference price, or else its average price."""
        if not (band := self._band_filter(symbol)):
            return None
        market_id, price = self._client.market_id(symbol), None
        if self.has_reference_prices:
            price = self._price("publicGetReferencePrice", market_id, "referencePrice")
        if not price and band.get("avgPriceMins"):
            price = self._price("publicGetAvgPrice", market_id, "price")
        return price

    @exact
    def price_band(self, quote: Quote, side: str) -> tuple[Decimal | None, Decimal | None]:
        if not (band := self._band_filter(quote.symbol)):
            return None, None
        prefix = "multiplier"
        if band["filterType"] == "PERCENT_PRICE_BY_SIDE":
            prefix = "bidMultiplier" if side == "buy" else "askMultiplier"
        # Without that price the latest stands in: Binance enforces its band in any case.
        reference = quote.band_price or quote.last or quote.bid
        down, up = above_zero(band.get(f"{prefix}Down")), above_zero(band.get(f"{prefix}Up"))
        return reference and down and reference * down, reference and up and reference * up

    def _band_filter(self, symbol: str) -> Raw | None:
        listed = self._catalog.client.market(symbol)["info"]["filters"]
        filters: dict[str, Raw] = {each["filterType"]: each for each in listed}
        return filters.get("PERCENT_PRICE_BY_SIDE") or filters.get("PERCENT_PRICE")

    def key_faults(self) -> Sequence[str]:
        with self._calling() as client:
            key = client.sapiGetAccountApiRestrictions()
            return faults_of_key(key["enableSpotAndMarginTrading"], key["enableWithdrawals"])

    def _price(self, endpoint: str, market_id: str, field: str) -> Decimal | None:
        with suppress(VenueError), self._calling() as client:
            return above_zero(getattr(client, endpoint)({"symbol": market_id})[field])
        return None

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

    def _movements(self, client: Any, since: datetime, held: Collection[str]) -> list[Movement]:
        limit = Limit(f"{self._own_key(client)}:withdrawals", WITHDRAWALS_COST, WITHDRAWALS_BURST)
        found = movements.deposits(client, since)
        found += movements.withdrawals(client, since, partial(take_turn, limit, self.name))
        if self.has_funding_wallet:
            found += movements.funding_transfers(client, since)
        return found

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
    has_reference_prices = False
    has_funding_wallet = False
    shows_withdrawal_rights = False
    # ccxt would send this site's key to Binance.com.
    stream_dialect = BinanceStreams(private_url="wss://ws-api.binance.us:443/ws-api/v3")
    supports = replace(Binance.supports, movements="crypto deposits and withdrawals")

    def key_faults(self) -> Sequence[str]:
        """Check the account's permissions, as Binance.US does not report a key's."""
        with self._calling() as client:
            return faults_of_key(self._balance(client)["info"]["canTrade"], False)

    def _fee_rates(self, client: Any, symbol: str) -> Raw | None:
        [row] = client.sapiGetAssetQueryTradingFee({"symbol": client.market_id(symbol)})
        return {side: row[f"{side}Commission"] for side in FeeRates._fields}

    def _weight(
        self, client: Any, api: Any, method: str, path: str, params: Any, config: Any
    ) -> Any:
        """ccxt lists Binance.US's own weights, but its methods pass those of Binance.com."""
        own = client.api.get("".join(api), {}).get(method.lower(), {}).get(path, config)
        return super()._weight(client, api, method, path, params, own)


class BinanceTestnet(BinanceUs):
    """Binance's testnet. Like Binance.US, it does not report a key's permissions."""

    name = "Binance Testnet"
    ccxt_id = "binance"
    sandbox = True
    has_reference_prices = True
    mode = Mode.TEST
    stream_dialect = BinanceStreams()
    supports = replace(Binance.supports, note="It needs keys of its own.", movements="")

    def fee_rates(self, symbol: str) -> None:
        return None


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
