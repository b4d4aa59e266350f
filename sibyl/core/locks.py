"""The write lock, on SQLite and on PostgreSQL."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.db import connection, transaction
from filelock import FileLock

P = ParamSpec("P")
T = TypeVar("T")

# PostgreSQL's advisory locks are named by numbers.
WRITERS, MIGRATIONS = 0x51B1_0001, 0x51B1_0002
# A process that stalls under the lock loses its session, so it cannot stop the others for good.
# A server that was set to commit lazily must still keep the commit before a send.
TAKE_LOCK = """
    SELECT set_config('lock_timeout', '20s', true),
           set_config('idle_in_transaction_session_timeout', '15s', true),
           set_config('synchronous_commit',
                      replace(current_setting('synchronous_commit'), 'off', 'on'), true),
           pg_advisory_xact_lock(%s)
"""

_writers = threading.Lock()
_is_held = ContextVar("holds_write_lock", default=False)


@contextmanager
def write_lock(*, durable: bool = False) -> Iterator[None]:
    """A transaction that excludes every other writer, in every process.

    Admissions, freezes and limit changes all take it, so none can miss another. Never call a
    venue inside it. `durable` insists that leaving the block is the commit.
    """
    with ExitStack() as held:
        turn = held.enter_context(ExitStack())
        # SQLite's own wait is a sleep and a retry, which starves some threads, so they queue here.
        # Inside a transaction that could deadlock, as an IMMEDIATE one holds SQLite's lock.
        if _is_sqlite() and not connection.in_atomic_block:
            turn.enter_context(_writers)
        held.enter_context(transaction.atomic(durable=durable))
        # First of what follows the commit: the rest, logs and signals, may be slow or may write.
        transaction.on_commit(turn.close)
        if not _is_sqlite():
            _execute(TAKE_LOCK, WRITERS)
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
def quick_write() -> Iterator[None]:
    """The write lock, for what may be lost in a power cut: its commit waits for no disk."""
    with ExitStack() as held:
        haste = held.enter_context(ExitStack())
        if _is_sqlite():
            _execute("PRAGMA synchronous=NORMAL")
            haste.callback(_execute, "PRAGMA synchronous=FULL")
        held.enter_context(write_lock(durable=True))
        # Whatever else follows the commit may write, and that must be durable.
        transaction.on_commit(haste.close)
        if not _is_sqlite():
            _execute("SET LOCAL synchronous_commit = off")
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as of one moment, without holding up any writer."""
    _execute("BEGIN DEFERRED" if _is_sqlite() else "BEGIN ISOLATION LEVEL REPEATABLE READ")
    try:
        yield
    finally:
        _execute("ROLLBACK")


@contextmanager
def migration_lock() -> Iterator[None]:
    with ExitStack() as held:
        if _is_sqlite():
            held.enter_context(FileLock(settings.SIBYL_HOME / "migrate.lock"))
        else:
            _execute("SELECT pg_advisory_lock(%s)", MIGRATIONS)
            held.callback(_execute, "SELECT pg_advisory_unlock(%s)", MIGRATIONS)
        yield


def _is_sqlite() -> bool:
    return connection.vendor == "sqlite"


def _execute(statement: str, *parameters: int) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
