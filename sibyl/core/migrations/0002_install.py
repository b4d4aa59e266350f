from typing import Any

from django.db import migrations


def name_this_install(apps: Any, schema_editor: Any) -> None:
    apps.get_model("core", "Install").objects.create()


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]
    operations = [migrations.RunPython(name_this_install)]
