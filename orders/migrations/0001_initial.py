import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import sibyl.core.fields
import sibyl.core.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Lease",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="lease",
                        serialize=False,
                        to="access.account",
                    ),
                ),
                ("holder", models.UUIDField(null=True)),
                ("free_at", models.DateTimeField()),
                ("listed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="OrderEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("preview", "Preview"),
                            ("lapsed", "Lapsed"),
                            ("blocked", "Blocked"),
                            ("withdrawn", "Withdrawn"),
                            ("submitting", "Submitting"),
                            ("unknown", "Unknown"),
                            ("submitted", "Submitted"),
                            ("open", "Open"),
                            ("filled", "Filled"),
                            ("canceled", "Canceled"),
                            ("expired", "Expired"),
                            ("rejected", "Rejected"),
                            ("not_placed", "Not placed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("message", models.TextField()),
            ],
            options={
                "verbose_name": "event",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Cancellation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("exchange_order_id", models.CharField(max_length=100)),
                ("filled", sibyl.core.fields.AmountField(null=True)),
                ("remaining", sibyl.core.fields.AmountField(null=True)),
                ("observed_at", models.DateTimeField(null=True)),
                ("is_stale", models.BooleanField(verbose_name="stale")),
                ("confirmation", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("submitting", "Submitting"),
                            ("requested", "Requested"),
                            ("unknown", "Unknown"),
                            ("confirmed", "Confirmed"),
                            ("filled", "Filled"),
                        ],
                        db_index=True,
                        max_length=10,
                    ),
                ),
                ("submitted_at", models.DateTimeField(null=True)),
                (
                    "reviewer",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Fill",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("symbol", models.CharField(max_length=50, verbose_name="market")),
                ("exchange_order_id", models.CharField(max_length=100)),
                ("exchange_fill_id", models.CharField(max_length=100)),
                (
                    "side",
                    models.CharField(choices=[("buy", "Buy"), ("sell", "Sell")], max_length=4),
                ),
                ("quantity", sibyl.core.fields.AmountField()),
                ("price", sibyl.core.fields.AmountField()),
                ("fee", sibyl.core.fields.AmountField(null=True)),
                ("fee_asset", models.CharField(blank=True, max_length=50)),
                ("executed_at", models.DateTimeField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.account",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Order",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "origin",
                    models.CharField(
                        choices=[("local", "Local"), ("imported", "Imported")],
                        default="local",
                        max_length=8,
                    ),
                ),
                ("idempotency_key", models.CharField(max_length=100)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("preview", "Preview"),
                            ("lapsed", "Lapsed"),
                            ("blocked", "Blocked"),
                            ("withdrawn", "Withdrawn"),
                            ("submitting", "Submitting"),
                            ("unknown", "Unknown"),
                            ("submitted", "Submitted"),
                            ("open", "Open"),
                            ("filled", "Filled"),
                            ("canceled", "Canceled"),
                            ("expired", "Expired"),
                            ("rejected", "Rejected"),
                            ("not_placed", "Not placed"),
                        ],
                        default="preview",
                        max_length=20,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("symbol", models.CharField(max_length=50, verbose_name="market")),
                (
                    "side",
                    models.CharField(choices=[("buy", "Buy"), ("sell", "Sell")], max_length=4),
                ),
                (
                    "order_type",
                    models.CharField(
                        choices=[("market", "Market"), ("limit", "Limit")], max_length=12
                    ),
                ),
                ("quantity", sibyl.core.fields.AmountField()),
                ("limit_price", sibyl.core.fields.AmountField(null=True)),
                ("reviewed_price", sibyl.core.fields.AmountField(null=True)),
                ("price_step", sibyl.core.fields.AmountField(null=True)),
                ("quantity_step", sibyl.core.fields.AmountField(null=True)),
                ("confirmation", models.CharField(max_length=200)),
                ("expires_at", models.DateTimeField()),
                ("risk", models.JSONField(encoder=sibyl.core.models.PlainEncoder)),
                ("client_order_id", models.CharField(max_length=36, null=True, unique=True)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("exchange_order_id", models.CharField(max_length=100, null=True)),
                ("filled", sibyl.core.fields.AmountField(null=True)),
                ("cost", sibyl.core.fields.AmountField(null=True)),
                ("observed_at", models.DateTimeField(null=True)),
                (
                    "cancel_state",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("submitting", "Submitting"),
                            ("requested", "Requested"),
                            ("unknown", "Unknown"),
                            ("confirmed", "Confirmed"),
                            ("filled", "Filled"),
                        ],
                        max_length=10,
                    ),
                ),
                ("tracking", models.BooleanField(default=True)),
                ("next_check_at", models.DateTimeField(null=True)),
                ("search_until", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                ("awaits_venue", models.BooleanField(default=False)),
                ("missing_from_list", models.BooleanField(default=False)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.account",
                    ),
                ),
            ],
            options={
                "verbose_name": "order intent",
                "ordering": ["-created_at"],
            },
        ),
    ]
