"""Call a venue through ccxt: rate-limited, never sent twice, and with errors safe to store."""

import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, ClassVar

from django.conf import settings
from django.db import DatabaseError

# functools.cached_property locks the whole class, so a slow venue would hold up all others.
from django.utils.functional import cached_property

from orders.venues import latency, pacing, parsing, slots
from orders.venues.base import Market, NotSent, RateLimited, Supports, VenueError, VenueRejected
from orders.venues.catalogs import Catalog, shared_catalog
from orders.venues.causes import Cause
from orders.venues.clients import borrow_client, new_client
from orders.venues.replies import Reply
from riskguard.policy.coverage import record_markets
from sibyl.access.credentials import Credentials, credentials_of
from sibyl.access.models import Account, User

logger = logging.getLogger(__name__)

# Sibyl uses four fifths of the rate that ccxt knows for a venue.
RATE_MARGIN = Decimal("1.25")
LONGEST_PUBLIC_BURST = timedelta(seconds=5)


class CcxtCalls(ABC):
    name: str
    ccxt_id: str
    supports: Supports
    options: ClassVar[Mapping[str, Any]] = {}
    sandbox = False
    # How far requests may run ahead of the steady rate, and whether that rate is for each key
    # rather than for this server's address.
    burst = timedelta(seconds=1)
    limits_each_key = False
    needs_rising_nonces = False

    def __init__(self, account: Account, trader: User | None) -> None:
        self.account = account
        self.origin: str = settings.SIBYL_VENUE_URLS.get(account.venue, "")

    @abstractmethod
    def refusal_in(self, reply: Reply) -> Cause | None:
        """The cause, if this reply proves that the venue did not act on the request."""

    def is_rate_limit(self, reply: Reply) -> bool:
        return reply.status in (418, 429)

    def _load_markets(self, client: Any) -> Mapping[str, Any]:
        """Load ccxt's markets into a client that has no keys, and so makes no private call."""
        markets: Mapping[str, Any] = client.load_markets()
        return markets

    def _market(self, market: dict[str, Any]) -> Market | None:
        return parsing.parse_market(market)

    @cached_property
    def _catalog(self) -> Catalog:
        return shared_catalog(self.account.venue, self.origin, self._load_catalog)

    def _load_catalog(self) -> Catalog:
        from orders.venues.transport import LIST_OF_MARKETS

        with self._calling(client=self._new_client(None)) as client:
            client.session.reply_limits = LIST_OF_MARKETS
            listed = self._load_markets(client).values()
            if not listed:
                raise ValueError("A venue with no markets has sent something else.")
            markets = filter(None, map(self._market, listed))
            catalog = Catalog(client, {market.symbol: self._narrowed(market) for market in markets})
        client.session.begin(None)  # Forget the reply, which is large.
        # Record halted markets too, as an officer may want to freeze one before it resumes.
        with suppress(DatabaseError):
            record_markets(self.account.venue, (each["symbol"] for each in listed if each["spot"]))
        return catalog

    def _narrowed(self, market: Market) -> Market:
        offered = self.supports.order_types
        return replace(market, order_types=tuple(t for t in market.order_types if t in offered))

    @cached_property
    def _client(self) -> Any:
        key = (self.account.id, self.account.venue, self.account.sealed_credentials, self.origin)
        build = partial(self._new_client, credentials_of(self.account))
        client = borrow_client(self, key, build)
        return client.set_markets_from_exchange(self._catalog.client)

    def _new_client(self, credentials: Credentials | None) -> Any:
        client = new_client(self.ccxt_id, self.options, self.sandbox, self.origin, credentials)
        # Not this object's own method, or the client would keep its borrower alive.
        detached = type(self)(self.account, None)
        client.fetch2 = partial(detached._request, client, client.fetch2)
        return client

    def _request(
        self, client: Any, send: Any, path: str, api: Any, method: str, params: Any, config: Any
    ) -> Any:
        """Every request that ccxt makes comes through here."""
        transport = client.session
        key = self._pace_key(client, api)
        weight = Decimal(str(client.calculate_rate_limiter_cost(api, method, path, params, config)))
        cost = timedelta(
            microseconds=int(weight * Decimal(str(client.rateLimit)) * RATE_MARGIN * 1000)
        )
        transport.next_request()
        # A key's own rate limit says nothing about the venue's limit for this IP address.
        is_public = self.limits_each_key and key == self.account.venue
        burst = min(self.burst, LONGEST_PUBLIC_BURST) if is_public else self.burst
        pacing.take_turn(key, self.name, cost, burst, transport.send_by)
        with latency.measured(self.account.venue, transport), ExitStack() as held:
            if self.needs_rising_nonces and _is_private(api):
                sole_use = pacing.sole_use_of_key(
                    f"nonce:{_digest(client)}", self.name, transport.send_by
                )
                nonce = held.enter_context(sole_use)
                client.nonce = lambda: nonce
            try:
                return send(path, api, method, params, config)
            except Exception:
                if (reply := transport.reply()) and self.is_rate_limit(reply):
                    pacing.pause(key, reply.retry_after)
                raise

    def _pace_key(self, client: Any, api: Any) -> str:
        is_own = self.limits_each_key and _is_private(api)
        return f"{self.account.venue}:{_digest(client)}" if is_own else self.account.venue

    @contextmanager
    def _calling(
        self, symbol: str | None = None, send_by: datetime | None = None, client: Any = None
    ) -> Iterator[Any]:
        """Turn whatever a call and its parsing raise into an error that is safe to keep.

        With `send_by`, the call is an order or a cancel, and may make one request only.
        """
        slots.take(self.account.venue)
        client = client or self._client
        if symbol is not None and symbol not in client.markets:
            detail = f"{self.name} no longer lists {symbol}. Look for this order at the venue."
            raise NotSent("market_delisted", detail)
        client.session.begin(send_by)
        try:
            yield client
        except Exception as error:
            may_have_acted = send_by and client.session.has_sent
            if isinstance(error, VenueError) and not may_have_acted:
                raise
            if isinstance(error, DatabaseError) and not may_have_acted:
                detail = f"Sibyl's database is failing, so {self.name} was not asked."
                raise pacing.Busy("database_unavailable", detail) from None
            # Only the class: the text and the traceback hold signed URLs and raw replies.
            logger.info("A call for %s failed with %s", self.account, type(error).__name__)
            raise self._explain(client.session.reply(), client.session.has_sent) from None

    def _explain(self, reply: Reply | None, has_sent: bool) -> VenueError:
        """Classify a failure by the HTTP request and reply.

        ccxt's exception classes prove nothing.
        """
        name = self.name
        if not has_sent:
            detail = f"The request to {name} could not be built or signed. Check the keys."
            return NotSent("not_sent", detail)
        if reply is None:
            return VenueError("venue_unreachable", f"{name} did not answer.")
        if self.is_rate_limit(reply):
            limited = RateLimited("venue_rate_limit", f"{name} is limiting requests.")
            limited.retry_after = reply.retry_after
            return limited
        if reply.status < 500 and (cause := self.refusal_in(reply)):
            return VenueRejected(cause.code, f"{name} refused it: {cause.value}.")
        if reply.status >= 300:
            return VenueError(
                "venue_error", f"{name} answered with an error (HTTP {reply.status})."
            )
        return VenueError("venue_unreadable", f"{name} sent a reply that could not be read.")


def _is_private(api: Any) -> bool:
    return "private" in str(api).lower()


def _digest(client: Any) -> str:
    """A hash that identifies the API key, which two accounts may share."""
    return hashlib.sha256(client.apiKey.encode()).hexdigest()[:32]
