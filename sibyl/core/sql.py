"""The statements that run for every order, or at every turn of the worker, as SQL.

Everything else uses the ORM. Building a query takes Django ten to twenty times as long as SQLite
needs to run it. Each returns the same Python types on SQLite and on PostgreSQL.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, DatabaseError, models
from django.db.models import TextChoices

from sibyl.core.locks import quick_statement
from sibyl.core.statements import (
    as_utc,
    as_uuid,
    columns_of,
    constants,
    equal,
    execute,
    fetch,
    insert_of,
    placeholders,
    select,
    typed,
    update_of,
)

M = TypeVar("M", bound=models.Model)
N = TypeVar("N", bound=models.Model)
Span = tuple[datetime, datetime]

# Give this to `bulk_create`: PostgreSQL takes at most 65,535 parameters in a statement.
BATCH_SIZE = 1_000


def rows_where(model: type[M], **columns: object) -> list[M]:
    """The rows with these values in these columns, in no particular order."""
    where, values = equal(columns)
    return select(model, where, *values)


def row_where(model: type[M], **columns: object) -> M | None:
    """As `rows_where`, for columns that are unique together."""
    return next(iter(rows_where(model, **columns)), None)


def rows_by_key(model: type[M], keys: Collection[object]) -> dict[Any, M]:
    """As `Manager.in_bulk`, for a few keys."""
    rows = select(model, f'"{model._meta.pk.column}" IN {placeholders(keys)}', *keys)
    return {row.pk: row for row in rows}


def rows_in_status(model: type[M], statuses: Collection[TextChoices], **columns: object) -> list[M]:
    where, values = equal(columns)
    return select(model, f"status IN {constants(statuses)} AND {where}", *values)


def save_fields(row: models.Model, *names: str) -> None:
    """As `row.save(update_fields=names)`, but with no signals. A new row is saved whole."""
    if row._state.adding:
        add(row)
    elif names and save_all([row], *names) != 1:
        raise DatabaseError(f"{row._meta.label} {row.pk} no longer exists.")


def save_all(rows: Sequence[models.Model], *names: str) -> int:
    """Save these fields of stored rows of one model. Return how many of the rows still exist."""
    return update_of(type(rows[0]), names).run(rows) if rows else 0


def update_where(model: type[M], columns: Mapping[str, object], **changes: object) -> int:
    """Change the rows that have these values in these columns, and return how many there were."""
    where, values = equal(columns)
    settings = ", ".join(f"{name} = %s" for name in changes)
    statement = f'UPDATE "{model._meta.db_table}" SET {settings} WHERE {where}'
    return execute(statement, *changes.values(), *values)


def add(row: models.Model) -> None:
    """As `row.save(force_insert=True)`, but with no signals."""
    if row._meta.auto_field:
        row.pk = insert_of(type(row)).run_for_id(row)
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    else:
        insert([row])


def insert(rows: Sequence[models.Model]) -> None:
    """Add rows of one model, in this order. It sends no signal, and sets no automatic id."""
    if rows:
        insert_of(type(rows[0])).run(rows)
        for row in rows:
            row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def rows_after(model: type[M], last_id: int, most: int) -> list[M]:
    return select(model, f"id > %s ORDER BY id LIMIT {most:d}", last_id)


def latest_event_id() -> int:
    return fetch("SELECT MAX(id) FROM core_event")[0][0] or 0


def order_and_polling(order: type[M], polling: type[N], **unique: object) -> tuple[M, N] | None:
    where, values = equal(unique)
    first, second = columns_of(order, "o."), columns_of(polling, "p.")
    query = f"""
        SELECT {first.listed}, {second.listed}
        FROM orders_order o JOIN orders_pollingstate p ON order_id = id WHERE {where}
    """
    for row in fetch(query, *values):
        return first.build(row[: len(first.names)]), second.build(row[len(first.names) :])
    return None


def order_with_key(trader_id: int, idempotency_key: str, client_id: str) -> UUID | None:
    """The order that has this client id, or else the trader's order with this key."""
    query = """
        SELECT id, 0 FROM orders_order WHERE client_order_id = %s UNION ALL
        SELECT id, 1 FROM orders_order WHERE trader_id = %s AND idempotency_key = %s ORDER BY 2
    """
    return next(
        (as_uuid(pk) for pk, _ in fetch(query, client_id, trader_id, idempotency_key)), None
    )


def order_with_client_id(client_id: str) -> UUID | None:
    rows = fetch("SELECT id FROM orders_order WHERE client_order_id = %s", client_id)
    return as_uuid(rows[0][0]) if rows else None


def cache_version(row_id: int) -> str | None:
    rows = fetch("SELECT version FROM core_cacheversion WHERE id = %s", row_id)
    return rows[0][0] if rows else None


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
        WHERE status IN {constants(statuses)} AND account_id IN {placeholders(accounts)}
            AND symbol = %s AND side = %s AND time_in_force = 'GTC' AND limit_price IS NOT NULL
    """
    rows = fetch(query, *accounts, symbol, side)
    types = (Decimal, as_uuid, str, as_utc, Decimal, bool, Decimal)
    return [LimitOrder(*row) for row in typed(rows, *types)]


class LockingOrder(NamedTuple):
    pk: UUID
    trader_id: int
    symbol: str
    side: str
    quantity: Decimal
    filled: Decimal | None
    price: Decimal | None


def orders_that_lock_funds(
    statuses: Collection[TextChoices], columns: Mapping[str, object]
) -> list[LockingOrder]:
    """The orders in these statuses, except a close that waits for its cancels.

    That sells only what is then left, and counting it would unseat the stops.
    """
    where, values = equal(columns)
    query = f"""
        SELECT id, trader_id, symbol, side, quantity, filled,
            COALESCE(limit_price, trigger_price, reviewed_price)
        FROM orders_order WHERE status IN {constants(statuses)} AND {where}
            AND (status != 'awaiting_cancel' OR cancels_first IS NULL)
    """
    types = (as_uuid, int, str, str, Decimal, Decimal, Decimal)
    return [LockingOrder(*row) for row in typed(fetch(query, *values), *types)]


def orders_lacking_fills(model: type[M], account_id: str | None) -> list[M]:
    lacking = "SELECT order_id FROM orders_pollingstate WHERE account_id = %s"
    return select(model, f"id IN ({lacking} AND fills_due_at IS NOT NULL)", account_id)


def next_to_import_fills(account_id: str, now: datetime) -> UUID | None:
    """The tracked order whose fills have been due longest."""
    query = """
        SELECT order_id FROM orders_pollingstate
        WHERE account_id = %s AND is_enabled AND fills_due_at <= %s ORDER BY fills_due_at LIMIT 1
    """
    return next((as_uuid(pk) for (pk,) in fetch(query, account_id, now)), None)


def accounts_with_due_orders(now: datetime) -> set[str]:
    """Those with a tracked order that is due for a check, or whose fills are due."""
    tracked = "SELECT 1 FROM orders_pollingstate WHERE account_id = a.id AND is_enabled"
    query = f"""
        SELECT id FROM access_account a WHERE EXISTS ({tracked} AND next_check_at <= %s)
            OR EXISTS ({tracked} AND fills_due_at <= %s)
    """
    return {pk for (pk,) in fetch(query, now, now)}


def nth_latest_order_at(trader_id: int, nth: int, span: Span) -> datetime | None:
    """When that order of the trader's was created, if `span` has so many."""
    query = f"""
        SELECT created_at FROM orders_order WHERE trader_id = %s AND plan_id IS NULL
            AND created_at > %s AND created_at <= %s
        ORDER BY created_at DESC LIMIT 1 OFFSET {nth - 1:d}
    """
    return next((as_utc(at) for (at,) in fetch(query, trader_id, *span)), None)


def count_preview(token_id: int, day: date, most: int) -> bool:
    """Count one more of the token's previews on that day, unless it has had so many."""
    statement = """
        INSERT INTO orders_previewcount AS c (token_id, day, previews) VALUES (%s, %s, 1)
        ON CONFLICT (token_id) DO UPDATE SET day = excluded.day,
            previews = CASE WHEN c.day = excluded.day THEN c.previews + 1 ELSE 1 END
        WHERE c.day != excluded.day OR c.previews < %s
    """
    return bool(quick_statement(statement, token_id, day, most))


def count_request(venue: str, kind: str, bucket: int, microseconds: int) -> None:
    statement = """
        INSERT INTO orders_latency AS c (venue, kind, bucket, requests, microseconds)
        VALUES (%s, %s, %s, 1, %s) ON CONFLICT (venue, kind, bucket) DO UPDATE
        SET requests = c.requests + 1, microseconds = c.microseconds + excluded.microseconds
    """
    quick_statement(statement, venue, kind, bucket, microseconds)


def end_outage(account_id: str, now: datetime) -> None:
    statement = """
        UPDATE "orders_pollingstate" SET next_check_at = %s, awaits_venue = FALSE
        WHERE account_id = %s AND awaits_venue AND next_check_at > %s
    """
    execute(statement, now, account_id, now)


def wake_plan(plan_id: UUID, now: datetime) -> None:
    """Have the runner look at a plan whose facts have changed, and drop what it made of the old."""
    statement = 'UPDATE "orders_plan" SET next_step_at = %s, revision = revision + 1 WHERE id = %s'
    execute(statement, now, plan_id)


def wake_plans_selling(account_id: str, asset: str, now: datetime) -> None:
    statement = """
        UPDATE "orders_plan" SET next_step_at = %s, revision = revision + 1
        WHERE next_step_at IS NOT NULL AND account_id = %s AND SUBSTR(symbol, 1, %s) = %s
    """
    execute(statement, now, account_id, len(asset) + 1, f"{asset}/")


def last_bot_order_id() -> int:
    [(last,)] = fetch("SELECT MAX(bot_order_id) FROM orders_order WHERE bot_order_id IS NOT NULL")
    return int(last or 0)


class WaitingPlan(NamedTuple):
    pk: UUID
    trader_id: int
    account_id: str
    symbol: str
    status: str
    next_step_at: datetime
    wake_above: Decimal | None
    wake_below: Decimal | None


def has_waiting_plans() -> bool:
    return bool(fetch("SELECT 1 FROM orders_plan WHERE next_step_at IS NOT NULL LIMIT 1"))


def waiting_plans() -> list[WaitingPlan]:
    """The runner reads these twenty times a second."""
    query = """
        SELECT id, trader_id, account_id, symbol, status, next_step_at, wake_above, wake_below
        FROM orders_plan WHERE next_step_at IS NOT NULL
    """
    types = (as_uuid, int, str, str, str, as_utc, Decimal, Decimal)
    return [WaitingPlan(*row) for row in typed(fetch(query), *types)]


def orders_sent_since(
    account_id: str, sent_since: datetime, created_since: datetime
) -> list[tuple[Any, ...]]:
    """Each order's market, side, quantity and price. Only the time of creation has an index."""
    query = """
        SELECT symbol, side, quantity, COALESCE(limit_price, trigger_price, reviewed_price)
        FROM orders_order WHERE account_id = %s AND created_at >= %s AND submitted_at >= %s
    """
    return typed(fetch(query, account_id, created_since, sent_since), str, str, Decimal, Decimal)


def positions(
    model: type[M], columns: Mapping[str, object], assets: Collection[str] | None
) -> list[M]:
    where, values = equal(columns)
    if assets is None:
        return select(model, where, *values)
    return select(model, f"{where} AND asset IN {placeholders(assets)}", *values, *assets)


def latest_entry_at(ledger_id: int) -> datetime | None:
    query = "SELECT at FROM orders_entry WHERE ledger_id = %s ORDER BY at DESC LIMIT 1"
    return next((as_utc(at) for (at,) in fetch(query, ledger_id)), None)


def latest_postings(
    model: type[M], positions: Mapping[str, object], at: datetime, up_to_entry: int
) -> list[M]:
    """The latest posting of each position that has these values, up to a time and an entry."""
    where, values = equal(positions)
    latest = """
        SELECT id FROM orders_posting WHERE position_id = p.id AND (at, entry_id) <= (%s, %s)
        ORDER BY at DESC, entry_id DESC LIMIT 1
    """
    of_each = f"id IN (SELECT ({latest}) FROM orders_position p WHERE {where})"
    return select(model, of_each, at, up_to_entry, *values)


def closing_figures(positions: Mapping[str, object], since: date) -> list[tuple[Any, ...]]:
    """For each of these positions and each day with a price: the day's end, price and figures."""
    where, values = equal({f"p.{name}": value for name, value in positions.items()})
    query = f"""
        SELECT d.ends_at, d.closing, (
            SELECT figures FROM orders_posting WHERE position_id = p.id AND at < d.ends_at
            ORDER BY at DESC, entry_id DESC LIMIT 1
        )
        FROM orders_position p
        JOIN orders_dailyprice d ON d.account_id = p.account_id AND d.asset = p.asset
        WHERE {where} AND d.day >= %s
    """
    return typed(fetch(query, *values, since), as_utc, Decimal, json.loads)


def demo_totals_and_holds(trader_id: int) -> list[tuple[str, Decimal, bool]]:
    """Each wallet's asset and total, then each hold's asset and amount, marked True.

    It is one query, so that a fill cannot commit between the two.
    """
    query = """
        SELECT asset, total, 0 FROM paper_wallet WHERE trader_id = %s UNION ALL
        SELECT asset, amount, 1 FROM paper_hold WHERE trader_id = %s AND released_at IS NULL
    """
    return typed(fetch(query, trader_id, trader_id), str, Decimal, bool)


def next_to_cancel(
    model: type[M], account_id: str, statuses: Collection[TextChoices], now: datetime, most: int
) -> list[M]:
    """The kill targets that have been due longest, and need no read before a cancel."""
    where = f"""
        next_try_at <= %s AND (attempt_id IS NULL OR next_read_at IS NULL) AND EXISTS (
            SELECT 1 FROM orders_order o WHERE o.id = order_id AND o.account_id = %s
                AND o.status IN {constants(statuses)} AND o.cancel_state != 'submitting'
        )
        ORDER BY next_try_at LIMIT %s
    """
    return select(model, where, now, account_id, most)
