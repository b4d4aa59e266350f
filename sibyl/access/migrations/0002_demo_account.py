from typing import Any

from django.db import migrations


def add_demo(apps: Any, schema_editor: Any) -> None:
    apps.get_model("access", "Account").objects.create(id="demo", venue="demo", mode="paper")


class Migration(migrations.Migration):
    dependencies = [("access", "0001_initial")]
    operations = [migrations.RunPython(add_demo)]
