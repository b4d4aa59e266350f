from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("access", "0002_demo_account"), ("otp_totp", "0003_add_timestamps")]
    operations = [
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
