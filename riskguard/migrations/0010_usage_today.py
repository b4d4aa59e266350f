from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0009_trading_screen"),
        ("riskguard", "0009_compress_findings"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="daytotal",
            name="riskguard_d_profile_de0149_idx",
        ),
        migrations.AddIndex(
            model_name="daytotal",
            index=models.Index(
                fields=[
                    "profile",
                    "mode",
                    "day_start",
                    "trader",
                    "account",
                    "symbol",
                    "charged_at",
                    "orders",
                    "value",
                    "token_exit_value",
                ],
                name="usage_today",
            ),
        ),
    ]
