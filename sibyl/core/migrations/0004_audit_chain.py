from typing import Any

from django.db import migrations, models

from sibyl.core import append_only
from sibyl.core.chain import hash_of

BATCH = 5_000


def chain_the_trail(apps: Any, editor: Any) -> None:
    append_only.drop_triggers(editor, "core_auditevent", "audit")
    events, last_id, newest = apps.get_model("core", "AuditEvent").objects.order_by("pk"), 0, ""
    while batch := list(events.filter(pk__gt=last_id)[:BATCH]):
        hashes = [(newest := hash_of(event, newest), event.pk) for event in batch]
        with editor.connection.cursor() as cursor:
            cursor.executemany("UPDATE core_auditevent SET hash = %s WHERE id = %s", hashes)
        last_id = batch[-1].pk
    apps.get_model("core", "ChainHead").objects.create(name="core.AuditEvent", hash=newest)
    append_only.add_triggers(editor, "core_auditevent", "audit", "The audit trail is append-only.")


class Migration(migrations.Migration):
    dependencies = [("core", "0003_lease_and_cache")]
    operations = [
        migrations.CreateModel(
            name="ChainHead",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("hash", models.CharField(max_length=64)),
                ("announced_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="auditevent",
            name="hash",
            field=models.CharField(default="", editable=False, max_length=64),
            preserve_default=False,
        ),
        migrations.RunPython(chain_the_trail),
    ]
