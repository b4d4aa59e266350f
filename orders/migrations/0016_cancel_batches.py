from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orders", "0015_newest_first"),
    ]

    operations = [
        migrations.AddField(
            model_name="killtarget",
            name="goes_alone",
            field=models.BooleanField(default=False),
        ),
    ]
