import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("access", "0004_encrypt_totp_keys")]
    operations = [
        migrations.CreateModel(
            name="FormSubmission",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("browser", models.CharField(max_length=64)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("sealed_response", models.TextField(blank=True)),
                ("showed_secret", models.BooleanField(default=False)),
            ],
        ),
    ]
