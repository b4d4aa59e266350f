"""What all venues reached through ccxt share. A venue's own module states its differences."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar

from django.conf import settings
from django.utils import timezone

from orders.venues import parsing
from orders.venues.base import (
    Market,
    NotSent,
    Quote,
    Report,
    Venue,
    VenueError,
    VenueOrder,
    VenueRejected,
)
from orders.venues.causes import Cause
from orders.venues.clients import Catalog, new_client, shared_catalog, thread_client
from orders.venues.transport import Reply, Transport
from sibyl.access.credentials import credentials_of
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import Funds, plain

logger = logging.getLogger(__name__)

DEFAULT_PAUSE = timedelta(seconds=60)


class CcxtVenue(Venue):
    ccxt_id: ClassVar[str]
    options: ClassVar[Mapping[str, Any]] = {}
    # The venue's own names for an order's filled quantity and cost, and for its list of balances.
    filled_field: ClassVar[str]
    cost_field: ClassVar[str]
    balances_field: ClassVar[str]

    mode = Mode.LIVE
    buy_margin = Decimal("0.01")
    check_interval = timedelta(seconds=20)
    request_gap = timedelta(seconds=1)

    def __init__(self, account: Account, trader: User) -> None:
        self.account = account
        self.origin: str = settings.SIBYL_VENUE_URLS.get(account.venue, "")

    @abstractmethod
    def refusal_in(self, reply: Reply) -> Cause | None:
        """The cause, if this reply proves that the venue did not act on the request."""

    def order_types(self, market: dict[str, Any]) -> tuple[str, ...]:
        return ("market", "limit")

    def prepare(self) -> None:
        _ = self._client

    def markets(self) -> Mapping[str, Market]:
        return self._catalog.markets

    def quote(self, symbol: str) -> Quote:
        # The time of asking, so that a slow answer counts as an old one.
        with self._calling(self._client, symbol) as client:
            asked_at = timezone.now()
            ticker = client.fetch_ticker(symbol)
            if ticker["symbol"] != symbol or not ticker["info"].keys():
                raise ValueError("Not this market's ticker.")
            bid, ask = parsing.above_zero(ticker["bid"]), parsing.above_zero(ticker["ask"])
            return Quote(symbol, bid, ask, asked_at, parsing.above_zero(ticker["last"]))

    def funds(self) -> Mapping[str, Funds]:
        with self._calling(self._client) as client:
            balance = client.fetch_balance()
            if not isinstance(balance["info"][self.balances_field], list):
                raise ValueError("ccxt would read this as an empty account.")
            return parsing.parse_funds(balance)

    def place(self, order: VenueOrder, send_by: datetime) -> Report:
        with self._calling(self._client, order.symbol, send_by) as client:
            symbol, quantity = order.symbol, plain(order.quantity)
            _unrounded(quantity, client.amount_to_precision(symbol, quantity))
            params = {"clientOrderId": order.client_id}
            if order.limit_price is None:
                # With a price, ccxt would turn the quantity into an amount to spend.
                kind, price = "market", None
            else:
                kind, price = "limit", plain(order.limit_price)
                _unrounded(price, client.price_to_precision(symbol, price))
                params["timeInForce"] = "GTC"
            return self._report(
                client.create_order(symbol, kind, order.side, quantity, price, params)
            )

    def cancel(self, order: VenueOrder, send_by: datetime) -> None:
        with self._calling(self._client, order.symbol, send_by) as client:
            if client.cancel_order(order.venue_id, order.symbol)["id"] != order.venue_id:
                raise ValueError("The reply is not about this order.")

    def catch_up(self, order: VenueOrder) -> None:
        pass

    def read(self, order: VenueOrder) -> Report | None:
        return self._fetch(order.venue_id, order.symbol, {})

    def search(self, order: VenueOrder) -> Sequence[Report]:
        report = self._fetch(None, order.symbol, {"clientOrderId": order.client_id})
        return [report] if report else []

    def open_orders(self, symbol: str | None) -> Sequence[Report]:
        with self._calling(self._client, symbol) as client:
            return [self._report(order) for order in client.fetch_open_orders(symbol)]

    def _fetch(self, venue_id: str | None, symbol: str, params: dict[str, str]) -> Report | None:
        try:
            with self._calling(self._client, symbol) as client:
                return self._report(client.fetch_order(venue_id, symbol, params))
        except VenueRejected as refusal:
            if refusal.code == Cause.ORDER_NOT_FOUND.code:
                return None
            raise

    def _report(self, order: dict[str, Any]) -> Report:
        raw = order["info"]
        return parsing.parse_report(order, raw.get(self.filled_field), raw.get(self.cost_field))

    @cached_property
    def _catalog(self) -> Catalog:
        return shared_catalog(self.account.venue, self.origin, self._load_catalog)

    def _load_catalog(self) -> Catalog:
        # Without keys, ccxt makes no private calls while it loads.
        with self._calling(new_client(self.ccxt_id, self.options, self.origin, None)) as client:
            listed = client.load_markets().values()
            if not listed:
                raise ValueError("A venue with no markets has sent something else.")
            parsed = (parsing.parse_market(each, self.order_types(each)) for each in listed)
            return Catalog(client, {market.symbol: market for market in parsed if market})

    @cached_property
    def _client(self) -> Any:
        credentials = credentials_of(self.account)
        client = thread_client(
            self.account.id,
            (self.account.sealed_credentials, self.origin),
            lambda: new_client(self.ccxt_id, self.options, self.origin, credentials),
        )
        return client.set_markets_from_exchange(self._catalog.client)

    @contextmanager
    def _calling(
        self, client: Any, symbol: str | None = None, send_by: datetime | None = None
    ) -> Iterator[Any]:
        """Turn whatever a call and its parsing raise into an error that is safe to keep."""
        if symbol is not None and symbol not in client.markets:
            detail = f"{self.name} no longer lists {symbol}. Look for this order at the venue."
            raise NotSent("market_delisted", detail)
        client.session.begin(send_by)
        try:
            yield client
        except NotSent:
            raise
        except Exception as error:
            # Only the class: the text and the traceback hold signed URLs and raw replies.
            logger.info("A call for %s failed with %s", self.account, type(error).__name__)
            raise self._explain(client.session) from None

    def _explain(self, transport: Transport) -> VenueError:
        """Judge by what went over the wire. No class of ccxt's exceptions proves anything."""
        name, reply = self.name, transport.reply()
        if not transport.has_sent:
            detail = (
                f"The request to {name} could not be built or signed. Check the account's keys."
            )
            return NotSent("not_sent", detail)
        if reply is None:
            return VenueError("venue_unreachable", f"{name} did not answer.")
        if cause := self.refusal_in(reply):
            return VenueRejected(cause.code, f"{name} refused it: {cause.value}.")
        if reply.status in (418, 429):
            detail = f"{name} is limiting requests."
            return VenueError("venue_rate_limit", detail, reply.retry_after or DEFAULT_PAUSE)
        if reply.status >= 300:
            return VenueError(
                "venue_error", f"{name} answered with an error (HTTP {reply.status})."
            )
        return VenueError("venue_unreadable", f"{name} sent a reply that could not be read.")


def _unrounded(wanted: str, on_the_wire: str) -> None:
    if Decimal(wanted) != Decimal(on_the_wire):
        raise NotSent("would_round", f"It was not sent, as {wanted} would have been rounded.")
