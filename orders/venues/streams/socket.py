"""One websocket to a venue. All of a process's sockets share one thread and its event loop.

Only the worker imports this, and only once it has an account to stream.
"""

import asyncio
import ssl
import threading
from collections.abc import Awaitable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

import aiohttp
import certifi
from django.utils import timezone

from orders.venues.clients import forget_markets
from orders.venues.replies import parse_json
from orders.venues.streams.dialect import (
    LIMITED,
    REFUSED,
    Closed,
    Dialect,
    Signal,
    Subscribed,
    Tick,
)

# ccxt gives a connection up once two pings in a row are unanswered.
PING_MILLISECONDS = 15_000
# While a nonce is on its way, the key can send nothing else.
HANDSHAKE_WITH_A_NONCE_MILLISECONDS = 3_000
LOST = Closed("The connection was lost.")
UNREACHABLE = Closed("Sibyl could not connect.")
UNREADABLE = Closed("The venue sent a message that could not be read.")

_starting = threading.Lock()


class Socket:
    def __init__(self, dialect: Dialect, client: Any, token_reply: Any) -> None:
        # Everything but ticks. `Subscribed` comes once, when every subscription is accepted.
        self.signals: SimpleQueue[Signal] = SimpleQueue()
        self._ticks: dict[str, tuple[Tick, datetime]] = {}
        self._dialect, self._client, self._token_reply = dialect, client, token_reply
        self._unconfirmed, self._is_private, self._is_closed = 1, False, False
        self._has_dialed = threading.Event()
        self._tasks: list[asyncio.Future[None]] = []
        with _starting:
            self._loop, self._tls = _shared_loop(), _tls_context()

    def use_keys_of(self, rest_client: Any) -> None:
        for name in ("apiKey", "secret", "password"):
            setattr(self._client, name, getattr(rest_client, name))

    def open(self, symbols: Sequence[str], is_private: bool, nonce: int | None = None) -> None:
        """With a nonce, it returns only once the venue has had it or the attempt has failed."""
        client, self._is_private = self._client, is_private
        client.fetch2, client.on_connected = self._fetch, self._on_connected
        client.on_error = client.on_close = self._on_lost
        client.streaming["keepAlive"] = min(client.streaming["keepAlive"], PING_MILLISECONDS)
        if nonce:
            client.incrementing_nonce = lambda: nonce
            client.streaming["connectionTimeout"] = HANDSHAKE_WITH_A_NONCE_MILLISECONDS
        asyncio.run_coroutine_threadsafe(self._subscribe(symbols), self._loop).result()
        if nonce:
            self._has_dialed.wait(HANDSHAKE_WITH_A_NONCE_MILLISECONDS / 1000 + 1)

    def take_ticks(self) -> list[tuple[Tick, datetime]]:
        """Each market's latest tick since the last call, and when it arrived."""
        return [self._ticks.pop(market_id) for market_id in list(self._ticks)]

    def name_in_ticks(self, symbol: str) -> str:
        return self._dialect.name_in_ticks(self._client.market(symbol))

    def close(self) -> None:
        self._is_closed = True
        asyncio.run_coroutine_threadsafe(self._close(), self._loop)

    # The rest runs on the loop.

    async def _subscribe(self, symbols: Sequence[str]) -> None:
        client, dialect = self._client, self._dialect
        client.ssl_context = self._tls
        connector = aiohttp.TCPConnector(ssl=self._tls)
        client.session = aiohttp.ClientSession(connector=connector, middlewares=[self._handshake])
        watch = dialect.watch_account if self._is_private else dialect.watch_quotes
        watches = watch(client, symbols)
        self._unconfirmed = len(watches) if self._is_private else 1
        self._tasks = [asyncio.ensure_future(self._hold(each)) for each in watches]

    async def _hold(self, watch: Awaitable[Any]) -> None:
        """ccxt sees no data, so a watch goes on until it fails. Its error may quote a frame."""
        try:
            await watch
        except Exception:
            self._on_lost()

    async def _fetch(self, path: str, *args: Any, **options: Any) -> Any:
        if self._token_reply is None:
            raise RuntimeError(f"A stream's client must not request {path}.")
        return self._token_reply

    async def _handshake(self, request: aiohttp.ClientRequest, send: Any) -> Any:
        """Follow no redirect, which would take the keys to another host."""
        response = await send(request)
        if response.status != 101:
            with closing(response):
                if response.status in (418, 429):
                    self.signals.put(LIMITED)
                elif self._dialect.is_refusal(response.status, await response.content.read(4096)):
                    self.signals.put(REFUSED)
            raise ConnectionError
        return response

    def _on_connected(self, connection: Any) -> None:
        # ccxt's own decoding would pass bare numbers through floats, and stop at a bad frame.
        connection.handle_text_or_binary_message = partial(self._receive, connection)
        self._has_dialed.set()
        if self._is_closed:
            self._tasks.append(asyncio.ensure_future(connection.close()))

    def _on_lost(self, *details: Any) -> None:
        self.signals.put(LOST if self._has_dialed.is_set() else UNREACHABLE)
        self._has_dialed.set()

    def _receive(self, connection: Any, text: str | bytes) -> None:
        try:
            frame = text if text == "pong" else parse_json(text)
            signals = list(self._dialect.read(frame))
        except Exception:
            self.signals.put(UNREADABLE)
            return
        for signal in signals:
            self._pass_on(signal)
        if all(isinstance(signal, Subscribed) for signal in signals):
            # ccxt needs the replies to its logins and pings.
            with suppress(Exception):
                self._client.route_message(connection, frame)

    def _pass_on(self, signal: Signal) -> None:
        if isinstance(signal, Tick):
            self._ticks[signal.market_id] = (signal, timezone.now())
        elif not isinstance(signal, Subscribed):
            self.signals.put(signal)
        else:
            self._unconfirmed -= 1
            if self._unconfirmed == 0:
                self.signals.put(signal)

    async def _close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self._client.close()
        forget_markets(self._client)
        # ccxt.pro keeps the markets in these two as well.
        self._client.markets_loading = None
        self._client.options.clear()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    # Python's own, as uvloop's connections would pass by audit hooks.
    loop = asyncio.SelectorEventLoop()
    # The usual handler would log ccxt's errors, which quote raw frames and tokens.
    loop.set_exception_handler(lambda loop, context: None)
    threading.Thread(target=loop.run_forever, name="sockets", daemon=True).start()
    return loop


@cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context(cafile=certifi.where())
