"""The reads on an order's path, and its updates of running totals, as SQL.

Everything else uses the ORM. Building a query takes Django ten to twenty times as long as SQLite
needs to run it, and these run for every order. Each returns the same Python types on SQLite and on
PostgreSQL.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import TextChoices

from sibyl.core.amounts import plain

M = TypeVar("M", bound=models.Model)
N = TypeVar("N", bound=models.Model)
Span = tuple[datetime, datetime]

# Give this to `bulk_create`: PostgreSQL takes at most 65,535 parameters in a statement.
BATCH_SIZE = 1_000

# These convert a parameter as the ORM would.
_DATETIME: "models.DateTimeField[Any, Any]" = models.DateTimeField()
_UUID: "models.UUIDField[Any, Any]" = models.UUIDField()
# Joined on the trader, a database may walk all their orders, not the few fills that wait.
_FILLS_TRADER = "(SELECT trader_id FROM orders_order o WHERE o.id = order_id)"


def rows_where(model: type[M], **columns: object) -> list[M]:
    """The rows with these values in these columns, in no particular order."""
    where, values = _equal(columns)
    return _select(model, where, *values)


def row_where(model: type[M], **columns: object) -> M | None:
    """As `rows_where`, for columns that are unique together."""
    return next(iter(rows_where(model, **columns)), None)


def save_fields(row: models.Model, *names: str) -> None:
    """As `row.save(update_fields=names)`, but with no signals. A new row is saved whole."""
    if row._state.adding:
        row.save()
        return
    database, meta = connections[DEFAULT_DB_ALIAS], row._meta
    by_name = {field.name: field for field in meta.fields}
    fields = [*(by_name[name] for name in names), meta.pk]
    *changes, where = (f'"{field.column}" = %s' for field in fields)
    values = [field.get_db_prep_save(getattr(row, field.attname), database) for field in fields]
    with database.cursor() as cursor:
        cursor.execute(f'UPDATE "{meta.db_table}" SET {", ".join(changes)} WHERE {where}', values)
        if cursor.rowcount != 1:
            raise DatabaseError(f"{meta.label} {row.pk} no longer exists.")


def order_and_polling(order: type[M], polling: type[N], **unique: object) -> tuple[M, N] | None:
    where, values = _equal(unique)
    first, second = _columns_of(order, "o."), _columns_of(polling, "p.")
    query = f"""
        SELECT {first.listed}, {second.listed}
        FROM orders_order o JOIN orders_pollingstate p ON order_id = id WHERE {where}
    """
    for row in _fetch(query, *values):
        return first.build(row[: len(first.names)]), second.build(row[len(first.names) :])
    return None


def order_with_client_id(client_id: str) -> UUID | None:
    rows = _fetch("SELECT id FROM orders_order WHERE client_order_id = %s", client_id)
    return _uuid(rows[0][0]) if rows else None


def cache_version(row_id: int) -> str | None:
    rows = _fetch("SELECT version FROM core_cacheversion WHERE id = %s", row_id)
    return rows[0][0] if rows else None


class OrderCount(NamedTuple):
    trader: str
    account: str
    symbol: str
    side: str
    status: str
    orders: int


def count_orders(
    accounts: Collection[str], statuses: Collection[TextChoices], but_for: UUID | None
) -> list[OrderCount]:
    """Count the orders that Sibyl sent. An index has these columns, in the grouped order."""
    query = f"""
        SELECT MAX(u.username), o.account_id, o.symbol, o.side, o.status, COUNT(*)
        FROM orders_order o JOIN access_user u ON u.id = o.trader_id
        WHERE o.status IN {_constants(statuses)} AND o.account_id IN {_list(accounts)}
            AND o.origin = 'local' {"AND o.id != %s" if but_for else ""}
        GROUP BY o.status, o.account_id, o.origin, o.trader_id, o.symbol, o.side
    """
    rows = _fetch(query, *accounts, *([but_for] if but_for else []))
    return [OrderCount(*row) for row in rows]


class LimitOrder(NamedTuple):
    limit_price: Decimal
    pk: UUID
    status: str
    submitted_at: datetime | None
    trigger_price: Decimal | None
    is_triggered: bool
    filled: Decimal | None


def gtc_limit_orders(
    accounts: Collection[str], statuses: Collection[TextChoices], symbol: str, side: str
) -> list[LimitOrder]:
    query = f"""
        SELECT limit_price, id, status, submitted_at, trigger_price, is_triggered, filled
        FROM orders_order
        WHERE status IN {_constants(statuses)} AND account_id IN {_list(accounts)}
            AND symbol = %s AND side = %s AND time_in_force = 'GTC' AND limit_price IS NOT NULL
    """
    rows = _fetch(query, *accounts, symbol, side)
    types = (Decimal, _uuid, str, _utc, Decimal, bool, Decimal)
    return [LimitOrder(*row) for row in _typed(rows, *types)]


def day_totals(whose: Mapping[str, object], day: datetime) -> list[tuple[Any, ...]]:
    """Each trader, account and market, with its orders, value and token exits since `day`.

    Here and below, `whose` has `profile_id`, `mode` and, unless it means everyone, `trader_id`.
    """
    where, values = _equal(whose)
    query = f"""
        SELECT u.username, account_id, symbol, orders, value, token_exit_value
        FROM riskguard_daytotal JOIN access_user u ON u.id = trader_id
        WHERE {where} AND charged_at >= %s
    """
    return _typed(_fetch(query, *values, day), str, str, str, int, Decimal, Decimal)


def count_admissions(whose: Mapping[str, object], span: Span, second: Span) -> tuple[int, int]:
    """How many orders were admitted within `span`, and how many of them within `second`."""
    where, values = _equal(whose)
    query = f"""
        SELECT COUNT(*), COUNT(CASE WHEN at >= %s AND at < %s THEN 1 END)
        FROM riskguard_decision WHERE allowed AND {where} AND at > %s AND at <= %s
    """
    [(total, in_second)] = _fetch(query, *second, *values, *span)
    return total, in_second


def count_admissions_by_market(
    whose: Mapping[str, object], span: Span, second: Span
) -> list[tuple[str, str, str, int, int]]:
    """As `count_admissions`, for each trader, account and market."""
    where, values = _equal(whose)
    query = f"""
        SELECT u.username, account_id, symbol,
            COUNT(*), COUNT(CASE WHEN at >= %s AND at < %s THEN 1 END)
        FROM riskguard_decision JOIN access_user u ON u.id = trader_id
        WHERE allowed AND {where} AND at > %s AND at <= %s GROUP BY u.username, account_id, symbol
    """
    return _fetch(query, *second, *values, *span)


def admissions_like(terms: Mapping[str, object], span: Span) -> list[tuple[datetime, UUID]]:
    """The time and id of each admission within `span` that has these terms, newest first."""
    where, values = _equal(terms)
    query = f"""
        SELECT at, id FROM riskguard_decision
        WHERE allowed AND {where} AND at > %s AND at <= %s ORDER BY at DESC
    """
    return _typed(_fetch(query, *values, *span), _utc, _uuid)


def running_sums_at(whose: Mapping[str, object], at: datetime) -> tuple[Any, ...] | None:
    """The count, sum and sum of squares of a trader's admitted orders, up to that time."""
    where, values = _equal(whose)
    query = f"""
        SELECT running_orders, running_total, running_squares FROM riskguard_decision
        WHERE allowed AND {where} AND at <= %s ORDER BY at DESC, running_orders DESC LIMIT 1
    """
    return next(iter(_typed(_fetch(query, *values, at), int, Decimal, Decimal)), None)


def traders_with_unposted_fills(account_id: str) -> list[int | None]:
    """Here and below, the trader None stands for whoever traded outside Sibyl."""
    query = f"""
        SELECT DISTINCT {_FILLS_TRADER} FROM orders_fill WHERE account_id = %s AND NOT is_posted
    """
    return [trader_id for (trader_id,) in _fetch(query, account_id)]


def unposted_fills(model: type[M], account_id: str, trader_id: int | None, limit: int) -> list[M]:
    where, values = _equal({"account_id": account_id, _FILLS_TRADER: trader_id})
    oldest_first = "ORDER BY counted_at, id LIMIT %s"
    return _select(model, f"{where} AND NOT is_posted {oldest_first}", *values, limit)


def latest_postings(
    model: type[M], positions: Mapping[str, object], before: datetime | None = None
) -> list[M]:
    """The latest posting of each position that has these values, or the latest before a time."""
    where, values = _equal(positions)
    latest = f"""
        SELECT id FROM orders_posting WHERE position_id = p.id {"AND at < %s" if before else ""}
        ORDER BY at DESC, id DESC LIMIT 1
    """
    of_each = f"id IN (SELECT ({latest}) FROM orders_position p WHERE {where})"
    return _select(model, of_each, *([before] if before else []), *values)


def decision_of_order(model: type[M], order_id: UUID) -> M | None:
    found = _select(model, "id = (SELECT decision_id FROM orders_order WHERE id = %s)", order_id)
    return next(iter(found), None)


def demo_totals_and_holds(trader_id: int) -> list[tuple[str, Decimal, bool]]:
    """Each wallet's asset and total, then each hold's asset and amount, marked True.

    It is one query, so that a fill cannot commit between the two.
    """
    query = """
        SELECT asset, total, 0 FROM paper_wallet WHERE trader_id = %s UNION ALL
        SELECT asset, amount, 1 FROM paper_hold WHERE trader_id = %s AND released_at IS NULL
    """
    return _typed(_fetch(query, trader_id, trader_id), str, Decimal, bool)


def next_to_cancel(
    model: type[M], account_id: str, statuses: Collection[TextChoices], now: datetime
) -> M | None:
    """The kill target that has been due longest, and whose order needs no read before a cancel."""
    where = f"""
        next_try_at <= %s AND (attempt_id IS NULL OR next_read_at IS NULL) AND EXISTS (
            SELECT 1 FROM orders_order o WHERE o.id = order_id AND o.account_id = %s
                AND o.status IN {_constants(statuses)} AND o.cancel_state != 'submitting'
        )
        ORDER BY next_try_at LIMIT 1
    """
    return next(iter(_select(model, where, now, account_id)), None)


def _select(model: type[M], where: str, *values: object) -> list[M]:
    """As `Manager.raw`, which spends most of its time on working out the columns again."""
    columns = _columns_of(model)
    rows = _fetch(f"SELECT {columns.listed} FROM {model._meta.db_table} WHERE {where}", *values)
    return [columns.build(row) for row in rows]


class _Columns:
    """A model's columns, and how to build an instance from their values."""

    def __init__(self, model: type[models.Model], prefix: str = "") -> None:
        fields = model._meta.fields
        self.model, self.names = model, [field.attname for field in fields]
        self.listed = ",".join(f'{prefix}"{field.column}"' for field in fields)
        self._types = [(at, to) for at, to in enumerate(map(_type_of, fields)) if to]

    def build(self, row: Sequence[Any]) -> Any:
        values = list(row)
        for at, to in self._types:
            if values[at] is not None:
                values[at] = to(values[at])
        return self.model.from_db(DEFAULT_DB_ALIAS, self.names, values)


_columns_of = cache(_Columns)


def _type_of(field: "models.Field[Any, Any]") -> Callable[[Any], Any] | None:
    """How to convert what the database returns, or None if that needs no converting."""
    if isinstance(field, models.ForeignKey):
        return _type_of(field.target_field)
    if isinstance(field, models.CharField | models.TextField | models.IntegerField):
        return None
    if isinstance(field, models.DateTimeField):
        return _utc
    if isinstance(field, models.JSONField):
        return json.loads
    if isinstance(field, models.DurationField):
        return _duration
    return field.to_python


def _fetch(query: str, *values: object) -> list[Any]:
    # Looked up once: `django.db.connection` would look it up again at each use.
    database = connections[DEFAULT_DB_ALIAS]
    with database.cursor() as cursor:
        cursor.execute(query.strip(), [_adapt(value, database) for value in values])
        rows: list[Any] = cursor.fetchall()
    return rows


def _equal(columns: Mapping[str, object]) -> tuple[str, list[object]]:
    """A condition and its parameters. The columns' names come from the code, never from a user."""
    tests, values = [], []
    for name, value in columns.items():
        if value is None:
            tests.append(f"{name} IS NULL")
        elif isinstance(value, TextChoices):
            tests.append(f"{name} IN {_constants([value])}")
        else:
            tests.append(f"{name} = %s")
            values.append(value)
    return " AND ".join(tests), values


def _constants(choices: Collection[TextChoices]) -> str:
    """Written into the statement: given a status as a parameter, SQLite plans it at every run."""
    return "('" + "', '".join(sorted(choice.value for choice in choices)) + "')"


def _list(values: Collection[object]) -> str:
    return f"({', '.join(['%s'] * len(values)) or 'NULL'})"


def _adapt(value: object, database: BaseDatabaseWrapper) -> Any:
    if isinstance(value, datetime):
        return _DATETIME.get_db_prep_value(value, database)
    if isinstance(value, UUID):
        return _UUID.get_db_prep_value(value, database)
    if isinstance(value, Decimal):
        return plain(value)
    return value.value if isinstance(value, TextChoices) else value


def _typed(rows: list[Any], *types: Any) -> list[Any]:
    return [
        tuple(None if value is None else to(value) for to, value in zip(types, row, strict=True))
        for row in rows
    ]


def _utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC)


def _uuid(value: object) -> UUID:
    return UUID(str(value))


def _duration(value: timedelta | int) -> timedelta:
    return value if isinstance(value, timedelta) else timedelta(microseconds=value)
