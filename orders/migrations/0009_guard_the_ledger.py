from typing import Any

from django.db import migrations

from sibyl.core import append_only


def add_triggers(apps: Any, editor: Any) -> None:
    append_only.add_triggers(editor, "orders_entry", "ledger", "The ledger is append-only.")


class Migration(migrations.Migration):
    dependencies = [("orders", "0008_enter_fills")]
    operations = [migrations.RemoveField("fill", "rate"), migrations.RunPython(add_triggers)]
