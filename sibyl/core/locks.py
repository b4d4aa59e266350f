import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

_writers = threading.Lock()


@contextmanager
def write_lock(*, durable: bool = False) -> Iterator[None]:
    """A transaction that excludes every other writer, in every process.

    Admissions, freezes and limit changes all take it, so none can miss another. Never call a
    venue inside it. `durable` insists that leaving the block is the commit.
    """
    if connection.in_atomic_block:
        # An IMMEDIATE transaction holds SQLite's lock already. Queueing now could deadlock.
        with transaction.atomic(durable=durable):
            yield
    else:
        # SQLite's own wait is a sleep and a retry, which starves some threads.
        with _writers, transaction.atomic(durable=durable):
            yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as of one moment, without holding up any writer."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


@contextmanager
def quick_write() -> Iterator[None]:
    """The write lock, for what may be lost in a power cut: its commit waits for no disk."""
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA synchronous=NORMAL")
        try:
            with write_lock(durable=True):
                yield
        finally:
            cursor.execute("PRAGMA synchronous=FULL")
