from typing import Any

from django.db import migrations
from django.db.models import F


def resume_kills(apps: Any, schema_editor: Any) -> None:
    """An order whose one cancel failed is read first, and canceled again if it is still open."""
    targets = apps.get_model("orders", "KillTarget").objects.exclude(next_try_at=None)
    targets.update(next_read_at=F("next_try_at"))
    kills = apps.get_model("orders", "Kill").objects.filter(pk__in=targets.values("kill"))
    kills.update(alert_at=F("confirmed_at"))


class Migration(migrations.Migration):
    dependencies = [("orders", "0002_kill_retries")]
    operations = [migrations.RunPython(resume_kills)]
