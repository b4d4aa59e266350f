"""Building ccxt clients, and sharing what is slow to load."""

import copy
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from orders.venues.base import Market, VenueError
from orders.venues.pacing import Busy
from orders.venues.replies import parse_json
from sibyl.access.credentials import Credentials

TIMEOUT_MS = 10_000
CATALOG_LIFETIME_SECONDS = 15 * 60
CATALOG_RETRY_SECONDS = 60
LOADING_PATIENCE_SECONDS = 15


def new_client(
    ccxt_id: str,
    options: Mapping[str, Any],
    sandbox: bool,
    origin: str,
    credentials: Credentials | None,
) -> Any:
    # ccxt costs a second and 70 MB, which an install that only uses Demo should not pay.
    import ccxt

    from orders.venues.transport import Transport

    config = {
        "session": Transport(),
        "timeout": TIMEOUT_MS,
        # ccxt's own throttle sees one client only.
        "enableRateLimit": False,
        "has": {"fetchCurrencies": False},
        "options": {**copy.deepcopy(options), "maxRetriesOnFailure": 0},
    }
    if credentials:
        config["apiKey"], config["secret"] = credentials.key, credentials.secret
        config["password"] = credentials.passphrase
    client = getattr(ccxt, ccxt_id)(config)
    client.number = str
    client.on_json_response = parse_json
    if sandbox:
        client.set_sandbox_mode(True)
    if origin:
        client.urls["api"] = _moved_to(origin, client.urls["api"])
    return client


def _moved_to(origin: str, urls: Any) -> Any:
    if isinstance(urls, dict):
        return {name: _moved_to(origin, url) for name, url in urls.items()}
    return origin + urlsplit(urls).path if isinstance(urls, str) else urls


@dataclass(frozen=True)
class Catalog:
    """A venue's markets, and the keyless client that loaded them."""

    client: Any
    markets: Mapping[str, Market]


@dataclass
class _Shelf:
    loading: threading.Lock = field(default_factory=threading.Lock)
    catalog: Catalog | None = None
    loads: int = 0
    reload_at: float = 0
    failure: VenueError | None = None


_shelves: dict[tuple[str, str], _Shelf] = {}
_of_this_thread = threading.local()


def shared_catalog(venue: str, origin: str, load: Callable[[], Catalog]) -> Catalog:
    """One thread reloads an old catalog while the others go on with it.

    If that fails the old one stays, so that orders can still be read and canceled.
    """
    shelf = _shelves.setdefault((venue, origin), _Shelf())
    loads_before = shelf.loads
    if not shelf.loading.acquire(timeout=LOADING_PATIENCE_SECONDS if shelf.catalog is None else 0):
        if shelf.catalog is None:
            raise Busy("venue_busy", "The venue's markets are still loading. Try again.")
        return shelf.catalog
    try:
        # Whoever waited for a load shares its outcome, rather than trying again in turn.
        if shelf.loads == loads_before and time.monotonic() >= shelf.reload_at:
            try:
                shelf.catalog, keep_for = load(), CATALOG_LIFETIME_SECONDS
            except VenueError as error:
                shelf.failure, keep_for = error, CATALOG_RETRY_SECONDS if shelf.catalog else 0
            shelf.loads, shelf.reload_at = shelf.loads + 1, time.monotonic() + keep_for
        if shelf.catalog is None:
            assert shelf.failure
            raise type(shelf.failure)(shelf.failure.code, shelf.failure.detail)
        return shelf.catalog
    finally:
        shelf.loading.release()


def thread_client(account_id: str, version: object, build: Callable[[], Any]) -> Any:
    """This thread's client for the account: one is not safe to share, and slow to build."""
    clients = vars(_of_this_thread)
    if account_id not in clients or clients[account_id][0] != version:
        clients[account_id] = (version, build())
    return clients[account_id][1]
