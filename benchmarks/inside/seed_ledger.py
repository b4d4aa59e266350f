"""The books of an account whose fills are all alike, written without posting each one."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice
from json import dumps

from django.db import connection
from django.utils import timezone

from orders.ledger.entries import account_of, rules_of
from orders.ledger.fill_entries import entry_for
from orders.ledger.opening import read_funds
from orders.ledger.ownership import apply
from orders.ledger.posting import repost_all
from orders.models import BalanceReading, DailyPrice, Entry, Fill, Ledger, Position, Posting
from riskguard.engine.usage import date_of, start_of
from sibyl.core.amounts import plain
from sibyl.core.chain import hash_of
from sibyl.core.locks import write_lock
from sibyl.core.models import ChainHead
from tests.support.snapshots import without_triggers

DAYS, BATCH = 365, 10_000


def enter_all_fills() -> None:
    """Start the books again: every fill, and then the venue's balances, as after an upgrade."""
    with without_triggers():
        for model in (Posting, Position, Entry, BalanceReading):
            connection.connection.execute(f"DELETE FROM {model._meta.db_table}")
    ledger = Ledger.objects.get(account="main")
    last = _insert_entries(ledger)
    ChainHead.objects.filter(name=Entry._meta.label).update(hash=last.hash)
    Ledger.objects.filter(pk=ledger.pk).update(opened_at=None, repost_at=last.at)
    with write_lock():
        repost_all()
        read_funds(account_of(ledger), None)
    rules = rules_of(ledger)
    for back in range(1, DAYS):
        day = date_of(timezone.now(), rules) - timedelta(days=back)
        same = {
            "account": ledger.account,
            "day": day,
            "ends_at": start_of(day + timedelta(1), rules),
        }
        for asset, price in (("BTC", Decimal(50_000)), ("USDT", Decimal(1))):
            DailyPrice.objects.create(**same, asset=asset, opening=price, closing=price)


def _insert_entries(ledger: Ledger) -> Entry:
    """A trader's figures after their nth fill are n times those after their first."""
    firsts, counts, newest = {}, Counter(), ""
    fields, database = Entry._meta.concrete_fields, connection.connection
    columns, marks = (", ".join(each) for each in ([f.column for f in fields], "?" * len(fields)))
    query = "SELECT f.id, trader_id, counted_at FROM orders_fill f JOIN orders_order o"
    fills = enumerate(database.execute(f"{query} ON o.id = order_id ORDER BY 3, 1").fetchall(), 1)
    while batch := list(islice(fills, BATCH)):
        entries, postings = [], []
        for number, (fill_id, trader, at) in batch:
            if trader not in firsts:
                firsts[trader] = _first_of(ledger, Fill.objects.get(pk=fill_id))
            entry, row, figures = firsts[trader]
            counts[trader] += 1
            entry.fill_id, entry.at = fill_id, datetime.fromisoformat(str(at)).replace(tzinfo=UTC)
            newest = entry.hash = hash_of(entry, newest)
            changed = {"id": number, "fill_id": fill_id, "at": str(at), "hash": newest}
            entries.append(tuple((row | changed).values()))
            for position, first in figures.items():
                postings.append((position, number, str(at), dumps(_times(first, counts[trader]))))
        database.executemany(f"INSERT INTO orders_entry ({columns}) VALUES ({marks})", entries)
        database.executemany(
            "INSERT INTO orders_posting (position_id, entry_id, at, figures) VALUES (?, ?, ?, ?)",
            postings,
        )
    return entry


def _first_of(ledger: Ledger, fill: Fill) -> tuple[Entry, dict, dict[int, dict]]:
    """Its entry, that entry's row, and the figures that it gives each position."""
    entry = entry_for(ledger, fill)
    entry.is_before_opening, figures = True, {}
    for (asset, owner), holding in apply({}, entry).changed.items():
        position = Position.objects.create(account=ledger.account, trader_id=owner, asset=asset)
        figures[position.pk] = holding.as_json()
    row = {
        field.column: field.get_db_prep_save(getattr(entry, field.attname), connection)
        for field in Entry._meta.concrete_fields
    }
    return entry, row, figures


def _times(figures: dict, count: int) -> dict:
    return {
        name: _times(value, count) if isinstance(value, dict) else plain(Decimal(value) * count)
        for name, value in figures.items()
    }
