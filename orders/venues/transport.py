"""The HTTP session under ccxt, whose exceptions say too little about what happened."""

import io
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import requests
from django.utils import timezone
from django.utils.http import parse_http_date_safe

from orders.venues.connections import send_deadline, shared_adapter
from orders.venues.errors import NotSent
from orders.venues.replies import Reply, parse_json
from sibyl.core.connections import release_connection

# The longest ban that a venue documents is Binance's three days.
LONGEST_PAUSE_SECONDS = 3 * 24 * 60 * 60
MB = 1024 * 1024
# Looking up the host, connecting and TLS, together.
CONNECT_SECONDS = 10
# All the requests of one call together, such as the pages of a list.
CALL_SECONDS = 60
# The most seconds and bytes that one reply may take, from the request to its last byte.
USUAL_REPLY = (10, 16 * MB)
# Binance's list of markets alone can be over 15 MB.
LIST_OF_MARKETS = (30, 64 * MB)


class ReplyTooLarge(requests.RequestException):
    pass


class Transport(requests.Session):
    """Follows no redirect, sends nothing late, and remembers what happened to the last call."""

    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False
        # A 307 would repeat the order, keys and all, to another host.
        self.max_redirects = 0
        for scheme in ("http://", "https://"):
            self.mount(scheme, shared_adapter)
        self.reply_limits: tuple[int, int] | None = None
        self.took_microseconds: int | None = None
        self.begin(None)

    def begin(self, send_by: datetime | None) -> None:
        self.send_by = send_by
        self.has_sent = False
        self.response: requests.Response | None = None
        self.was_too_large = False
        self._seconds_left: float = CALL_SECONDS

    def next_request(self) -> None:
        """Forget the previous reply, which proves nothing about the next request."""
        self.response = None
        if self.send_by and self.has_sent:
            raise RuntimeError("An order or a cancel is one request.")

    def send(self, request: requests.PreparedRequest, **kwargs: Any) -> requests.Response:
        reply_seconds, most_bytes = self.reply_limits or USUAL_REPLY
        # Half each at most, so that connecting and the reply together stay within the call's time.
        half = max(self._seconds_left / 2, 0.001)
        connect_seconds = min(CONNECT_SECONDS, half)
        release_connection()
        if self.send_by:
            NotSent.unless_before(self.send_by)
            # Connecting must not take the request past its deadline either.
            connect_seconds = max((self.send_by - timezone.now()).total_seconds(), 0.001)
        kwargs |= {"timeout": (connect_seconds, min(reply_seconds, half)), "stream": True}
        request.register_hook("response", partial(_read_up_to, most_bytes))
        self.has_sent = True
        started = time.monotonic_ns()
        token = send_deadline.set(self.send_by)
        try:
            self.response = super().send(request, **kwargs)
        except NotSent:
            self.has_sent = False
            raise
        except ReplyTooLarge:
            self.was_too_large = True
            raise
        finally:
            send_deadline.reset(token)
            self.took_microseconds = (time.monotonic_ns() - started) // 1000
            self._seconds_left -= self.took_microseconds / 1e6
        self.answered_at = timezone.now()
        return self.response

    def reply(self) -> Reply | None:
        if self.response is None:
            return None
        try:
            body = parse_json(self.response.content)
        except (ValueError, RecursionError):
            body = None
        seconds, wait = self.response.headers.get("Retry-After", "")[:10], None
        if seconds.isdecimal():
            wait = timedelta(seconds=min(int(seconds), LONGEST_PAUSE_SECONDS))
        date = parse_http_date_safe(self.response.headers.get("Date", ""))
        skew = datetime.fromtimestamp(date, UTC) - self.answered_at if date else None
        return Reply(self.response.status_code, body, self.response.text, wait, skew)


def _read_up_to(most_bytes: int, response: requests.Response, **options: Any) -> None:
    """Read the body, counting its bytes once they are decompressed."""
    body = io.BytesIO()
    with response:
        for chunk in response.iter_content(MB // 16):
            if body.tell() + len(chunk) > most_bytes:
                raise ReplyTooLarge
            body.write(chunk)
    # requests has no public way to limit a body and then still read it as usual.
    response._content = body.getvalue()
