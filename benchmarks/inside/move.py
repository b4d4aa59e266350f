"""Filling an empty PostgreSQL database from the install's SQLite file."""

import sqlite3
from contextlib import closing

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection

from benchmarks.inside.furnish import analyze


def to_postgres() -> None:
    call_command("migrate", verbosity=0)
    stored = set(connection.introspection.table_names())
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.db_table in stored and not model._meta.proxy
    ]
    with (
        closing(sqlite3.connect(settings.SIBYL_HOME / "sibyl.sqlite3")) as source,
        connection.cursor() as cursor,
    ):
        # No triggers, so the tables can be filled in any order.
        cursor.execute("SET session_replication_role = replica")
        for model in models:
            table = model._meta.db_table
            columns = ", ".join(f'"{field.column}"' for field in model._meta.local_concrete_fields)
            cursor.execute(f"DELETE FROM {table}")
            with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                for row in source.execute(f"SELECT {columns} FROM {table}"):
                    copy.write_row(row)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
        analyze()
        # Otherwise the server would still be writing this out during the measurement.
        cursor.execute("CHECKPOINT")
