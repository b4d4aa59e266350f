"""Any other exchange that ccxt knows. Sibyl does not know its quirks, so it only reads."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from orders.venues import parsing
from orders.venues.base import Supports
from orders.venues.causes import Cause
from orders.venues.ccxt_base import CcxtVenue, Raw, RawBook, RawPage
from orders.venues.errors import NotSent
from orders.venues.replies import Reply
from orders.venues.types import Market, Report, Span, VenueOrder
from sibyl.access.credentials import Credentials
from sibyl.access.models import Account, User
from sibyl.core.amounts import FINEST_STEP

# At these exchanges ccxt's nonce is the request's timestamp, in other units than Sibyl's
# milliseconds.
SIGNS_WITH_THE_TIME = frozenset({"bigone", "bitflyer", "coinbaseexchange"})
# All that an account can store, by ccxt's names.
STORED_CREDENTIALS = frozenset({"apiKey", "secret", "password"})


def ccxt_ids() -> list[str]:
    import ccxt

    return list(ccxt.exchanges)


@cache
def why_unusable(ccxt_id: str) -> str | None:
    """Why no account at this exchange could ever be read, if so."""
    import ccxt

    exchange = getattr(ccxt, ccxt_id)()
    needed = {name for name, is_needed in exchange.requiredCredentials.items() if is_needed}
    if not exchange.has.get("spot"):
        return "it has no spot markets"
    if needed - STORED_CREDENTIALS:
        return "it needs other credentials than a key, a secret and a passphrase"
    if ccxt_id == "alpaca":
        return "it lists its markets only to a key, and Sibyl loads them without one"
    return None


@cache
def _described(ccxt_id: str) -> tuple[str, Mapping[str, Any]]:
    import ccxt

    if ccxt_id not in ccxt.exchanges:
        return ccxt_id, {}
    exchange = getattr(ccxt, ccxt_id)()
    return exchange.name, exchange.has


class ReadOnly(CcxtVenue):
    name = "Any other ccxt id"
    options = {"defaultType": "spot"}
    supports = Supports(
        order_types=(), recovery="", note="Read-only, and only what ccxt offers for that exchange."
    )
    # Many exchanges need a market, and nearly all take one.
    lists_by_market = True
    shows_withdrawal_rights = False

    def __init__(self, account: Account, trader: User | None) -> None:
        super().__init__(account, trader)
        self.ccxt_id = account.venue
        self.needs_rising_nonces = account.venue not in SIGNS_WITH_THE_TIME
        self.name, self._has = _described(account.venue)
        lists_open = bool(self._has.get("fetchOpenOrders"))
        found = ["open"] * lists_open + ["finished"] * bool(self._past_orders_method)
        self.supports = replace(
            self.supports,
            bulk_reads=lists_open,
            discovery=" and ".join(found),
            history=bool(self._has.get("fetchMyTrades")),
        )

    def place(self, order: VenueOrder, send_by: datetime) -> Report:
        raise NotSent("read_only", f"Sibyl only reads {self.name}.")

    def cancel(self, order: VenueOrder, send_by: datetime) -> None:
        raise NotSent("read_only", f"Sibyl only reads {self.name}.")

    def refusal_in(self, reply: Reply) -> Cause | None:
        return Cause.BAD_KEY if reply.status == 401 else None

    @property
    def _past_orders_method(self) -> str | None:
        names = ("fetchOrders", "fetchCanceledAndClosedOrders", "fetchClosedOrders")
        return next((name for name in names if self._has.get(name)), None)

    def _new_client(self, credentials: Credentials | None) -> Any:
        client = super()._new_client(credentials)
        complete = client.safe_order
        # Keep what the exchange's parser found, before ccxt fills in the gaps.
        client.safe_order = lambda order, market=None: complete(
            order | {"found": dict(order)}, market
        )
        return client

    def _market(self, market: Raw) -> Market | None:
        if not market["spot"] or market["active"] is False:
            return None
        # Steps matter only to orders, and mean different things at different exchanges.
        return Market(market["symbol"], FINEST_STEP, FINEST_STEP, order_types=())

    def _report(self, order: Raw) -> Report:
        found = order.get("found", {})
        is_stated = found.get("filled") is not None or found.get("remaining") is not None
        return parsing.parse_report(
            order, order["filled"] if is_stated else None, found.get("cost")
        )

    def _checked_candles(self, client: Any, symbol: str, candles: list[Any]) -> list[Any]:
        """The shape of the reply is unknown, so garbage may pass for no candles."""
        return candles

    def _book(self, client: Any, market: Raw) -> RawBook:
        """The shape of the reply is unknown, so ccxt reads it, with decimals for its floats."""
        client.safe_float = lambda row, key, default=None: parsing.number(
            client.safe_value(row, key, default)
        )
        try:
            # Exchanges accept different depth limits, so use the default.
            book = client.fetch_order_book(market["symbol"])
        finally:
            del client.safe_float
        if not (book["bids"] or book["asks"]):
            raise ValueError("An empty book cannot be told from garbage.")
        return book["bids"], book["asks"]

    def fee_rates(self, symbol: str) -> None:
        return None

    def _balance(self, client: Any) -> Raw:
        balance: Raw = client.fetch_balance()
        return balance

    def _open_page(self, client: Any, symbol: str | None, cursor: Any) -> RawPage:
        return client.fetch_open_orders(symbol), None

    def _order_fills_page(self, client: Any, order: VenueOrder, cursor: Any) -> RawPage:
        return self._fills_page(
            client, Span(order.symbol, order.created_at, order.created_at), cursor
        )

    def _orders_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        return _page_by_time(getattr(client, self._past_orders_method or ""), span, cursor)

    def _fills_page(self, client: Any, span: Span, cursor: Any) -> RawPage:
        return _page_by_time(client.fetch_my_trades, span, cursor)


def _page_by_time(fetch: Any, span: Span, cursor: Any) -> RawPage:
    """The one way to page that ccxt offers everywhere: ask again from the latest time seen."""
    since = cursor or parsing.milliseconds(span.since)
    items = fetch(span.symbol, since)
    latest = max((item["timestamp"] or 0 for item in items), default=0)
    return items, latest if latest > since else None
