import datetime
import uuid
from decimal import Decimal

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
                ("turns", models.PositiveBigIntegerField(default=0)),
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
            options={
                "abstract": False,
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
                ("filled_in_reply", sibyl.core.fields.AmountField(null=True)),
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
            name="Kill",
            fields=[
                (
                    "symbol",
                    models.CharField(
                        blank=True,
                        help_text="Such as BTC/USDT.",
                        max_length=50,
                        verbose_name="market",
                    ),
                ),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "mode",
                    models.CharField(
                        blank=True,
                        choices=[("live", "Live"), ("test", "Test"), ("paper", "Paper")],
                        max_length=5,
                    ),
                ),
                (
                    "level",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("halt", "Halt: no new orders"),
                            ("reduce_only", "Reduce only: sells still pass"),
                        ],
                        max_length=12,
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=500)),
                ("include_stops", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "account",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.account",
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "freeze",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="riskguard.freeze",
                    ),
                ),
                (
                    "trader",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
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
                            ("awaiting_approval", "Awaiting approval"),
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
                ("cancels_at_review", models.PositiveIntegerField(null=True)),
                ("reviewed_price", sibyl.core.fields.AmountField(null=True)),
                ("price_step", sibyl.core.fields.AmountField(null=True)),
                ("quantity_step", sibyl.core.fields.AmountField(null=True)),
                ("confirmation", models.CharField(max_length=200)),
                ("expires_at", models.DateTimeField()),
                ("risk", models.JSONField(encoder=sibyl.core.models.PlainEncoder, null=True)),
                ("failed_confirmations", models.PositiveIntegerField(default=0)),
                ("is_confirmed", models.BooleanField(default=False)),
                ("by_person", models.BooleanField(default=False)),
                ("client_order_id", models.CharField(max_length=36, null=True, unique=True)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("exchange_order_id", models.CharField(max_length=100, null=True)),
                ("filled", sibyl.core.fields.AmountField(null=True)),
                ("cost", sibyl.core.fields.AmountField(null=True)),
                ("is_triggered", models.BooleanField(default=False, verbose_name="triggered")),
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
                ("fills_due_at", models.DateTimeField(null=True)),
                ("fill_imports", models.PositiveIntegerField(default=0)),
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
                    "approver",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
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
                    "first_draft",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orders.order",
                    ),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        db_index=False,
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
            name="KillTarget",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("filled_before", sibyl.core.fields.AmountField(default=Decimal("0"))),
                ("next_try_at", models.DateTimeField(null=True)),
                ("last_error", models.TextField(blank=True)),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orders.cancellation",
                    ),
                ),
                (
                    "kill",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="targets",
                        to="orders.kill",
                    ),
                ),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orders.order",
                    ),
                ),
            ],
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
                ("counted_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("is_posted", models.BooleanField(default=False)),
                ("rate", sibyl.core.fields.AmountField(null=True)),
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
                "ordering": ["-counted_at", "-id"],
            },
        ),
        migrations.AddField(
            model_name="cancellation",
            name="order",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="cancellations",
                to="orders.order",
            ),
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
                            ("awaiting_approval", "Awaiting approval"),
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
            name="Position",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asset", models.CharField(max_length=50)),
                ("is_held", models.BooleanField(default=False)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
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
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("quantity", sibyl.core.fields.AmountField()),
                ("cost", sibyl.core.fields.AmountField(null=True)),
                ("cash", sibyl.core.fields.AmountField()),
                ("sold_unseen", sibyl.core.fields.AmountField()),
                ("fees_unseen", sibyl.core.fields.AmountField()),
                ("unpriced", models.PositiveIntegerField()),
                ("fills_without_fee", models.PositiveIntegerField()),
                ("fees", models.JSONField(encoder=sibyl.core.models.PlainEncoder)),
                (
                    "fill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="postings",
                        to="orders.fill",
                    ),
                ),
                (
                    "position",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orders.position",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RoomRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.CharField(max_length=500)),
                ("limits", models.JSONField(encoder=sibyl.core.models.PlainEncoder)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("granted", "Granted"),
                            ("declined", "Declined"),
                        ],
                        db_index=True,
                        default="waiting",
                        max_length=8,
                    ),
                ),
                ("answer", models.CharField(blank=True, max_length=500)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "officer",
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
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="room_request",
                        to="orders.order",
                    ),
                ),
            ],
            options={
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
                ("read_up_to", models.DateTimeField(null=True)),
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
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asset", models.CharField(max_length=50)),
                ("tried_at", models.DateTimeField()),
                ("price", sibyl.core.fields.AmountField(null=True)),
                ("priced_at", models.DateTimeField(null=True)),
                ("day_start", models.DateTimeField(null=True)),
                ("opening", sibyl.core.fields.AmountField(null=True)),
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
                "constraints": [
                    models.UniqueConstraint(fields=("account", "asset"), name="one_mark_per_asset")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                fields=["status", "account", "origin", "trader", "symbol", "side"],
                name="orders_orde_status_906338_idx",
            ),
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
                fields=["trader", "account", "created_at"], name="orders_orde_trader__ebf712_idx"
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
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("fills_due_at__isnull", False)),
                fields=["account", "fills_due_at"],
                name="orders_lacking_fills",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("replaces__isnull", False)),
                fields=["replaces"],
                name="replacements",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("first_draft__isnull", False)),
                fields=["first_draft"],
                name="fresh_reviews",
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
                condition=models.Q(("approver", models.F("trader")), _negated=True),
                name="approved_by_another",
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
                            "awaiting_approval",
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
                    (
                        "status__in",
                        ["awaiting_approval", "blocked", "lapsed", "preview", "withdrawn"],
                    ),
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
            model_name="killtarget",
            index=models.Index(
                condition=models.Q(("next_try_at__isnull", False)),
                fields=["next_try_at"],
                name="targets_left",
            ),
        ),
        migrations.AddIndex(
            model_name="killtarget",
            index=models.Index(
                condition=models.Q(("attempt", None), ("next_try_at__isnull", False)),
                fields=["next_try_at"],
                name="targets_untried",
            ),
        ),
        migrations.AddConstraint(
            model_name="killtarget",
            constraint=models.UniqueConstraint(fields=("kill", "order"), name="each_target_once"),
        ),
        migrations.AddIndex(
            model_name="fill",
            index=models.Index(
                fields=["account", "counted_at"], name="orders_fill_account_11cdb1_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="fill",
            index=models.Index(
                condition=models.Q(("is_posted", False)),
                fields=["account", "counted_at"],
                name="fills_to_post",
            ),
        ),
        migrations.AddConstraint(
            model_name="fill",
            constraint=models.UniqueConstraint(
                fields=("account", "symbol", "exchange_order_id", "exchange_fill_id"),
                name="each_fill_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="position",
            constraint=models.UniqueConstraint(
                models.F("account"),
                django.db.models.functions.comparison.Coalesce(
                    "trader", models.Value(0), output_field=models.BigIntegerField()
                ),
                models.F("asset"),
                name="one_position_per_asset",
            ),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(
                fields=["position", "at", "id"], name="orders_post_positio_c01d7b_idx"
            ),
        ),
    ]
