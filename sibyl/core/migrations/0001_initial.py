import uuid

import django.db.models.deletion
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
                ("restored_at", models.DateTimeField(blank=True, null=True)),
                ("missing_since", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.CharField(max_length=200)),
                (
                    "next_attempt_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, null=True
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("delivered_to", models.JSONField(default=list)),
                ("outcome", models.CharField(default="Waiting.", max_length=200)),
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="alert",
                        to="core.auditevent",
                    ),
                ),
            ],
        ),
    ]
