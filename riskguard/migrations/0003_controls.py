from decimal import Decimal

import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models

import sibyl.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_demo_account"),
        ("riskguard", "0002_profiles"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AmendmentCharge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("value", sibyl.core.fields.AmountField()),
            ],
        ),
        migrations.CreateModel(
            name="MarketList",
            fields=[
                ("venue", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("symbols", models.JSONField(default=list)),
                ("read_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="freeze",
            name="one_freeze_per_scope_and_level",
        ),
        migrations.AddField(
            model_name="daytotal",
            name="token_exit_value",
            field=sibyl.core.fields.AmountField(default=Decimal("0")),
        ),
        migrations.AddField(
            model_name="decision",
            name="token_exit_charge",
            field=sibyl.core.fields.AmountField(default=Decimal("0")),
        ),
        migrations.AddField(
            model_name="freeze",
            name="is_asset",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="freeze",
            name="is_automatic",
            field=models.BooleanField(default=False, editable=False, verbose_name="automatic"),
        ),
        migrations.AddField(
            model_name="limit",
            name="is_asset",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="limit",
            name="max_daily_exit_value",
            field=sibyl.core.fields.AmountField(
                blank=True,
                help_text="Of exits sent with a token. Beyond it they are ordinary orders.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="limit",
            name="max_exit_value",
            field=sibyl.core.fields.AmountField(
                blank=True,
                help_text="An exit may be worth the higher of this and the maximum order value.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="limit",
            name="max_slippage_percent",
            field=sibyl.core.fields.AmountField(
                blank=True,
                help_text="How far from the midpoint a market order's estimated average price may be.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="profile",
            name="max_daily_exit_value",
            field=sibyl.core.fields.AmountField(
                blank=True,
                default=Decimal("100000"),
                help_text="Of exits sent with a token. Beyond it they are ordinary orders.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="profile",
            name="max_exit_value",
            field=sibyl.core.fields.AmountField(
                blank=True,
                default=Decimal("50000"),
                help_text="An exit may be worth the higher of this and the maximum order value.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="profile",
            name="max_slippage_percent",
            field=sibyl.core.fields.AmountField(
                blank=True,
                default=Decimal("2"),
                help_text="How far from the midpoint a market order's estimated average price may be.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AlterField(
            model_name="freeze",
            name="level",
            field=models.CharField(
                choices=[
                    ("halt", "Halt: no new orders"),
                    ("reduce_only", "Reduce only: exits still pass"),
                ],
                default="halt",
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="freeze",
            name="symbol",
            field=models.CharField(
                blank=True,
                help_text="Such as BTC/USDT, or BTC for every market that has it as base or quote.",
                max_length=50,
                verbose_name="market or asset",
            ),
        ),
        migrations.AlterField(
            model_name="limit",
            name="symbol",
            field=models.CharField(
                blank=True,
                help_text="Such as BTC/USDT, or BTC for every market that has it as base or quote.",
                max_length=50,
                verbose_name="market or asset",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="auto_freeze",
            field=models.BooleanField(
                default=True,
                help_text="At the third strike in five minutes, allow a trader only exits.",
            ),
        ),
        migrations.AddConstraint(
            model_name="freeze",
            constraint=models.UniqueConstraint(
                models.F("level"),
                models.F("mode"),
                models.F("is_automatic"),
                django.db.models.functions.comparison.Coalesce(
                    "trader", models.Value(0), output_field=models.BigIntegerField()
                ),
                django.db.models.functions.comparison.Coalesce(
                    "account", models.Value(""), output_field=models.CharField()
                ),
                models.F("symbol"),
                condition=models.Q(("lifted_at", None)),
                name="one_freeze_per_scope_and_level",
            ),
        ),
        migrations.AddField(
            model_name="amendmentcharge",
            name="charged_to",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="riskguard.daytotal",
            ),
        ),
        migrations.AddField(
            model_name="amendmentcharge",
            name="decision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="amendment_charges",
                to="riskguard.decision",
            ),
        ),
    ]
