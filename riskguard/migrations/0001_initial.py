import datetime
import uuid
from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import riskguard.models.limits
import sibyl.core.fields
import sibyl.core.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0002_demo_account"),
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "max_order_value",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_daily_value",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_orders_per_day",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "max_orders_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "max_orders_per_second",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "max_open_orders",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "duplicate_window_seconds",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="0 turns the duplicate check off.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(86400)],
                    ),
                ),
                (
                    "max_quantity",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_position_value",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        help_text="In any one asset.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_daily_loss",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        help_text="Past it, only sells pass.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "approval_above",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        help_text="An order worth more waits for an officer other than its trader.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=40,
                        primary_key=True,
                        serialize=False,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[a-z0-9-]+\\Z", "Use lower-case letters, digits and hyphens."
                            )
                        ],
                    ),
                ),
                (
                    "currency",
                    models.CharField(
                        default="USD",
                        max_length=10,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Z0-9]+\\Z", "Name the asset in capitals, such as USD."
                            )
                        ],
                    ),
                ),
                (
                    "require_confirmation",
                    models.BooleanField(
                        default=True,
                        help_text="Off lets programs send orders that nobody confirmed.",
                    ),
                ),
                (
                    "check_margin",
                    models.BooleanField(
                        default=False,
                        help_text="Refuse an order worth more than the margin or the free balance.",
                    ),
                ),
                (
                    "check_anomaly",
                    models.BooleanField(
                        default=True,
                        help_text="Refuse an order far larger than the trader's usual ones.",
                    ),
                ),
                (
                    "allow_off_hours",
                    models.BooleanField(default=False, help_text="Allow the quiet hours."),
                ),
                (
                    "auto_freeze",
                    models.BooleanField(
                        default=True,
                        help_text="Freeze a trader at the third strike in five minutes.",
                    ),
                ),
                ("duplicates_ignore_price", models.BooleanField(default=False)),
                (
                    "band_through_percent",
                    sibyl.core.fields.AmountField(
                        default=Decimal("2"),
                        help_text="How far a buy's limit may lie above the ask, or a sell's below the bid.",
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "band_away_percent",
                    sibyl.core.fields.AmountField(
                        default=Decimal("50"),
                        help_text="How far a buy's limit may lie below the ask, or a sell's above the bid.",
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "option_band_percent",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        help_text="Replaces both, for options.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                ("day_starts_at", models.TimeField(default=datetime.time(0, 0))),
                (
                    "time_zone",
                    models.CharField(
                        default="UTC",
                        max_length=64,
                        validators=[riskguard.models.limits.validate_zone],
                    ),
                ),
                ("quiet_from", models.TimeField(blank=True, null=True)),
                ("quiet_until", models.TimeField(blank=True, null=True)),
                ("session_opens", models.TimeField(blank=True, null=True)),
                ("session_closes", models.TimeField(blank=True, null=True)),
                ("closed_on_weekends", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[("live", "Live"), ("test", "Test"), ("paper", "Paper")],
                        max_length=5,
                    ),
                ),
                ("symbol", models.CharField(max_length=50, verbose_name="market")),
                ("day_start", models.DateTimeField()),
                ("charged_at", models.DateTimeField()),
                ("orders", models.PositiveIntegerField(default=0)),
                ("value", sibyl.core.fields.AmountField(default=Decimal("0"))),
                ("by_hour", models.JSONField(default=dict, encoder=sibyl.core.models.PlainEncoder)),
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
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="riskguard.profile",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Book",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[("live", "Live"), ("test", "Test"), ("paper", "Paper")],
                        max_length=5,
                    ),
                ),
                ("running_orders", models.PositiveBigIntegerField(default=0)),
                ("running_total", sibyl.core.fields.AmountField(default=Decimal("0"))),
                ("running_squares", sibyl.core.fields.AmountField(default=Decimal("0"))),
                ("day_start", models.DateTimeField(null=True)),
                (
                    "trader",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="riskguard.profile",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="assignment",
                        serialize=False,
                        to="access.account",
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assignments",
                        to="riskguard.profile",
                    ),
                ),
            ],
            options={
                "verbose_name": "account profile",
            },
        ),
        migrations.CreateModel(
            name="Rate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "asset",
                    models.CharField(
                        max_length=20,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Z0-9]+\\Z", "Name the asset in capitals, such as USD."
                            )
                        ],
                    ),
                ),
                (
                    "rate",
                    sibyl.core.fields.AmountField(
                        help_text="What one unit is worth in the profile's currency. It replaces one to one for USD, USDT and USDC; for other assets it applies when the venue has no price.",
                        validators=[sibyl.core.fields.validate_positive],
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rates",
                        to="riskguard.profile",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Strike",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[("live", "Live"), ("test", "Test"), ("paper", "Paper")],
                        max_length=5,
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "profile",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="riskguard.profile",
                    ),
                ),
                (
                    "trader",
                    models.ForeignKey(
                        db_index=False,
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
            name="Freeze",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "symbol",
                    models.CharField(
                        blank=True,
                        help_text="Such as BTC/USDT.",
                        max_length=50,
                        verbose_name="market",
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        blank=True,
                        choices=[("live", "Live"), ("test", "Test"), ("paper", "Paper")],
                        help_text="Empty covers live, test and paper.",
                        max_length=5,
                    ),
                ),
                (
                    "level",
                    models.CharField(
                        choices=[
                            ("halt", "Halt: no new orders"),
                            ("reduce_only", "Reduce only: sells still pass"),
                        ],
                        default="halt",
                        max_length=12,
                    ),
                ),
                ("reason", models.CharField(max_length=500)),
                ("author", models.CharField(max_length=150)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lifted_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("lifted_by", models.CharField(blank=True, max_length=150)),
                ("lift_reason", models.CharField(blank=True, max_length=500)),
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
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("level"),
                        models.F("mode"),
                        django.db.models.functions.comparison.Coalesce(
                            "trader", models.Value(0), output_field=models.BigIntegerField()
                        ),
                        django.db.models.functions.comparison.Coalesce(
                            "account", models.Value(""), output_field=models.CharField()
                        ),
                        models.F("symbol"),
                        condition=models.Q(("lifted_at", None)),
                        name="one_freeze_per_scope_and_level",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Limit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "symbol",
                    models.CharField(
                        blank=True,
                        help_text="Such as BTC/USDT.",
                        max_length=50,
                        verbose_name="market",
                    ),
                ),
                (
                    "max_order_value",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_daily_value",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_orders_per_day",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "max_orders_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "max_orders_per_second",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "max_open_orders",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000000)],
                    ),
                ),
                (
                    "duplicate_window_seconds",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="0 turns the duplicate check off.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(86400)],
                    ),
                ),
                (
                    "max_quantity",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_position_value",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        help_text="In any one asset.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "max_daily_loss",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        help_text="Past it, only sells pass.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "approval_above",
                    sibyl.core.fields.AmountField(
                        blank=True,
                        help_text="An order worth more waits for an officer other than its trader.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                ("require_confirmation", models.BooleanField(blank=True, null=True)),
                ("check_margin", models.BooleanField(blank=True, null=True)),
                ("check_anomaly", models.BooleanField(blank=True, null=True)),
                ("allow_off_hours", models.BooleanField(blank=True, null=True)),
                ("auto_freeze", models.BooleanField(blank=True, null=True)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "expires_at",
                    models.DateTimeField(
                        blank=True,
                        help_text="In UTC. With a trader, this makes it an exception.",
                        null=True,
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=500)),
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
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="auth.group",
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
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rows",
                        to="riskguard.profile",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("profile"),
                        django.db.models.functions.comparison.Coalesce(
                            "group", models.Value(0), output_field=models.BigIntegerField()
                        ),
                        django.db.models.functions.comparison.Coalesce(
                            "trader", models.Value(0), output_field=models.BigIntegerField()
                        ),
                        django.db.models.functions.comparison.Coalesce(
                            "account", models.Value(""), output_field=models.CharField()
                        ),
                        models.F("symbol"),
                        condition=models.Q(("expires_at", None)),
                        name="one_permanent_row_per_scope",
                        violation_error_message="This scope has a permanent row already. Edit that one.",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("trader", None), ("group", None), _connector="OR"),
                        name="limit_names_trader_or_group",
                        violation_error_message="Name a trader or a group, not both.",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "mode",
                    models.CharField(
                        choices=[("live", "Live"), ("test", "Test"), ("paper", "Paper")],
                        max_length=5,
                    ),
                ),
                ("running_orders", models.PositiveBigIntegerField(default=0)),
                ("running_total", sibyl.core.fields.AmountField(default=Decimal("0"))),
                ("running_squares", sibyl.core.fields.AmountField(default=Decimal("0"))),
                ("symbol", models.CharField(max_length=50, verbose_name="market")),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True)),
                ("side", models.CharField(max_length=4)),
                ("quantity", sibyl.core.fields.AmountField()),
                ("price", sibyl.core.fields.AmountField(null=True)),
                ("trigger_price", sibyl.core.fields.AmountField(null=True)),
                ("market_key", models.CharField(max_length=50)),
                ("exchange", models.CharField(blank=True, max_length=50)),
                ("client_order_id", models.CharField(blank=True, max_length=100)),
                ("value", sibyl.core.fields.AmountField(null=True)),
                ("charge", sibyl.core.fields.AmountField(default=Decimal("0"))),
                ("allowed", models.BooleanField()),
                ("reason", models.CharField(blank=True, max_length=60)),
                ("message", models.TextField(blank=True)),
                ("strike", models.BooleanField(default=False)),
                ("checks", models.JSONField(encoder=sibyl.core.models.PlainEncoder)),
                ("facts", models.JSONField(encoder=sibyl.core.models.PlainEncoder)),
                ("released_at", models.DateTimeField(null=True)),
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
                    "charged_to",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="riskguard.daytotal",
                    ),
                ),
                (
                    "trader",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="riskguard.profile",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("allowed", True)),
                        fields=[
                            "trader",
                            "profile",
                            "mode",
                            "at",
                            "running_orders",
                            "quantity",
                            "price",
                            "allowed",
                        ],
                        name="admissions",
                    ),
                    models.Index(
                        condition=models.Q(("allowed", False)), fields=["at"], name="refusals"
                    ),
                    models.Index(
                        condition=models.Q(("allowed", False)), fields=["reason"], name="reasons"
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("allowed", True),
                                ("charged_to__isnull", False),
                                ("value__isnull", False),
                            ),
                            models.Q(
                                ("allowed", False), ("charged_to", None), ("released_at", None)
                            ),
                            _connector="OR",
                        ),
                        name="only_admitted_orders_are_charged",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="daytotal",
            index=models.Index(
                fields=["profile", "mode", "charged_at"], name="riskguard_d_profile_de0149_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="daytotal",
            constraint=models.UniqueConstraint(
                fields=("profile", "mode", "day_start", "trader", "account", "symbol"),
                name="one_total_per_day_and_market",
            ),
        ),
        migrations.AddConstraint(
            model_name="book",
            constraint=models.UniqueConstraint(
                fields=("trader", "profile", "mode"), name="one_book_each"
            ),
        ),
        migrations.AddConstraint(
            model_name="rate",
            constraint=models.UniqueConstraint(
                models.F("profile"), models.F("asset"), name="one_rate_per_asset"
            ),
        ),
    ]
