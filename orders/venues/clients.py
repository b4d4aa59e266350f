"""Building ccxt clients, and lending them out: one is slow to build, and not safe to share."""

import copy
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from orders.venues.replies import parse_json
from orders.venues.streams.dialect import Dialect
from sibyl.access.credentials import Credentials
from sibyl.core.memory import import_for_good

MAX_IDLE = 64

# Oldest first. It has no lock, as the garbage collector may add to it at any moment.
_idle: list[tuple[object, Any]] = []


def new_client(
    ccxt_id: str,
    options: Mapping[str, Any],
    sandbox: bool,
    origin: str,
    credentials: Credentials | None,
) -> Any:
    # ccxt costs a second and 70 MB, which an install that only uses Demo should not pay.
    ccxt = import_for_good("ccxt")
    from orders.venues.transport import Transport

    config = _config(options) | {"session": Transport()}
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


def new_stream_client(
    rest_client: Any, options: Mapping[str, Any], sandbox: bool, origin: str, dialect: Dialect
) -> Any:
    """A ccxt.pro client for the same site and markets, without keys."""
    client = getattr(import_for_good("ccxt.pro"), rest_client.id)(_config(options))
    client.hostname = rest_client.hostname
    client.set_markets_from_exchange(rest_client)
    if sandbox:
        client.set_sandbox_mode(True)
    dialect.adjust(client)
    if origin:
        client.urls["api"] = _moved_to(f"ws{origin.removeprefix('http')}", client.urls["api"])
    return client


def _config(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        # ccxt's own throttle sees one client only.
        "enableRateLimit": False,
        "has": {"fetchCurrencies": False},
        "options": {**copy.deepcopy(options), "maxRetriesOnFailure": 0},
    }


def _moved_to(origin: str, urls: Any) -> Any:
    if isinstance(urls, dict):
        return {name: _moved_to(origin, url) for name, url in urls.items()}
    return origin + urlsplit(urls).path if isinstance(urls, str) else urls


def borrow_client(borrower: object, key: object, build: Callable[[], Any]) -> Any:
    """An idle client with this key, or else a new one. It is idle again once `borrower` is gone."""
    client = _take_idle(key) or build()
    weakref.finalize(borrower, _give_back, key, client)
    return client


def _take_idle(key: object) -> Any:
    for entry in _idle[::-1]:
        if entry[0] == key:
            # Another thread may have taken it first.
            with suppress(ValueError):
                _idle.remove(entry)
                return entry[1]
    return None


def _give_back(key: object, client: Any) -> None:
    client.session.begin(None)
    forget_markets(client)
    _idle.append((key, client))
    del _idle[:-MAX_IDLE]


def forget_markets(client: Any) -> None:
    """Drop the markets and the last reply of a client that is no longer in use, as both are large.

    An idle client is kept, and a stream's is in a cycle that only the garbage collector frees.
    """
    client.clean_rest_data()
    client.last_json_response = None
    for name in client.options.get("marketHelperProps", ()):
        client.options[name] = {}
