from decimal import Decimal
from typing import Any

from django.db import migrations


def add_profiles(apps: Any, schema_editor: Any) -> None:
    profiles = apps.get_model("riskguard", "Profile").objects
    common = {
        "max_order_value": Decimal(5_000),
        "max_orders_per_minute": 10,
        "max_orders_per_second": 9,
        "max_open_orders": 50,
        "duplicate_window_seconds": 30,
    }
    profiles.create(name="crypto", max_daily_value=Decimal(20_000), max_orders_per_day=20, **common)
    profiles.create(
        name="practice", max_daily_value=Decimal(100_000), max_orders_per_day=200, **common
    )
    apps.get_model("riskguard", "Assignment").objects.create(
        account_id="demo", profile_id="practice"
    )


class Migration(migrations.Migration):
    dependencies = [("riskguard", "0001_initial"), ("access", "0002_demo_account")]
    operations = [migrations.RunPython(add_profiles)]
