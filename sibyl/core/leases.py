"""Claiming a piece of background work, so that only one thread of one worker does it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from django.utils import timezone

from sibyl.core import sql
from sibyl.core.locks import quick_write
from sibyl.core.models import Lease

# After this long without a renewal, another worker takes the work over.
LIFETIME = timedelta(seconds=45)
# No lease or pause is this long, so one that ends later was set before the clock was put back.
IMPLAUSIBLE = timedelta(minutes=2)

_held: ContextVar[Lease | None] = ContextVar("lease", default=None)


def is_free(lease: Lease | None) -> bool:
    return lease is None or not timedelta(0) < lease.free_at - timezone.now() < IMPLAUSIBLE


def claim(key: str, lifetime: timedelta = LIFETIME) -> Lease | None:
    """Take the lease, or return None if it is held or paused."""
    with quick_write(key):
        stored = sql.row_where(Lease, key=key)
        if not is_free(stored):
            return None
        lease = stored or Lease(key=key)
        lease.holder, lease.free_at = uuid.uuid4(), timezone.now() + lifetime
        lease.turns += 1
        sql.save_fields(lease, "holder", "free_at", "turns")
    return lease


@contextmanager
def holding(lease: Lease) -> Iterator[None]:
    """Make this the lease that `current` returns and `renew` extends, in this thread."""
    token = _held.set(lease)
    try:
        yield
    finally:
        _held.reset(token)


def current() -> Lease:
    lease = _held.get()
    assert lease, "This thread holds no lease."
    return lease


def renew() -> bool:
    """Extend this thread's lease, and return whether it has one. Long work calls this often."""
    lease = _held.get()
    return lease is not None and _update(lease, free_at=timezone.now() + LIFETIME)


def release(lease: Lease, pause: timedelta, failures: int) -> None:
    _update(lease, holder=None, free_at=timezone.now() + pause, failures=failures)


def end_pause(key: str) -> None:
    """Let the work have its next turn now, unless it is running or has been failing."""
    with quick_write(key):
        sql.update_where(Lease, {"key": key, "holder": None, "failures": 0}, free_at=timezone.now())


def _update(lease: Lease, **changes: object) -> bool:
    """Change the lease, unless it has run out and another worker has taken it."""
    with quick_write(lease.key):
        return sql.update_where(Lease, {"key": lease.key, "holder": lease.holder}, **changes) > 0
