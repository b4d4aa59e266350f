from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0009_trading_screen"),
        ("orders", "0016_cancel_batches"),
        ("riskguard", "0010_usage_today"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("origin", "imported")),
                fields=["created_at"],
                name="imported_orders",
            ),
        ),
        migrations.AddIndex(
            model_name="pollingstate",
            index=models.Index(
                condition=models.Q(("needs_review", True)),
                fields=["order"],
                name="orders_to_review",
            ),
        ),
    ]
