"""Building ccxt clients, and sharing what is slow to load."""

import copy
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from orders.venues.base import Market, VenueError
from orders.venues.transport import Transport, parse_json
from sibyl.access.credentials import Credentials

TIMEOUT_MS = 10_000
CATALOG_LIFETIME_SECONDS = 15 * 60
CATALOG_RETRY_SECONDS = 60


def new_client(
    ccxt_id: str, options: Mapping[str, Any], origin: str, credentials: Credentials | None
) -> Any:
    # ccxt costs a second and 70 MB, which an install that only uses Demo should not pay.
    import ccxt

    config = {
        "session": Transport(),
        "timeout": TIMEOUT_MS,
        # ccxt's throttle sees one client only, and fails once numbers are strings.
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
    if origin:
        urls = client.urls["api"]
        client.urls["api"] = {name: origin + urlsplit(url).path for name, url in urls.items()}
    return client


@dataclass(frozen=True)
class Catalog:
    """A venue's markets, and the keyless client that loaded them."""

    client: Any
    markets: Mapping[str, Market]


@dataclass
class _Shelf:
    loading: threading.Lock = field(default_factory=threading.Lock)
    catalog: Catalog | None = None
    reload_at: float = 0


_shelves: dict[tuple[str, str], _Shelf] = {}
_of_this_thread = threading.local()


def shared_catalog(venue: str, origin: str, load: Callable[[], Catalog]) -> Catalog:
    """One thread reloads an old catalog while the others go on with it.

    If that fails the old one stays, so that orders can still be read and canceled.
    """
    shelf = _shelves.setdefault((venue, origin), _Shelf())
    if shelf.loading.acquire(blocking=shelf.catalog is None):
        try:
            if time.monotonic() >= shelf.reload_at:
                shelf.catalog = load()
                shelf.reload_at = time.monotonic() + CATALOG_LIFETIME_SECONDS
        except VenueError:
            if shelf.catalog is None:
                raise
            shelf.reload_at = time.monotonic() + CATALOG_RETRY_SECONDS
        finally:
            shelf.loading.release()
    assert shelf.catalog is not None
    return shelf.catalog


def thread_client(account_id: str, version: object, build: Callable[[], Any]) -> Any:
    """This thread's client for the account: one is not safe to share, and slow to build."""
    clients = vars(_of_this_thread)
    if account_id not in clients or clients[account_id][0] != version:
        clients[account_id] = (version, build())
    return clients[account_id][1]
