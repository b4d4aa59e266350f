import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0003_resume_kills")]

    operations = [
        migrations.DeleteModel("Lease"),
        migrations.RenameModel("Comparison", "RestoreHold"),
        migrations.RenameModel("Pace", "RateLimitBucket"),
        migrations.RenameModel("RoomRequest", "LimitRequest"),
        migrations.AlterField(
            "limitrequest",
            "order",
            models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="limit_request",
                to="orders.order",
            ),
        ),
    ]
