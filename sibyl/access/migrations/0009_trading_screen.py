from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0008_binance_endpoint"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="time_zone",
            field=models.CharField(blank=True, db_default="", max_length=64),
        ),
    ]
