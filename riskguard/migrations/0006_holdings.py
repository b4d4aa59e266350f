import django.core.validators
from django.db import migrations, models

import sibyl.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("riskguard", "0005_plain_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="limit",
            name="max_concentration_percent",
            field=sibyl.core.fields.AmountField(
                blank=True,
                help_text="Of the value of everything on the accounts that it covers, cash included.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.AddField(
            model_name="profile",
            name="max_concentration_percent",
            field=sibyl.core.fields.AmountField(
                blank=True,
                help_text="Of the value of everything on the accounts that it covers, cash included.",
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
            ),
        ),
        migrations.CreateModel(
            name="Depeg",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("asset", models.CharField(max_length=20)),
                (
                    "mode",
                    models.CharField(
                        choices=[("live", "Live"), ("test", "Test"), ("paper", "Paper")],
                        max_length=5,
                    ),
                ),
                ("price", sibyl.core.fields.AmountField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("asset"), models.F("mode"), name="one_depeg_per_asset"
                    )
                ],
            },
        ),
    ]
