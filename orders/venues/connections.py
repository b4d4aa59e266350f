"""HTTP connections to venues: one bounded pool, and deadlines on connecting and on each reply."""

import http.client
import io
import socket
import threading
import time
from concurrent.futures import Future
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.connectionpool import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.util.connection import create_connection

from orders.venues.base import NotSent

# Idle connections are kept to this many hosts, and this many to each. Others close after their use.
HOSTS, IDLE_PER_HOST = 16, 4
# One address gets at least this long, which any round trip fits into.
LEAST_CONNECT_SECONDS = 2
# When the order or cancel that this thread is sending must have left.
send_deadline: ContextVar[datetime | None] = ContextVar("send_deadline", default=None)

_look_ups: dict[tuple[str, int], Future[Any]] = {}
_look_ups_lock = threading.Lock()


def _look_up(host: str, port: int) -> Future[Any]:
    """The system's look-up has no timeout, so it runs in a thread: at most one for each host."""

    def run(found: Future[Any]) -> None:
        try:
            found.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except BaseException as error:
            found.set_exception(error)

    with _look_ups_lock:
        if (found := _look_ups.get((host, port))) is None or found.done():
            found = Future()
            threading.Thread(target=run, args=[found], name="look-up", daemon=True).start()
            _look_ups[host, port] = found
    return found


def _time_until(ends_at: float) -> float:
    if (left := ends_at - time.monotonic()) <= 0:
        raise TimeoutError
    return left


class _Deadline(io.RawIOBase):
    """Reads from a socket, with its timeout applied to all the reads together."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket, self._stream = sock, sock.makefile("rb", buffering=0)
        self._ends_at = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(_time_until(self._ends_at))
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(http.client.HTTPResponse):
    """A usual timeout starts again with every byte, so a reply that drips would never end."""

    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp.close()
        self.fp = io.BufferedReader(_Deadline(sock))


class _Connection(HTTPConnection):
    response_class = _Response

    def _new_conn(self) -> socket.socket:
        """As urllib3's, but with one timeout for the look-up, all the addresses and then TLS."""
        assert isinstance(self.timeout, int | float)
        ends_at = time.monotonic() + self.timeout
        untried = [found[4][:2] for found in _look_up(self.host, self.port).result(self.timeout)]
        while True:
            # Each address gets a share, so that a dead one leaves time for the next.
            left = _time_until(ends_at)
            share = min(max(left / len(untried), LEAST_CONNECT_SECONDS), left)
            try:
                sock = create_connection(untried.pop(0), share, None, self.socket_options)
            except OSError:
                if not untried:
                    raise
            else:
                sock.settimeout(max(ends_at - time.monotonic(), 0.001))
                return sock

    def connect(self) -> None:
        deadline = send_deadline.get()
        try:
            super().connect()
        except OSError:
            if deadline is None:
                raise
            detail = "Sibyl could not connect to the venue, so it was not sent."
            raise NotSent("venue_unreachable", detail) from None
        if deadline:
            NotSent.unless_before(deadline)


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


class _SharedAdapter(HTTPAdapter):
    def __init__(self) -> None:
        super().__init__(pool_connections=HOSTS, pool_maxsize=IDLE_PER_HOST)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}

    def close(self) -> None:
        """ccxt closes its session when a client is dropped, but other clients still use this."""


shared_adapter = _SharedAdapter()
