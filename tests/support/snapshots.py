"""Saving and restoring the test process's own database."""

import sqlite3
from contextlib import contextmanager
from types import SimpleNamespace

from django.db import connection

from sibyl.core import append_only
from sibyl.core.connections import close_connections
from tests.settings import POSTGRES


def save_database():
    """Returns a function that puts the database back as it is now."""
    if POSTGRES:
        close_connections()
        name = connection.settings_dict["NAME"]
        saved = POSTGRES.new_database(copy_of=name)

        def restore():
            close_connections()
            POSTGRES.new_database(name, copy_of=saved)

        return restore

    connection.ensure_connection()
    copy = sqlite3.connect(":memory:")
    connection.connection.backup(copy)

    def restore():
        connection.ensure_connection()
        copy.backup(connection.connection)

    return restore


@contextmanager
def without_triggers():
    """Let the audit trail and the ledger be changed, as whoever owns the database could."""
    tables = {"core_auditevent": "audit", "orders_entry": "ledger"}
    with connection.cursor() as cursor:
        editor = SimpleNamespace(connection=connection, execute=cursor.execute)
        for table, name in tables.items():
            append_only.drop_triggers(editor, table, name)
        yield
        connection.check_constraints([])
        for table, name in tables.items():
            append_only.add_triggers(editor, table, name, "It is append-only.")
