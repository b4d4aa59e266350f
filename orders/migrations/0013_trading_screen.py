import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import sibyl.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0009_trading_screen"),
        ("orders", "0012_bots"),
        ("riskguard", "0008_trading_screen"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Favourite",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("symbol", models.CharField(max_length=50, verbose_name="market")),
            ],
            options={
                "ordering": ["symbol"],
            },
        ),
        migrations.AddField(
            model_name="order",
            name="arrival_price",
            field=sibyl.core.fields.AmountField(null=True),
        ),
        migrations.AddField(
            model_name="order",
            name="cancels_first",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="order",
            name="drafted_by",
            field=models.CharField(max_length=60, null=True),
        ),
        migrations.AddField(
            model_name="order",
            name="percent",
            field=sibyl.core.fields.AmountField(null=True),
        ),
        migrations.AddField(
            model_name="order",
            name="quote_amount",
            field=sibyl.core.fields.AmountField(null=True),
        ),
        migrations.AddField(
            model_name="plan",
            name="drafted_by",
            field=models.CharField(max_length=60, null=True),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("drafted_by__isnull", False)),
                fields=["trader", "created_at", "drafted_by"],
                name="inbox",
            ),
        ),
        migrations.AddField(
            model_name="favourite",
            name="trader",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddConstraint(
            model_name="favourite",
            constraint=models.UniqueConstraint(
                fields=("trader", "symbol"), name="each_favourite_once"
            ),
        ),
    ]
