"""HTTP connections to venues: one bounded pool for the process, and a deadline on each reply."""

import http.client
import io
import socket
import time
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.connectionpool import HTTPConnectionPool, HTTPSConnectionPool

from orders.venues.base import NotSent

# Idle connections are kept to this many hosts, and this many to each. Others close after their use.
HOSTS, IDLE_PER_HOST = 16, 4
# When the order or cancel that this thread is sending must have left.
send_deadline: ContextVar[datetime | None] = ContextVar("send_deadline", default=None)


class _Deadline(io.RawIOBase):
    """Reads from a socket, with its timeout applied to all the reads together."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket, self._stream = sock, sock.makefile("rb", buffering=0)
        self._ends_at = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._ends_at - time.monotonic()) <= 0:
            raise TimeoutError
        self._socket.settimeout(left)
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

    def connect(self) -> None:
        """No timeout covers looking up the host, and each of its addresses gets a whole one."""
        super().connect()
        if deadline := send_deadline.get():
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
