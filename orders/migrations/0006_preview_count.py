import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_demo_account"),
        ("orders", "0005_polling_state"),
    ]

    operations = [
        migrations.CreateModel(
            name="PreviewCount",
            fields=[
                (
                    "token",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="access.token",
                    ),
                ),
                ("day", models.DateField()),
                ("previews", models.PositiveIntegerField()),
            ],
        ),
    ]
