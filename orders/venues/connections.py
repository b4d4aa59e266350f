"""HTTP connections to venues: one bounded pool, in which no order or cancel leaves late."""

from contextvars import ContextVar
from datetime import datetime

from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPSConnection
from urllib3.connectionpool import HTTPConnectionPool, HTTPSConnectionPool

from orders.venues.errors import NotSent
from sibyl.core.http import DeadlineConnection

# Idle connections are kept to this many hosts, and this many to each. Others close after their use.
HOSTS, IDLE_PER_HOST = 16, 4
# When the order or cancel that this thread is sending must have left.
send_deadline: ContextVar[datetime | None] = ContextVar("send_deadline", default=None)


class _Connection(DeadlineConnection):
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
