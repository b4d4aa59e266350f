"""Sharing out the database's connections."""

from typing import Any

from django.db import connection


def release_connection() -> None:
    """Give this thread's pooled connection back before a wait, so that a hung venue holds none."""
    if connection.settings_dict["OPTIONS"].get("pool") and not connection.in_atomic_block:
        connection.close()


def close_connections() -> None:
    """Close this thread's connection and, on PostgreSQL, the process's pool."""
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()  # type: ignore[attr-defined]


def replace_if_dead(connection: Any, **signal: Any) -> None:
    """Check each connection that comes from the pool.

    After an outage all are dead. The pool's own check would sleep between one and the next.
    """
    if getattr(connection, "pool", None) and not connection.is_usable():
        connection.close()
        connection.pool.check()
        connection.connect()
