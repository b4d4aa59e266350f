"""One signed request to a webhook, as the Standard Webhooks specification describes it."""

import base64
import hmac
from contextlib import closing
from http.client import HTTPException
from urllib.parse import urlsplit, urlunsplit

from django.utils import timezone
from urllib3.connection import HTTPSConnection
from urllib3.exceptions import HTTPError

from sibyl import __version__
from sibyl.access.destinations import check_address, check_url
from sibyl.core.connections import release_connection
from sibyl.core.errors import Conflict
from sibyl.core.http import DeadlineConnection

# For connecting, and again for the reply.
TIMEOUT_SECONDS = 15


class _Connection(DeadlineConnection):
    def check_addresses(self, addresses: list[str]) -> None:
        for address in addresses:
            check_address(self.host, address)


class _SecureConnection(_Connection, HTTPSConnection):
    pass


def post(url: str, key: bytes, message_id: str, body: bytes) -> int:
    """Return the reply's status. It follows no redirect, uses no proxy and reads no body."""
    check_url(url)
    parts, sent_at = urlsplit(url), str(int(timezone.now().timestamp()))
    signature = hmac.digest(key, f"{message_id}.{sent_at}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Sibyl/{__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    kind = _SecureConnection if parts.scheme == "https" else _Connection
    target = urlunsplit(("", "", parts.path or "/", parts.query, ""))
    release_connection()
    try:
        with closing(
            kind(parts.hostname or "", parts.port or kind.default_port, timeout=TIMEOUT_SECONDS)
        ) as connection:
            connection.request("POST", target, body, headers, preload_content=False)
            with closing(connection.getresponse()) as response:
                return response.status
    except (OSError, HTTPException, HTTPError) as error:
        # Only the class: the text may quote the URL or the receiver.
        raise Conflict("no_reply", f"It did not answer ({type(error).__name__}).") from None
