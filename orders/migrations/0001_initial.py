import datetime
import uuid

import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.lookups
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import sibyl.core.fields
import sibyl.core.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0002_demo_account"),
        ("riskguard", "0002_profiles"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Comparison",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="access.account",
                    ),
                ),
                ("since", models.DateTimeField()),
            ],
            options={
                "verbose_name": "account to compare",
                "verbose_name_plural": "accounts to compare",
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
            ],
        ),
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
            name="Pace",
            fields=[
                ("key", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("spent_until", models.DateTimeField()),
                ("paused_until", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("last_pause", models.DurationField(default=datetime.timedelta(0))),
                ("nonce", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Latency",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("venue", models.CharField(max_length=40)),
                ("kind", models.CharField(max_length=4)),
                ("bucket", models.PositiveSmallIntegerField()),
                ("requests", models.PositiveBigIntegerField(default=0)),
                ("microseconds", models.PositiveBigIntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("venue", "kind", "bucket"), name="each_bucket_once"
                    )
                ],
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
                ("is_adopted", models.BooleanField(default=False, verbose_name="adopted")),
                ("idempotency_key", models.CharField(max_length=100)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("preview", "Preview"),
                            ("lapsed", "Lapsed"),
                            ("blocked", "Blocked"),
                            ("awaiting_cancel", "Awaiting cancel"),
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
                            ("closed", "Closed"),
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
                        choices=[
                            ("market", "Market"),
                            ("limit", "Limit"),
                            ("stop_market", "Stop-market"),
                            ("stop_limit", "Stop-limit"),
                            ("other", "Other"),
                        ],
                        max_length=12,
                    ),
                ),
                ("quantity", sibyl.core.fields.AmountField()),
                ("limit_price", sibyl.core.fields.AmountField(null=True)),
                ("trigger_price", sibyl.core.fields.AmountField(null=True)),
                (
                    "time_in_force",
                    models.CharField(
                        choices=[
                            ("GTC", "good until canceled"),
                            ("IOC", "immediate or cancel"),
                            ("FOK", "fill or kill"),
                        ],
                        default="GTC",
                        max_length=3,
                    ),
                ),
                ("post_only", models.BooleanField(default=False, verbose_name="post-only")),
                ("total_quantity", sibyl.core.fields.AmountField(null=True)),
                ("reviewed_price", sibyl.core.fields.AmountField(null=True)),
                ("price_step", sibyl.core.fields.AmountField(null=True)),
                ("quantity_step", sibyl.core.fields.AmountField(null=True)),
                ("confirmation", models.CharField(max_length=200)),
                ("expires_at", models.DateTimeField()),
                ("risk", models.JSONField(encoder=sibyl.core.models.PlainEncoder, null=True)),
                ("failed_confirmations", models.PositiveIntegerField(default=0)),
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
                ("failed_at", models.DateTimeField(null=True)),
                ("doubts", models.PositiveIntegerField(default=0)),
                ("is_in_doubt", models.BooleanField(default=False, verbose_name="in doubt")),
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
                (
                    "decision",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="riskguard.decision",
                    ),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replacements",
                        to="orders.order",
                    ),
                ),
                (
                    "trader",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "order intent",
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
                (
                    "order",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="fills",
                        to="orders.order",
                    ),
                ),
            ],
            options={
                "ordering": ["-executed_at", "-id"],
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
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cancellations",
                        to="orders.order",
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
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
                            ("awaiting_cancel", "Awaiting cancel"),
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
                            ("closed", "Closed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("message", models.TextField()),
                (
                    "actor",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="orders.order",
                    ),
                ),
            ],
            options={
                "verbose_name": "event",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("discovery", "Discovery"), ("history", "History")], max_length=10
                    ),
                ),
                ("next_run_at", models.DateTimeField(db_index=True, null=True)),
                ("holder", models.UUIDField(null=True)),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("more_markets", models.JSONField(default=list)),
                ("steps", models.JSONField(default=list)),
                ("steps_done", models.PositiveIntegerField(default=0)),
                ("cursor", models.JSONField(null=True)),
                ("pages", models.PositiveIntegerField(default=0)),
                ("orders_added", models.PositiveIntegerField(default=0)),
                ("fills_added", models.PositiveIntegerField(default=0)),
                ("rows_left_out", models.PositiveIntegerField(default=0)),
                ("markets_left_out", models.JSONField(default=list)),
                ("finished_at", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="imports",
                        to="access.account",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("account", "kind"), name="one_import_of_a_kind")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["status", "account"], name="orders_orde_status_497117_idx"),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                fields=["trader", "created_at"], name="orders_orde_trader__f8cbc6_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                fields=["account", "exchange_order_id"], name="orders_orde_account_3acaa6_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                fields=["account", "created_at"], name="orders_orde_account_a90513_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("next_check_at__isnull", False)),
                fields=["account", "next_check_at"],
                name="orders_to_check",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.UniqueConstraint(
                fields=("trader", "idempotency_key"), name="one_order_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("status", "awaiting_cancel"), ("submitted_at__isnull", False), _connector="OR"
                ),
                fields=("replaces",),
                name="one_replacement_each",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "preview",
                            "lapsed",
                            "blocked",
                            "awaiting_cancel",
                            "withdrawn",
                            "submitting",
                            "unknown",
                            "submitted",
                            "open",
                            "filled",
                            "canceled",
                            "expired",
                            "rejected",
                            "not_placed",
                            "closed",
                        ],
                    )
                ),
                name="known_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("order_type__in", ["limit", "stop_limit"]), ("limit_price__isnull", False)
                    ),
                    models.Q(
                        models.Q(("order_type__in", ["limit", "stop_limit"]), _negated=True),
                        models.Q(("limit_price__isnull", False), _negated=True),
                    ),
                    ("origin", "imported"),
                    _connector="OR",
                ),
                name="only_limits_have_a_price",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("order_type__in", ["stop_market", "stop_limit"]),
                        ("trigger_price__isnull", False),
                    ),
                    models.Q(
                        models.Q(("order_type__in", ["stop_market", "stop_limit"]), _negated=True),
                        models.Q(("trigger_price__isnull", False), _negated=True),
                    ),
                    ("origin", "imported"),
                    _connector="OR",
                ),
                name="only_stops_have_a_trigger",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=django.db.models.lookups.GreaterThan(
                    django.db.models.functions.comparison.Cast("quantity", models.FloatField()), 0
                ),
                name="quantity_above_zero",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    django.db.models.lookups.GreaterThanOrEqual(
                        django.db.models.functions.comparison.Cast("filled", models.FloatField()), 0
                    ),
                    django.db.models.lookups.LessThanOrEqual(
                        django.db.models.functions.comparison.Cast("filled", models.FloatField()),
                        django.db.models.functions.comparison.Cast("quantity", models.FloatField()),
                    ),
                ),
                name="filled_within_quantity",
            ),
        ),
        migrations.AddConstraint(
            model_name="order",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["blocked", "lapsed", "preview", "withdrawn"]),
                    models.Q(("client_order_id__isnull", False), ("decision__isnull", False)),
                    models.Q(
                        ("exchange_order_id__isnull", False),
                        models.Q(("origin", "imported"), ("is_adopted", True), _connector="OR"),
                    ),
                    _connector="OR",
                ),
                name="sent_only_after_a_decision",
            ),
        ),
        migrations.AddIndex(
            model_name="fill",
            index=models.Index(
                fields=["account", "executed_at"], name="orders_fill_account_52ecab_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="fill",
            constraint=models.UniqueConstraint(
                fields=("account", "symbol", "exchange_order_id", "exchange_fill_id"),
                name="each_fill_once",
            ),
        ),
    ]
