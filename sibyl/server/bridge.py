"""The ASGI layer in front of Django.

A request gets one of a fixed number of threads only once its body has arrived, so a slow or stalled
client holds none.
"""

import asyncio
import io
import re
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager, closing, nullcontext, suppress
from typing import Any, cast

from asgiref.wsgi import WsgiToAsgiInstance
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse

from orders.venues import latency, slots
from sibyl.core.connections import release_connection
from sibyl.core.responses import error_response
from sibyl.core.waiting import Waiter
from sibyl.server.messages import (
    Message,
    Receive,
    Send,
    as_messages,
    body_message,
    busy,
    start_message,
    until_disconnected,
)
from sibyl.server.open_responses import OpenResponses

# More than may wait on venues (`slots.MAX_IN_ALL`).
THREADS = 48
# One token or browser may have this many threads. Its other requests wait here, with none.
THREADS_PER_CLIENT = 36
# Checking a password is slow on purpose, and anyone can ask for it.
THREADS_FOR_SIGN_INS = 4
# An export keeps its thread and its database connection until the client has read it.
MAX_EXPORTS = 4
# How long a body may take to arrive, a request may wait for its turn, and a client may take to
# accept one part of an export.
BODY_SECONDS, TURN_SECONDS, PART_SECONDS = 10, 20, 30
CROWDED_BODY_SECONDS = 2
PART_BYTES = 64 * 1024
# A freeze or a kill waits on no venue, and has threads of its own. The admin's home page freezes.
CONTROLS = re.compile(r"/api/v1/(risk/freezes|kills)|/kills?/|/admin/($|riskguard/freeze/)")
THREADS_FOR_CONTROLS = 3
SESSION = re.compile(rf"{settings.SESSION_COOKIE_NAME}=(\w+)")


class ClientLeft(Exception):
    """Ends an export that nobody is reading any more."""


class Bridge:
    def __init__(
        self,
        django: WSGIHandler,
        most_stalled: int = 2048,
        while_serving: Callable[[tuple[str, int]], AbstractContextManager[Any]] = nullcontext,
        is_stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        self._open = OpenResponses(most_stalled, is_stopping)
        self._django, self._while_serving = django, while_serving
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="web")
        self._control_threads = ThreadPoolExecutor(THREADS_FOR_CONTROLS, "controls")
        # The deadlines of the bodies that are arriving, oldest first.
        self._arriving: dict[asyncio.Timeout, None] = {}
        self._most_stalled = most_stalled
        self._exports = threading.BoundedSemaphore(MAX_EXPORTS)
        # For each client that has requests here: its share of threads, and how many requests.
        self._shares: dict[str, asyncio.Semaphore] = {}
        self._requests: Counter[str] = Counter()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        host, port = scope["client"]
        with self._while_serving((host, int(port))):
            await self._serve(scope, receive, send)

    async def _serve(self, scope: Message, receive: Receive, send: Send) -> None:
        environ, samples = _environ_of(scope), list[latency.Sample]()
        try:
            async with self._body_deadline():
                environ["wsgi.input"] = await _read_body(environ, receive)
        except TimeoutError:
            late = error_response(408, "request_timeout", "The request's body came too slowly.")
            late["Connection"] = "close"
            last = as_messages(late)
        except ConnectionError:
            return
        else:
            last = await self._respond(environ, receive, send, samples)
        try:
            for message in last:
                await send(message)
        finally:
            if samples:
                await asyncio.get_running_loop().run_in_executor(self._threads, _count, samples)

    @asynccontextmanager
    async def _body_deadline(self) -> AsyncIterator[None]:
        """If too many clients stall, the oldest gets less time, so that others can connect."""
        if len(self._arriving) >= self._most_stalled:
            del self._arriving[oldest := next(iter(self._arriving))]
            if not oldest.expired():
                oldest.reschedule((oldest.when() or 0) - BODY_SECONDS + CROWDED_BODY_SECONDS)
        async with asyncio.timeout(BODY_SECONDS) as deadline:
            self._arriving[deadline] = None
            try:
                yield
            finally:
                self._arriving.pop(deadline, None)

    async def _respond(
        self, environ: Message, receive: Receive, send: Send, samples: list[latency.Sample]
    ) -> list[Message]:
        loop, leaving = asyncio.get_running_loop(), list[asyncio.Task[None]]()

        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(PART_SECONDS):
                await send(message)

        async def send_part(message: Message) -> None:
            """The server takes parts without complaint after the client has left."""
            if not leaving:
                leaving.append(asyncio.create_task(until_disconnected(receive)))
            elif leaving[0].done():
                raise ClientLeft
            await send_in_time(message)

        def send_now(message: Message) -> None:
            asyncio.run_coroutine_threadsafe(send_part(message), loop).result()

        async with self._turn_of(environ) as has_turn:
            if not has_turn:
                return busy("Too many of your requests are waiting.")
            threads = self._control_threads if _is_control(environ) else self._threads
            try:
                rest = await loop.run_in_executor(threads, self._run, environ, send_now, samples)
            except ClientLeft:
                return []
            finally:
                for watch in leaving:
                    watch.cancel()
        if isinstance(rest, list):
            return rest
        return await self._open.finish(*rest, receive, send_in_time)

    @asynccontextmanager
    async def _turn_of(self, environ: Message) -> AsyncIterator[bool]:
        client, threads = _client_of(environ)
        share = self._shares.setdefault(client, asyncio.Semaphore(threads))
        self._requests[client] += 1
        has_turn = False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(TURN_SECONDS if share.locked() else None):
                    has_turn = await share.acquire()
            yield has_turn
        finally:
            if has_turn:
                share.release()
            self._requests[client] -= 1
            if not self._requests[client]:
                del self._requests[client], self._shares[client]

    def _run(
        self, environ: Message, send_now: Callable[[Message], None], samples: list[latency.Sample]
    ) -> list[Message] | tuple[HttpResponse, Waiter]:
        """Run Django, in a thread. Return what is left to send, or a response that stays open."""
        start: Message = {}

        def start_response(status: str, headers: list[tuple[str, str]]) -> None:
            start.update(start_message(int(status[:3]), headers))

        with (
            slots.for_one_request(),
            latency.collected_in(samples),
            closing(self._django(environ, start_response)) as response,  # type: ignore[arg-type]
        ):
            if waiter := getattr(response, "waiter", None):
                return cast(HttpResponse, response), waiter
            if not (response.streaming and "attachment" in response.get("Content-Disposition", "")):
                return [start, body_message(b"".join(response))]
            if not self._exports.acquire(blocking=False):
                return busy("Too many exports are running.")
            try:
                send_now(start)
                for part in _in_parts(response):
                    send_now(body_message(part, more=True))
            finally:
                self._exports.release()
            return [body_message(b"")]


def _count(samples: list[latency.Sample]) -> None:
    try:
        latency.count(samples)
    finally:
        release_connection()


def _environ_of(scope: Message) -> Message:
    translator = WsgiToAsgiInstance(None, duplicate_header_limit=None)  # type: ignore[no-untyped-call]
    # In WSGI, a header with underscores could pass for one that a proxy sets with hyphens.
    translator.scope = scope | {"headers": [h for h in scope["headers"] if b"_" not in h[0]]}
    environ: Message = translator.build_environ(translator.scope | {"query_string": b""}, None)  # type: ignore[no-untyped-call]
    # asgiref would fail on a query that is not ASCII.
    return environ | {"QUERY_STRING": scope["query_string"].decode("latin-1")}


async def _read_body(environ: Message, receive: Receive) -> io.BytesIO:
    """A body that is too large, or has no length, is left unread. `limit_body` then refuses it."""
    body, length = b"", int(environ.get("CONTENT_LENGTH") or 0)
    while len(body) < length <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        message = await receive()
        body += message.get("body", b"")
        if len(body) < length and not message.get("more_body"):
            raise ConnectionError
    return io.BytesIO(body)


def _client_of(environ: Message) -> tuple[str, int]:
    """Whose share of threads a request counts against, and the size of that share."""
    if environ["REQUEST_METHOD"] == "POST" and environ["PATH_INFO"] == "/sign-in/":
        return "sign-ins", THREADS_FOR_SIGN_INS
    session = SESSION.search(environ.get("HTTP_COOKIE", ""))
    name = environ.get("HTTP_AUTHORIZATION") or (session[1] if session else environ["REMOTE_ADDR"])
    # Freezes, kills and cancels do not wait behind the same client's other requests.
    if _is_control(environ):
        return f"controls of {name}", 1
    kind = "cancels" if "/cancel" in environ["PATH_INFO"] else "requests"
    return f"{kind} of {name}", THREADS_PER_CLIENT


def _is_control(environ: Message) -> bool:
    return environ["REQUEST_METHOD"] == "POST" and bool(CONTROLS.match(environ["PATH_INFO"]))


def _in_parts(chunks: Iterable[bytes]) -> Iterator[bytes]:
    part = bytearray()
    for chunk in chunks:
        part += chunk
        if len(part) >= PART_BYTES:
            yield bytes(part)
            part.clear()
    yield bytes(part)
