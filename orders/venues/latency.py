"""Venue request latency, stored in the database so that every process reports the same figures."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from django.db import Error

from sibyl.core import sql

if TYPE_CHECKING:
    from orders.venues.transport import Transport

# Each bucket's upper bound. One more bucket takes the rest.
BOUNDS_MS = (25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000)


class Sample(NamedTuple):
    venue: str
    kind: str
    microseconds: int


_collected: ContextVar[list[Sample] | None] = ContextVar("latency_samples", default=None)


@contextmanager
def collected_in(samples: list[Sample]) -> Iterator[None]:
    """Leave it to the caller to `count` the block's requests, once nobody waits for that."""
    token = _collected.set(samples)
    try:
        yield
    finally:
        _collected.reset(token)


@contextmanager
def measured(venue: str, transport: "Transport") -> Iterator[None]:
    """Count the request made inside, answered or not, if it left at all."""
    transport.took_microseconds = None
    try:
        yield
    finally:
        if transport.took_microseconds is not None:
            sample = Sample(
                venue, "send" if transport.send_by else "read", transport.took_microseconds
            )
            if (samples := _collected.get()) is None:
                count([sample])
            else:
                samples.append(sample)


def count(samples: Sequence[Sample]) -> None:
    # A failure to record latency must not lose the venue's reply.
    with suppress(Error):
        for venue, kind, microseconds in samples:
            bucket = bisect_left(BOUNDS_MS, microseconds, key=lambda bound: bound * 1000)
            sql.count_request(venue, kind, bucket, microseconds)
