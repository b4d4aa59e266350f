"""The write lock and narrower locks, on SQLite and on PostgreSQL."""

import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar
from zlib import crc32

from django.conf import settings
from django.db import connection, transaction
from filelock import FileLock

from sibyl.core.statements import execute

P = ParamSpec("P")
T = TypeVar("T")

# PostgreSQL's advisory locks are named by numbers. A named lock adds its name's checksum to NAMED.
WRITERS, MIGRATIONS, NAMED = 0x51B1_0001, 0x51B1_0002, 0x51B1_0000_0000
# A process that stalls while holding a lock loses its session, so it cannot block the others
# forever.
TAKE_LOCK = """
    SELECT set_config('lock_timeout', '20s', true),
           set_config('idle_in_transaction_session_timeout', '15s', true),
           set_config('synchronous_commit', {synchronous_commit}, true),
           pg_advisory_xact_lock(%s)
"""
# The commit before a send must be durable, even if the server has synchronous commits off.
TAKE_WRITE_LOCK = TAKE_LOCK.format(
    synchronous_commit="replace(current_setting('synchronous_commit'), 'off', 'on')"
)
TAKE_NAMED_LOCK = TAKE_LOCK.format(synchronous_commit="'off'")
UNSYNCED = "set_config('synchronous_commit', 'off', true)"
TURN_SECONDS, POLL_SECONDS = 1, 0.0005
# SQLite sleeps for up to 0.1 s between its tries to begin, so a process that waits finds this gap.
GAP_SECONDS, GAP_EVERY_SECONDS = 0.15, 1


@dataclass
class _Line:
    """How long this process waits for another that is next in line at SQLite."""

    # When such a wait last ran out, until this one is next in line again.
    passed_at: float | None = None

    def patience(self) -> float:
        """The other may have stalled, so it gets one full turn and no more.

        But it may only be waiting for a third, so it is still left a gap now and then.
        """
        if self.passed_at is None:
            return TURN_SECONDS
        return GAP_SECONDS if time.monotonic() - self.passed_at >= GAP_EVERY_SECONDS else 0


_writers, _line = threading.Lock(), _Line()
_is_held = ContextVar("holds_write_lock", default=False)


@contextmanager
def write_lock(*, durable: bool = False) -> Iterator[None]:
    """A transaction that excludes all others that take this lock, in every process.

    Admissions, freezes and limit changes all take it, so none can miss another. Never call a
    venue inside it. `durable` insists that leaving the block is the commit.
    """
    is_outermost = not connection.in_atomic_block
    with ExitStack() as turn, _transaction(durable=durable), ExitStack() as held:
        if not _is_sqlite():
            # Each process queues one thread at PostgreSQL, so that an order never waits behind all
            # of a worker's. Only the queue depends on this, so a stalled thread is soon passed.
            if is_outermost and _writers.acquire(timeout=TURN_SECONDS):
                turn.callback(_writers.release)
                transaction.on_commit(turn.close)
            execute(TAKE_WRITE_LOCK, WRITERS)
        held.callback(_is_held.reset, _is_held.set(True))
        yield


def holds_write_lock() -> bool:
    return _is_held.get()


def needs_write_lock(function: Callable[P, T]) -> Callable[P, T]:
    """Make a function refuse to run unless its caller holds the write lock."""

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if not holds_write_lock():
            raise RuntimeError(f"{function.__qualname__} needs the write lock.")
        return function(*args, **kwargs)

    return checked


@contextmanager
def quick_write(name: str) -> Iterator[None]:
    """A transaction for data that a power cut may lose, such as pacing, leases and prices.

    It commits without fsync. On PostgreSQL it waits only for others with the same `name`, not for
    the write lock. SQLite has one writer at a time whatever the name.
    """
    with ExitStack() as held:
        unsynced = held.enter_context(ExitStack())
        if _is_sqlite():
            execute("PRAGMA synchronous=NORMAL")
            unsynced.callback(execute, "PRAGMA synchronous=FULL")
        held.enter_context(_transaction(durable=True))
        # Restore full syncing first: later on-commit hooks may write, and that must be durable.
        transaction.on_commit(unsynced.close)
        if not _is_sqlite():
            execute(TAKE_NAMED_LOCK, NAMED + crc32(name.encode()))
        yield


@needs_write_lock
def exclude_quick_writes(name: str) -> None:
    """Wait for any `quick_write` with this name, and keep others out until the commit."""
    if not _is_sqlite():
        execute(TAKE_WRITE_LOCK, NAMED + crc32(name.encode()))


def quick_statement(statement: str, *values: object) -> int:
    """As `quick_write`, for one write that needs no lock. Return how many rows it changed."""
    if _is_sqlite():
        with quick_write(""):
            return execute(statement, *values)
    if connection.in_atomic_block:
        raise RuntimeError("This would stop the transaction's commit from waiting for the disk.")
    return execute(f"{statement} RETURNING {UNSYNCED}", *values)


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as of one moment, without holding up any writer."""
    execute("BEGIN DEFERRED" if _is_sqlite() else "BEGIN ISOLATION LEVEL REPEATABLE READ")
    try:
        yield
    finally:
        execute("ROLLBACK")


@contextmanager
def migration_lock() -> Iterator[None]:
    with ExitStack() as held:
        if _is_sqlite():
            held.enter_context(FileLock(settings.SIBYL_HOME / "migrate.lock"))
        else:
            execute("SELECT pg_advisory_lock(%s)", MIGRATIONS)
            held.callback(execute, "SELECT pg_advisory_unlock(%s)", MIGRATIONS)
        yield


@contextmanager
def _transaction(*, durable: bool) -> Iterator[None]:
    with ExitStack() as turn, ExitStack() as in_line:
        # Queue threads on a Python lock, since SQLite's sleep-and-retry wait starves some of them.
        # Skip this inside a transaction: it already holds SQLite's lock, so queuing could deadlock.
        if _is_sqlite() and not connection.in_atomic_block:
            turn.enter_context(_writers)
            _be_next_in_line(in_line)
        with transaction.atomic(durable=durable):
            in_line.close()
            # Release the thread lock in the first on-commit hook. Later hooks, such as logs and
            # signals, may be slow or may write.
            transaction.on_commit(turn.close)
            yield


def _be_next_in_line(until: ExitStack) -> None:
    """Keep other processes from beginning a transaction on SQLite before this one has.

    A busy worker would otherwise begin its next while an order's process sleeps between tries.
    Only the order of turns depends on this, so a stalled process is soon passed.
    """
    patience = _line.patience()
    deadline = time.monotonic() + patience
    # Not FileLock, which would add a twentieth to the time of an order.
    with suppress(OSError):
        line = os.open(settings.SIBYL_HOME / "writers.lock", os.O_CREAT | os.O_RDWR, 0o600)
        until.callback(os.close, line)
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(line, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _line.passed_at = None
                return
            if time.monotonic() >= deadline:
                if patience:
                    _line.passed_at = time.monotonic()
                return
            time.sleep(POLL_SECONDS)


def _is_sqlite() -> bool:
    return connection.vendor == "sqlite"
