from typing import Any

from django.db import migrations, models


def turn_it_on_for_demo(apps: Any, schema_editor: Any) -> None:
    apps.get_model("access", "Account").objects.filter(venue="demo").update(binance_endpoint=True)


class Migration(migrations.Migration):
    dependencies = [("access", "0007_webhooks")]
    operations = [
        migrations.AddField(
            model_name="account",
            name="binance_endpoint",
            field=models.BooleanField(default=False, verbose_name="Binance-compatible endpoint"),
        ),
        migrations.RunPython(turn_it_on_for_demo, migrations.RunPython.noop),
    ]
