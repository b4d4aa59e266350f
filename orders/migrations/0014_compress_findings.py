from typing import Any

from django.db import migrations

from sibyl.core.compressed_json import CompressedJSONField, copy_columns


def compress(apps: Any, schema_editor: Any) -> None:
    copy_columns(apps.get_model("orders", "Order"), risk="old_risk")


class Migration(migrations.Migration):
    dependencies = [("orders", "0013_trading_screen"), ("riskguard", "0009_compress_findings")]

    operations = [
        migrations.RenameField("order", "risk", "old_risk"),
        migrations.AddField("order", "risk", CompressedJSONField(null=True)),
        migrations.RunPython(compress),
        migrations.RemoveField("order", "old_risk"),
    ]
