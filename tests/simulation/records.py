"""The database, as the simulation reads it and starts it afresh."""

from collections import namedtuple
from functools import cache

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, transaction

from orders.models import Cancellation, Fill, Order, Plan, Position
from paper.models import Hold, PaperOrder, Wallet
from riskguard.models import DayTotal, Freeze
from sibyl.core.statements import fetch
from tests.support.snapshots import without_triggers

COLUMNS = {
    Order: "id idempotency_key account_id origin status client_order_id exchange_order_id filled "
    "quantity limit_price trigger_price cost cancel_state decision_id trader_id symbol side "
    "created_at replaces_id plan_id sequence role cancels_first",
    Plan: "id idempotency_key status detail started_at ended_at next_step_at filled shrunk_by "
    "is_alerted decision_id",
    Cancellation: "id order_id reviewer_id state submitted_at",
    Fill: "id account_id order_id exchange_order_id exchange_fill_id quantity price counted_at "
    "fee fee_asset",
    Position: "id account_id trader_id asset figures",
    DayTotal: "id trader_id account_id symbol day_start orders value",
    Freeze: "id author trader_id mode lifted_at",
    PaperOrder: "id trader_id client_id symbol side quantity limit_price trigger_price state "
    "fill_price",
    Hold: "id order_id trader_id asset amount released_at",
    Wallet: "id trader_id asset total",
}
# Nothing that the simulation drives depends on these.
KEPT = ("contenttypes.ContentType", "auth.Permission")


@cache
def _reader_of(model):
    """As `values_list(named=True)`, but compiled once, which is most of what a read costs."""
    names = COLUMNS[model].split()
    compiler = model.objects.order_by("pk").values_list(*names).query.get_compiler("default")
    statement, _ = compiler.as_sql()
    row = namedtuple("Row", names)
    return lambda: [row._make(each) for each in compiler.results_iter([fetch(statement)])]


class Records:
    """Plain rows by model. A table is read again only after a statement has written to it."""

    def __init__(self, unwatched):
        self._unwatched, self._rows = unwatched, {}

    def __getitem__(self, model):
        if model not in self._rows:
            with self._unwatched():
                self._rows[model] = _reader_of(model)()
        return self._rows[model]

    def note_write(self, sql):
        for model in COLUMNS:
            if f'"{model._meta.db_table}"' in sql:
                self._rows.pop(model, None)


class Blank:
    """A newly migrated database, to return to between runs on SQLite and PostgreSQL alike."""

    def __init__(self):
        models = apps.get_models(include_auto_created=True)
        self.rows = {
            model: list(model._base_manager.all())
            for model in models
            if model._meta.label not in KEPT and not model._meta.proxy
        }

    def restore(self):
        tables = [model._meta.db_table for model in self.rows]
        with transaction.atomic(), without_triggers(), connection.cursor() as cursor:
            for sql in connection.ops.sql_flush(no_style(), tables, reset_sequences=True):
                cursor.execute(sql)
            for model, rows in self.rows.items():
                if rows:
                    model._base_manager.bulk_create(rows)
            for sql in connection.ops.sequence_reset_sql(no_style(), list(self.rows)):
                cursor.execute(sql)
