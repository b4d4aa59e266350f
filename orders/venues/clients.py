"""Building ccxt clients, one for each thread and account."""

import copy
import threading
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from orders.venues.replies import parse_json
from sibyl.access.credentials import Credentials

TIMEOUT_MS = 10_000

_of_this_thread = threading.local()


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


def thread_client(account_id: str, version: object, build: Callable[[], Any]) -> Any:
    """This thread's client for the account: one is not safe to share, and slow to build."""
    clients = vars(_of_this_thread)
    if account_id not in clients or clients[account_id][0] != version:
        clients[account_id] = (version, build())
    return clients[account_id][1]
