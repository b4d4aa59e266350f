import uuid

import django.utils.timezone
from django.db import migrations, models

import sibyl.core.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("kind", models.CharField(max_length=40)),
                ("actor", models.CharField(max_length=150)),
                ("subject", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("before", models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder)),
                ("after", models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder)),
            ],
        ),
        migrations.CreateModel(
            name="Install",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ],
        ),
    ]
