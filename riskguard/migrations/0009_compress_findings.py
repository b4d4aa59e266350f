from typing import Any

from django.db import migrations

from sibyl.core.compressed_json import CompressedJSONField, copy_columns


def compress(apps: Any, schema_editor: Any) -> None:
    copy_columns(apps.get_model("riskguard", "Decision"), checks="old_checks", facts="old_facts")


class Migration(migrations.Migration):
    dependencies = [("riskguard", "0008_trading_screen")]

    operations = [
        migrations.RenameField("decision", "checks", "old_checks"),
        migrations.RenameField("decision", "facts", "old_facts"),
        migrations.AddField("decision", "checks", CompressedJSONField(null=True)),
        migrations.AddField("decision", "facts", CompressedJSONField(null=True)),
        migrations.RunPython(compress),
        migrations.RemoveField("decision", "old_checks"),
        migrations.RemoveField("decision", "old_facts"),
        migrations.AlterField("decision", "checks", CompressedJSONField()),
        migrations.AlterField("decision", "facts", CompressedJSONField()),
    ]
