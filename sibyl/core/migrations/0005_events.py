import django.utils.timezone
from django.db import migrations, models

import sibyl.core.models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0004_audit_chain"),
    ]

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("type", models.CharField(max_length=20)),
                ("subject", models.CharField(max_length=36)),
                ("account_id", models.CharField(blank=True, max_length=40)),
                ("trader_id", models.BigIntegerField(null=True)),
                ("state", models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder)),
            ],
        ),
    ]
