from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("riskguard", "0004_control_defaults")]

    operations = [migrations.RenameModel("Book", "TraderUsage")]
