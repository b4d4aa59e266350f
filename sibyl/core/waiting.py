"""Responses that go on after their view has returned, without a thread or a database connection.

A view attaches a `Waiter` to its response, and `sibyl.server.hub` polls all waiters from one
thread. Under any other server, such as Django's test client, the response ends as the view left it.
"""

from collections.abc import Callable, Hashable
from time import monotonic
from typing import Any, Protocol, TypeVar

from django.http import HttpResponse

T = TypeVar("T")

EVENT_STREAM = "text/event-stream"
# Proxies close a quiet connection, often after a minute.
KEEP_ALIVE_SECONDS = 15


class Round:
    """One pass over the waiters. What several of them need is read only once."""

    def __init__(self, *, is_last: bool = False) -> None:
        # In the last round, each waiter must finish.
        self.now, self.is_last = monotonic(), is_last
        self._results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, read: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = read()
        result: T = self._results[key]
        return result


class Waiter(Protocol):
    user_id: int

    def poll(self, round: Round) -> bytes | HttpResponse | None:
        """More of an event stream, or None for nothing yet.

        A response ends the wait. It replaces a long poll's own, and is a stream's last part.
        """


def held_open(response: HttpResponse, waiter: Waiter) -> HttpResponse:
    response.waiter = waiter  # type: ignore[attr-defined]
    return response


def event_stream(first_part: bytes, waiter: Waiter) -> HttpResponse:
    # Without the second header, nginx would hold the stream back in its buffer.
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    response = HttpResponse(b"retry: 2000\n\n" + first_part, EVENT_STREAM, headers=headers)
    return held_open(response, waiter)
