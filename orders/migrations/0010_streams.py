import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import sibyl.core.fields
import sibyl.core.models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0007_webhooks"),
        ("orders", "0009_guard_the_ledger"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredFunds",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="access.account",
                    ),
                ),
                ("funds", models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder)),
                ("asked_at", models.DateTimeField(null=True)),
                ("keys_used", models.CharField(blank=True, max_length=16)),
                ("changed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Stream",
            fields=[
                ("key", models.CharField(max_length=60, primary_key=True, serialize=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("live", "Live"),
                            ("down", "Down"),
                            ("refused", "Refused"),
                            ("idle", "Idle"),
                        ],
                        max_length=7,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("live_since", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("keys_used", models.CharField(blank=True, max_length=16)),
                ("unannounced", models.UUIDField(null=True)),
                ("misses", models.PositiveIntegerField(default=0)),
                ("missed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="StreamedQuote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("venue", models.CharField(max_length=40)),
                ("symbol", models.CharField(max_length=50)),
                ("wanted_at", models.DateTimeField(null=True)),
                ("held_at", models.DateTimeField(null=True)),
                ("bid", sibyl.core.fields.AmountField(null=True)),
                ("ask", sibyl.core.fields.AmountField(null=True)),
                ("at", models.DateTimeField(null=True)),
                ("band_price", sibyl.core.fields.AmountField(null=True)),
                ("band_read_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="kill",
            name="outstanding",
            field=models.PositiveIntegerField(db_index=True, default=0),
        ),
        migrations.AddField(
            model_name="pollingstate",
            name="announced_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="pollingstate",
            name="woken_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="pollingstate",
            index=models.Index(
                condition=models.Q(("woken_at__isnull", False)),
                fields=["account", "woken_at"],
                name="orders_woken",
            ),
        ),
        migrations.AddIndex(
            model_name="pollingstate",
            index=models.Index(
                condition=models.Q(("awaits_venue", True)),
                fields=["account"],
                name="orders_in_an_outage",
            ),
        ),
        migrations.AddConstraint(
            model_name="streamedquote",
            constraint=models.UniqueConstraint(
                fields=("venue", "symbol"), name="one_quote_per_market"
            ),
        ),
    ]
