"""Venue request latency, stored in the database so that every process reports the same figures."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from django.db import Error

from orders.models import Latency
from sibyl.core import sql
from sibyl.core.locks import quick_write

if TYPE_CHECKING:
    from orders.venues.transport import Transport

# Each bucket's upper bound. One more bucket takes the rest.
BOUNDS_MS = (25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000)


@contextmanager
def measured(venue: str, transport: "Transport") -> Iterator[None]:
    """Count the request made inside, answered or not, if it left at all."""
    transport.took_microseconds = None
    try:
        yield
    finally:
        if transport.took_microseconds is not None:
            # A failure to record latency must not lose the venue's reply.
            with suppress(Error):
                count(venue, "send" if transport.send_by else "read", transport.took_microseconds)


def count(venue: str, kind: str, microseconds: int) -> None:
    bucket = bisect_left(BOUNDS_MS, microseconds, key=lambda bound: bound * 1000)
    with quick_write(f"latency:{venue}"):
        key = {"venue": venue, "kind": kind, "bucket": bucket}
        row = sql.row_where(Latency, **key) or Latency(**key)
        row.requests, row.microseconds = row.requests + 1, row.microseconds + microseconds
        sql.save_fields(row, "requests", "microseconds")
