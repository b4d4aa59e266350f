"""For migrations: the triggers that refuse to change or delete a table's rows.

SQLite drops them whenever a migration rebuilds the table, so such a migration must add them again.
"""

from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def add_triggers(editor: BaseDatabaseSchemaEditor, table: str, name: str, refusal: str) -> None:
    if editor.connection.vendor == "sqlite":
        abort = f"BEGIN SELECT RAISE(ABORT, '{refusal}'); END"
        replacing = f"INSERT ON {table} WHEN NEW.id IN (SELECT id FROM {table})"
        editor.execute(f"CREATE TRIGGER {name}_no_update BEFORE UPDATE ON {table} {abort}")
        editor.execute(f"CREATE TRIGGER {name}_no_delete BEFORE DELETE ON {table} {abort}")
        editor.execute(f"CREATE TRIGGER {name}_no_replace BEFORE {replacing} {abort}")
        return
    editor.execute(
        f"CREATE OR REPLACE FUNCTION {name}_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{refusal}'; END $$"
    )
    editor.execute(
        f"CREATE TRIGGER {name}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
        f"FOR EACH STATEMENT EXECUTE FUNCTION {name}_refuse()"
    )


def drop_triggers(editor: BaseDatabaseSchemaEditor, table: str, name: str) -> None:
    if editor.connection.vendor == "sqlite":
        for event in ("update", "delete", "replace"):
            editor.execute(f"DROP TRIGGER IF EXISTS {name}_no_{event}")
    else:
        editor.execute(f"DROP TRIGGER IF EXISTS {name}_append_only ON {table}")
