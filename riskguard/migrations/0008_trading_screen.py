from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("riskguard", "0007_plans"),
    ]

    operations = [
        migrations.AlterField(
            model_name="limit",
            name="expires_at",
            field=models.DateTimeField(
                blank=True,
                help_text="In your time zone. With a trader, this makes it an exception.",
                null=True,
            ),
        ),
    ]
