from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0009_trading_screen"),
        ("orders", "0014_compress_findings"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["ledger", "id"], name="entries_as_recorded"),
        ),
        migrations.AddIndex(
            model_name="fill",
            index=models.Index(fields=["counted_at"], name="fills_in_order"),
        ),
    ]
