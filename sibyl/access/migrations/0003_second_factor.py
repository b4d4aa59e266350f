from django.db import migrations, models

from sibyl.access.migrations._credentials_key import require_the_servers_key


class Migration(migrations.Migration):
    dependencies = [("access", "0002_demo_account"), ("otp_totp", "0003_add_timestamps")]
    operations = [
        # The first step of an upgrade from 0.1.0, so that a refusal leaves the data as it was.
        migrations.RunPython(require_the_servers_key, migrations.RunPython.noop),
        migrations.CreateModel(
            name="SecondFactor",
            fields=[
                (
                    "totpdevice_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=models.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="otp_totp.totpdevice",
                    ),
                ),
                ("sealed_key", models.TextField(editable=False)),
            ],
            options={"abstract": False},
            bases=("otp_totp.totpdevice",),
        ),
    ]
