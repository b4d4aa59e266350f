"""The HTTP session under ccxt, whose exceptions say too little about what happened."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

import requests
from django.utils import timezone
from django.utils.http import parse_http_date_safe

from orders.venues.base import NotSent
from orders.venues.replies import Reply, parse_json

LONGEST_PAUSE_SECONDS = 60 * 60


class Transport(requests.Session):
    """Follows no redirect, sends nothing late, and remembers what happened to the last call."""

    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False
        # A 307 would repeat the order, keys and all, to another host.
        self.max_redirects = 0
        self.took_microseconds: int | None = None
        self.begin(None)

    def begin(self, send_by: datetime | None) -> None:
        self.send_by = send_by
        self.has_sent = False
        self.response: requests.Response | None = None

    def next_request(self) -> None:
        """Forget the previous reply, which proves nothing about the next request."""
        self.response = None
        if self.send_by and self.has_sent:
            raise RuntimeError("An order or a cancel is one request.")

    def send(self, request: requests.PreparedRequest, **kwargs: Any) -> requests.Response:
        if self.send_by:
            NotSent.unless_before(self.send_by)
            # Connecting must not take the request past its deadline either.
            left = max((self.send_by - timezone.now()).total_seconds(), 0.001)
            kwargs["timeout"] = (left, kwargs["timeout"])
        self.has_sent = True
        started = time.monotonic_ns()
        try:
            self.response = super().send(request, **kwargs)
        finally:
            self.took_microseconds = (time.monotonic_ns() - started) // 1000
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
