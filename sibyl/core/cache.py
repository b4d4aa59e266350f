"""Keep rarely changed rows in memory, without ever using a stale copy.

Triggers give the one `CacheVersion` row a new value whenever a watched table changes, in the same
transaction and whoever changes it. Every use of a cached value first reads that row.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import wraps
from typing import Any, TypeVar
from zlib import crc32

from django.apps import apps
from django.db import connection
from django.utils import timezone

from sibyl.core import sql
from sibyl.core.locks import write_lock
from sibyl.core.models import CacheVersion

T = TypeVar("T")

# A cached function may read only these.
WATCHED_MODELS = (
    "access.Account",
    "access.Account_members",
    "access.User",
    "access.User_groups",
    "auth.Group",
    "core.Install",
    "orders.RestoreHold",
    "paper.PinnedPrice",
    "riskguard.Assignment",
    "riskguard.Depeg",
    "riskguard.Freeze",
    "riskguard.Limit",
    "riskguard.Profile",
    "riskguard.Rate",
)
# The row's id stands for that list, so that a longer list is not trusted until it has its triggers.
ROW_ID = crc32(" ".join(WATCHED_MODELS).encode())
# A version is random. A counter would repeat after a rollback or a restore, with other contents.
NEW_VERSION = {
    "sqlite": "UPDATE core_cacheversion SET version = hex(randomblob(16))",
    "postgresql": "UPDATE core_cacheversion SET version = gen_random_uuid()::text",
}

_checked: ContextVar[str | None] = ContextVar("checked_version", default=None)


def current_version() -> str | None:
    """None while caching is off."""
    return sql.cache_version(ROW_ID)


def cached_until_changed(load: Callable[[], T]) -> Callable[[], T]:
    """Run `load` again only after a watched table has changed. All threads share its result."""
    kept: tuple[str, datetime, T] | None = None

    @wraps(load)
    def current() -> T:
        nonlocal kept
        version, now, found = _checked.get() or current_version(), timezone.now(), kept
        # If the clock was put back, a row that had expired at the load may apply again.
        if found and found[0] == version and found[1] <= now:
            return found[2]
        value = load()
        # Keep it only if nothing has changed since the version was read.
        kept = (version, now, value) if version and version == current_version() else None
        return value

    return current


@contextmanager
def checked_once() -> Iterator[None]:
    """Read the version only once, so that the block uses the cached values as of its start.

    Under the write lock, no limit or freeze can change meanwhile, unless the block changes it.
    """
    token = _checked.set(current_version())
    try:
        yield
    finally:
        _checked.reset(token)


def watched_tables() -> list[str]:
    return [apps.get_model(label)._meta.db_table for label in WATCHED_MODELS]


def suspend(**signal: Any) -> None:
    """Turn caching off before migrations, as SQLite drops the triggers of a rebuilt table."""
    if CacheVersion._meta.db_table in connection.introspection.table_names():
        CacheVersion.objects.all().delete()


def resume(**signal: Any) -> None:
    """After migrations, add any missing trigger and turn caching on."""
    tables = watched_tables()
    if not {CacheVersion._meta.db_table, *tables} <= set(connection.introspection.table_names()):
        return
    with write_lock(), connection.cursor() as cursor:
        for statement in _triggers_on(tables):
            cursor.execute(statement)
        CacheVersion.objects.get_or_create(pk=ROW_ID)
        cursor.execute(NEW_VERSION[connection.vendor])


def _triggers_on(tables: list[str]) -> list[str]:
    change = NEW_VERSION[connection.vendor]
    if connection.vendor == "sqlite":
        return [
            f"CREATE TRIGGER IF NOT EXISTS {table}_{event.lower()} AFTER {event} ON {table} "
            f"BEGIN {change}; END"
            for table in tables
            for event in ("INSERT", "UPDATE", "DELETE")
        ]
    return [
        "CREATE OR REPLACE FUNCTION new_cache_version() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN {change}; RETURN NULL; END $$",
        *(
            "CREATE OR REPLACE TRIGGER new_cache_version "
            f"AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION new_cache_version()"
            for table in tables
        ),
    ]
