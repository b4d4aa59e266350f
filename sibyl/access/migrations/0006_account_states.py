from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("access", "0005_form_submission")]
    operations = [
        migrations.AddField("account", "awaits_officer", models.BooleanField(default=False)),
        migrations.AddField(
            "account", "is_archived", models.BooleanField(default=False, verbose_name="archived")
        ),
        migrations.AlterField(
            "account",
            "is_active",
            models.BooleanField(
                default=True,
                help_text="An inactive account takes no orders.",
                verbose_name="active",
            ),
        ),
    ]
