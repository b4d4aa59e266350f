"""Call a venue through ccxt: rate-limited, never sent twice, and with errors safe to store."""

import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, ClassVar

from django.conf import settings
from django.db import DatabaseError

# functools.cached_property locks the whole class, so a slow venue would hold up all others.
from django.utils.functional import cached_property

from orders.venues import latency, pacing, parsing, slots
from orders.venues.base import Supports
from orders.venues.catalogs import Catalog, shared_catalog
from orders.venues.causes import ABOUT_AN_EXISTING_ORDER, Cause, safe_code
from orders.venues.clients import borrow_client, new_client
from orders.venues.errors import NotSent, RateLimited, RateLimitRejected, VenueError, VenueRejected
from orders.venues.pacing import Limit
from orders.venues.replies import Reply
from orders.venues.types import Market, VenueOrder
from riskguard.policy.coverage import record_markets
from sibyl.access.credentials import Credentials, credentials_of
from sibyl.access.models import Account, User

logger = logging.getLogger(__name__)

# Sibyl uses four fifths of the rate that ccxt knows for a venue.
RATE_MARGIN = Decimal("1.25")
LONGEST_PUBLIC_BURST = timedelta(seconds=5)


@dataclass(frozen=True)
class Write:
    """An order, a cancel or a batch of cancels: one request, which leaves by `send_by` or never."""

    orders: Sequence[VenueOrder]
    send_by: datetime
    is_cancel: bool


class CcxtCalls(ABC):
    name: str
    ccxt_id: str
    supports: Supports
    options: ClassVar[Mapping[str, Any]] = {}
    sandbox = False
    # In place of ccxt's host name, for a regional site.
    hostname: ClassVar[str | None] = None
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

    def code_in(self, reply: Reply) -> str:
        """The venue's error code, or nothing. It is shown only if `safe_code` passes it."""
        return ""

    def is_rate_limit(self, reply: Reply) -> bool:
        """Whether to pause. Only `refusal_in` says whether the venue may have acted."""
        is_stated = self.refusal_in(reply) is Cause.RATE_LIMIT
        return is_stated or reply.status in (418, 429) or self.ban_in(reply) is not None

    def ban_in(self, reply: Reply) -> timedelta | None:
        """If the reply is a ban, how long that lasts unless Retry-After says."""
        return None

    def _weight(
        self, client: Any, api: Any, method: str, path: str, params: Any, config: Any
    ) -> Any:
        return client.calculate_rate_limiter_cost(api, method, path, params, config)

    def _limits(self, client: Any, is_private: bool, cost: timedelta) -> list[Limit]:
        """The limits that a request counts against, the narrowest first."""
        if not self.limits_each_key:
            return [Limit(self._address_key, cost, self.burst)]
        if is_private:
            return [Limit(self._own_key(client), cost, self.burst)]
        # A key's own rate limit says nothing about the venue's limit for this IP address.
        return [Limit(self._address_key, cost, min(self.burst, LONGEST_PUBLIC_BURST))]

    def _keys_to_pause(self, client: Any, reply: Reply, limits: list[Limit]) -> list[str]:
        """Which limits a rate-limit reply is about."""
        return [limits[0].key]

    @property
    def _address_key(self) -> str:
        return pacing.address_key(self.account.venue)

    def _own_key(self, client: Any) -> str:
        return f"{self._address_key}:{_digest(client)}"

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
        return self._borrow_client(credentials_of(self.account))

    def _borrow_client(self, credentials: Credentials | None) -> Any:
        sealed = self.account.sealed_credentials if credentials else None
        key = (self.account.id, self.account.venue, sealed, self.origin)
        client = borrow_client(self, key, partial(self._new_client, credentials))
        return client.set_markets_from_exchange(self._catalog.client)

    def _new_client(self, credentials: Credentials | None) -> Any:
        client = new_client(self.ccxt_id, self.options, self.sandbox, self.origin, credentials)
        client.hostname = self.hostname or client.hostname
        # Not this object's own method, or the client would keep its borrower alive.
        detached = type(self)(self.account, None)
        client.fetch2 = partial(detached._request, client, client.fetch2)
        return client

    def _request(
        self, client: Any, send: Any, path: str, api: Any, method: str, params: Any, config: Any
    ) -> Any:
        """Every request that ccxt makes comes through here."""
        transport, write = client.session, client.write_under_way
        weight = Decimal(str(self._weight(client, api, method, path, params, config)))
        cost = timedelta(
            microseconds=int(weight * Decimal(str(client.rateLimit)) * RATE_MARGIN * 1000)
        )
        transport.next_request()
        limits, is_cancel = (
            self._limits(client, _is_private(api), cost),
            bool(write and write.is_cancel),
        )
        with pacing.after_callers_gap():
            probed = pacing.take_turns(limits, self.name, transport.send_by, is_cancel=is_cancel)
        with latency.measured(self.account.venue, transport), ExitStack() as held:
            if self.needs_rising_nonces and _is_private(api):
                nonce = held.enter_context(self._next_nonce(client, transport.send_by))
                client.nonce = lambda: nonce
            try:
                answer = send(path, api, method, params, config)
            except Exception:
                self._heed(client, limits, probed)
                raise
        self._end_bans(client, probed)
        return answer

    def _next_nonce(self, client: Any, send_by: datetime | None) -> AbstractContextManager[int]:
        return pacing.sole_use_of_key(f"nonce:{_digest(client)}", self.name, send_by)

    def _heed(self, client: Any, limits: list[Limit], probed: list[str]) -> None:
        """After a failed request, pause if the venue is limiting, or end a ban if it is not."""
        if (reply := client.session.reply()) is None:
            return
        if self.is_rate_limit(reply):
            for key in self._keys_to_pause(client, reply, limits):
                pacing.pause(key, reply.retry_after or self.ban_in(reply))
        elif self.refusal_in(reply):
            self._end_bans(client, probed)

    def _end_bans(self, client: Any, keys: list[str]) -> None:
        for key in keys:
            pacing.end_ban(key)

    @contextmanager
    def _calling(
        self, symbol: str | None = None, write: Write | None = None, client: Any = None
    ) -> Iterator[Any]:
        """Turn whatever a call and its parsing raise into an error that is safe to keep."""
        slots.take(self.account.venue)
        client = client or self._client
        if symbol is not None and symbol not in client.markets:
            detail = f"{self.name} no longer lists {symbol}. Look for this order at the venue."
            raise NotSent("market_delisted", detail)
        client.write_under_way = write
        client.session.begin(write.send_by if write else None)
        try:
            yield client
        except Exception as error:
            may_have_acted = write and client.session.has_sent
            if isinstance(error, VenueError) and not may_have_acted:
                raise
            if isinstance(error, DatabaseError) and not may_have_acted:
                detail = f"Sibyl's database is failing, so {self.name} was not asked."
                raise pacing.Busy("database_unavailable", detail) from None
            # Only the class: the text and the traceback hold signed URLs and raw replies.
            logger.info("A call for %s failed with %s", self.account, type(error).__name__)
            raise self._explain(client, client.session.reply()) from None

    def _explain(self, client: Any, reply: Reply | None) -> VenueError:
        """Classify a failure by the HTTP request and reply.

        ccxt's exception classes prove nothing.
        """
        name, write = self.name, client.write_under_way
        if not client.session.has_sent:
            detail = f"The request to {name} could not be built or signed. Check the keys."
            return NotSent("not_sent", detail)
        if client.session.was_too_large:
            return VenueError(
                "venue_unreadable", f"{name} sent a reply that was too large to read."
            )
        if reply is None:
            return VenueError("venue_unreachable", f"{name} did not answer.")
        cause = self.refusal_in(reply) if reply.status < 500 else None
        if write and not write.is_cancel and cause in ABOUT_AN_EXISTING_ORDER:
            cause = None
        code = safe_code(self.code_in(reply), (client.apiKey, client.secret, client.password))
        its_code = f" Its code was {code}." if code else ""
        if self.is_rate_limit(reply):
            is_proof = cause is Cause.RATE_LIMIT
            kind = RateLimitRejected if write and is_proof else RateLimited
            limited = kind("venue_rate_limit", f"{name} is limiting requests.{its_code}")
            # A ban that is only suspected must not put a kill to sleep.
            limited.retry_after = reply.retry_after or (self.ban_in(reply) if is_proof else None)
            return limited
        if cause:
            return VenueRejected(cause.code, f"{name} refused it: {cause.value}.{its_code}")
        if reply.status >= 300 or code:
            status = f" (HTTP {reply.status})" if reply.status >= 300 else ""
            return VenueError("venue_error", f"{name} answered with an error{status}.{its_code}")
        return VenueError("venue_unreadable", f"{name} sent a reply that could not be read.")


def _is_private(api: Any) -> bool:
    return "private" in str(api).lower()


def _digest(client: Any) -> str:
    """A hash that identifies the API key, which two accounts may share."""
    return hashlib.sha256(client.apiKey.encode()).hexdigest()[:32]
