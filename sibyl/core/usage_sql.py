"""What has been used of the budgets, as SQL. See `sibyl.core.sql` for why.

`whose` has `profile_id`, `mode` and, unless it means everyone, `trader_id`.

Given no `markets`, a query returns one row for each trader and account, with an empty symbol, so
that a firm-wide cap does not bring every market's row into Python. Given the names of markets or
assets, it returns a row for each market that they may name, and perhaps for others.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import TextChoices

from sibyl.core.amounts import ZERO, exact
from sibyl.core.clock import LONGEST_DAY
from sibyl.core.sql import Span
from sibyl.core.statements import as_utc, as_uuid, constants, equal, fetch, placeholders, typed

# With more names than this, reading every market is quicker than matching each against them all.
MOST_PATTERNS = 8

# The decisions that count against a trader. A plan counts once, and its children do not.
_COUNTED = "allowed AND parent_id IS NULL"


def count_open_orders(
    accounts: Collection[str],
    statuses: Collection[TextChoices],
    but_for: UUID | None,
    trader_id: int | None,
    markets: Collection[str],
) -> list[tuple[str, str, str, int]]:
    """Count the orders that Sibyl sent, and each plan that is under way as one order.

    One place may have several rows. An index has the orders' columns, in the grouped order.
    """
    where, values = _in_markets(markets)
    where += f" AND account_id IN {placeholders(accounts)}"
    values += accounts
    if trader_id is not None:
        where += " AND trader_id = %s"
        values.append(trader_id)
    symbol, by_symbol = _symbol_column(markets)
    query = f"""
        SELECT u.username, account_id, symbol, orders FROM (
            SELECT trader_id, account_id, {symbol} AS symbol, COUNT(*) AS orders FROM orders_order
            WHERE {where} AND status IN {constants(statuses)} AND origin = 'local'
                AND plan_id IS NULL {"AND id != %s" if but_for else ""}
            GROUP BY status, account_id, origin, trader_id{by_symbol}
            UNION ALL
            SELECT trader_id, account_id, {symbol}, 1 FROM orders_plan
            WHERE {where} AND next_step_at IS NOT NULL AND ended_at IS NULL
        ) AS counted JOIN access_user u ON u.id = trader_id
    """
    return fetch(query, *values, *([but_for] if but_for else []), *values)


@exact
def day_totals(
    whose: Mapping[str, object], day: datetime, markets: Collection[str]
) -> list[tuple[Any, ...]]:
    """Each trader, account and market, with its orders, value and token exits since `day`.

    An index has all the columns, in the grouped order.
    """
    (theirs, values), (there, patterns) = equal(whose), _in_markets(markets)
    symbol, by_symbol = _symbol_column(markets)
    # SQLite would add amounts as floats, so it only lists them.
    add = "GROUP_CONCAT" if connection.vendor == "sqlite" else "SUM"
    query = f"""
        SELECT u.username, account_id, symbol, orders, value, exits FROM (
            SELECT trader_id, account_id, {symbol} AS symbol, SUM(orders) AS orders,
                {add}(value) AS value, {add}(NULLIF(token_exit_value, '0')) AS exits
            FROM riskguard_daytotal
            WHERE {theirs} AND {there} AND day_start > %s AND charged_at >= %s
            GROUP BY day_start, trader_id, account_id{by_symbol}
        ) AS totals JOIN access_user u ON u.id = trader_id
    """
    rows = fetch(query, *values, *patterns, day - LONGEST_DAY, day)
    return [(*row[:4], _total(row[4]), _total(row[5])) for row in rows]


def count_admissions(whose: Mapping[str, object], span: Span, second: Span) -> tuple[int, int]:
    """How many orders were admitted within `span`, and how many of them within `second`."""
    where, values = equal(whose)
    query = f"""
        SELECT COUNT(*), COUNT(CASE WHEN at >= %s AND at < %s THEN 1 END)
        FROM riskguard_decision WHERE {_COUNTED} AND {where} AND at > %s AND at <= %s
    """
    [(total, in_second)] = fetch(query, *second, *values, *span)
    return total, in_second


def count_admissions_by_place(
    whose: Mapping[str, object], span: Span, second: Span, markets: Collection[str]
) -> list[tuple[str, str, str, int, int]]:
    """As `count_admissions`, for each trader, account and market."""
    (theirs, values), (there, patterns) = equal(whose), _in_markets(markets)
    symbol, by_symbol = _symbol_column(markets)
    query = f"""
        SELECT u.username, account_id, symbol, orders, in_second FROM (
            SELECT trader_id, account_id, {symbol} AS symbol, COUNT(*) AS orders,
                COUNT(CASE WHEN at >= %s AND at < %s THEN 1 END) AS in_second
            FROM riskguard_decision
            WHERE {_COUNTED} AND {theirs} AND {there} AND at > %s AND at <= %s
            GROUP BY trader_id, account_id{by_symbol}
        ) AS counted JOIN access_user u ON u.id = trader_id
    """
    return fetch(query, *second, *values, *patterns, *span)


def admissions_like(terms: Mapping[str, object], span: Span) -> list[tuple[datetime, UUID]]:
    """The time and id of each admission within `span` that has these terms, newest first."""
    where, values = equal(terms)
    query = f"""
        SELECT at, id FROM riskguard_decision
        WHERE {_COUNTED} AND {where} AND at > %s AND at <= %s ORDER BY at DESC
    """
    return typed(fetch(query, *values, *span), as_utc, as_uuid)


def running_sums_at(whose: Mapping[str, object], at: datetime) -> tuple[Any, ...] | None:
    """The count, sum and sum of squares of a trader's admitted orders, up to that time."""
    where, values = equal(whose)
    # Given only `trader_id = …`, PostgreSQL may go back through everyone's orders by time, to the
    # very first if this trader has none. Only the index of admissions has this order. The row
    # that it finds may then be someone else's, which the outer condition drops.
    query = f"""
        SELECT running_orders, running_total, running_squares FROM (
            SELECT trader_id, profile_id, mode, running_orders, running_total, running_squares
            FROM riskguard_decision
            WHERE {_COUNTED} AND (trader_id, profile_id, mode, at) <= (%s, %s, %s, %s)
            ORDER BY trader_id DESC, profile_id DESC, mode DESC, at DESC, running_orders DESC
            LIMIT 1
        ) AS latest WHERE {where}
    """
    place = [whose[name] for name in ("trader_id", "profile_id", "mode")]
    return next(iter(typed(fetch(query, *place, at, *values), int, Decimal, Decimal)), None)


def _in_markets(names: Collection[str]) -> tuple[str, list[object]]:
    """A condition and its parameters: the symbol has some name's letters and digits, in order."""
    if not 0 < len(names) <= MOST_PATTERNS:
        return "TRUE", []
    patterns = ["%".join(["", *filter(str.isalnum, name), ""]) for name in names]
    return f"({' OR '.join(['symbol LIKE %s'] * len(names))})", [*patterns]


def _symbol_column(markets: Collection[str]) -> tuple[str, str]:
    """What to select as the symbol, and what to add to the grouping."""
    return ("symbol", ", symbol") if markets else ("''", "")


@lru_cache(maxsize=256)
def _total(amounts: str | Decimal | None) -> Decimal:
    """Add up a list. It is cached, as an order changes only one trader's list on one account."""
    return sum(map(Decimal, str(amounts or 0).split(",")), ZERO)
