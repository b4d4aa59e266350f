"""The sandbox of Coinbase Exchange, which has another API than Advanced Trade."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from orders.models.statuses import Status
from orders.venues.base import LIMIT_OPTIONS, Supports
from orders.venues.causes import Cause, cause_in
from orders.venues.ccxt_base import CcxtVenue, Raw, RawBook, RawPage, listed
from orders.venues.exchanges.coinbase import timestamp, tradable
from orders.venues.parsing import dashed, undashed
from orders.venues.replies import Reply
from orders.venues.streams.coinbase import CoinbaseExchangeStreams
from orders.venues.types import Market, Report, Span, VenueOrder
from sibyl.access.models import Mode
from sibyl.core.amounts import ZERO

# Errors have a message and no code. These messages are those that ccxt and other clients have met.
# Any other leaves the outcome unknown.
MESSAGES = {
    "^(private|public) rate limit exceeded": Cause.RATE_LIMIT,
    "insufficient funds": Cause.INSUFFICIENT_FUNDS,
    "timestamp expired|invalid timestamp": Cause.CLOCK_SKEW,
    "invalid (api key|signature|passphrase)": Cause.BAD_KEY,
    "(size|price|funds) (is )?too (small|large|accurate|precise)": Cause.MARKET_RULE,
    "(limit|post) only mode": Cause.MARKET_RULE,
    "cancel only mode|product not found|trading pair not available": Cause.MARKET_CLOSED,
    "^notfound$|order not found|order already done": Cause.ORDER_NOT_FOUND,
}
DENIALS = {401: Cause.BAD_KEY, 403: Cause.NO_PERMISSION}
PAGE_SIZE = 1000
# By then an IOC or FOK order is over, and its fills are listed.
SURELY_OVER = timedelta(minutes=1)


class CoinbaseSandbox(CcxtVenue):
    name = "Coinbase Exchange Sandbox"
    ccxt_id = "coinbaseexchange"
    stream_dialect = CoinbaseExchangeStreams()
    sandbox = True
    mode = Mode.TEST
    needs_passphrase = True
    shows_withdrawal_rights = False
    filled_field = "filled_size"
    cost_field = "executed_value"
    lists_by_market = True
    limits_each_key = True
    supports = Supports(
        limit_options=LIMIT_OPTIONS,
        note="It needs keys of its own, and may forget an order that was canceled with no fills.",
    )

    def refusal_in(self, reply: Reply) -> Cause | None:
        message = reply.fields.get("message")
        if reply.status not in (400, 401, 403, 404, 429) or not isinstance(message, str):
            return None
        return cause_in(message, MESSAGES, otherwise=DENIALS.get(reply.status))

    def read(self, order: VenueOrder) -> Report | None:
        report = super().read(order)
        is_over = order.cancel_acknowledged or (
            order.time_in_force != "GTC" and timezone.now() - order.created_at > SURELY_OVER
        )
        if report or not (order.venue_id and is_over) or self.order_fills(order):
            return report
        # Coinbase purges an order that was canceled with no fills, so no final status will come.
        return Report(order.venue_id, status=Status.CANCELED, filled=ZERO, cost=ZERO)

    def _market(self, market: Raw) -> Market | None:
        return tradable(market)

    def _book(self, client: Any, market: Raw) -> RawBook:
        # Level 2 is the whole book, summed by price. Level 1 has only the best prices.
        book = client.publicGetProductsIdBook({"id": market["id"], "level": 2})
        return book["bids"], book["asks"]

    def _fee_rates(self, client: Any, symbol: str) -> Raw | None:
        rates: Raw = client.fetch_trading_fees()[symbol]
        return rates

    def _balance(self, client: Any) -> Raw:
        balance: Raw = client.fetch_balance()
        listed(client, balance["info"])
        return balance

    def _order_params(self, order: VenueOrder) -> Raw:
        return super()._order_params(order) | {"clientOrderId": dashed(order.client_id)}

    def _cancel(self, client: Any, order: VenueOrder) -> bool:
        # Coinbase wants its id of the market in the query. ccxt puts its own name in the body.
        target = f"{order.venue_id}?product_id={client.market_id(order.symbol)}"
        client.privateDeleteOrdersId({"id": target})
        return bool(client.session.reply().body == order.venue_id)

    def _search(self, client: Any, order: VenueOrder) -> list[Raw]:
        client_id = dashed(order.client_id)
        found = client.fetch_order(None, order.symbol, {"clientOrderId": client_id})
        # The reply need not repeat the id that found it.
        return [found | {"clientOrderId": found["clientOrderId"] or client_id}]

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        return _page(client, client.fetch_open_orders(symbol, params=_paged(cursor)))

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        query = {"status": "all", "start_date": timestamp(span.since), **_paged(cursor)}
        return _page(client, client.fetch_open_orders(span.symbol, params=query))

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        return _page(client, client.fetch_order_trades(order.venue_id, params=_paged(cursor)))

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        query = {"start_date": timestamp(span.since), **_paged(cursor)}
        return _page(client, client.fetch_my_trades(span.symbol, params=query))

    def _report(self, order: Raw) -> Report:
        info = order["info"]
        stated = {
            "clientOrderId": undashed(order["clientOrderId"]),
            # ccxt gives an order for an amount to spend its filled quantity as its size.
            "amount": info.get("size"),
            "type": "stop" if info.get("stop") else order["type"],
            "status": "open" if order["status"] == "received" else order["status"],
        }
        return super()._report(order | stated)


def _paged(cursor: Any) -> Raw:
    return {"limit": PAGE_SIZE} | ({"after": cursor} if cursor else {})


def _page(client: Any, items: list[Raw]) -> RawPage:
    """Pages run from new to old. The last has a cursor too, so only an empty one ends them."""
    cursor = client.session.response.headers.get("CB-AFTER") if listed(client, items) else None
    return items, cursor or None
