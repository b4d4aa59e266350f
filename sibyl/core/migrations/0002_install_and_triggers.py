from typing import Any

from django.db import migrations

REFUSAL = "The audit trail is append-only."
# SQLite drops these whenever a migration rebuilds the table, so such a migration must add them again.
TRIGGERS = {
    "sqlite": [
        f"CREATE TRIGGER audit_no_{name} BEFORE {when} BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        for name, when in [
            ("update", "UPDATE ON core_auditevent"),
            ("delete", "DELETE ON core_auditevent"),
            (
                "replace",
                "INSERT ON core_auditevent WHEN NEW.id IN (SELECT id FROM core_auditevent)",
            ),
        ]
    ],
    "postgresql": [
        "CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$",
        "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON core_auditevent "
        "FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()",
    ],
}


def name_this_install(apps: Any, schema_editor: Any) -> None:
    apps.get_model("core", "Install").objects.create()


def guard_the_audit_trail(apps: Any, schema_editor: Any) -> None:
    for statement in TRIGGERS[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]
    operations = [
        migrations.RunPython(name_this_install),
        migrations.RunPython(guard_the_audit_trail),
    ]
