from datetime import time
from decimal import Decimal
from typing import Any

from django.db import migrations


def add_profiles(apps: Any, schema_editor: Any) -> None:
    profiles = apps.get_model("riskguard", "Profile").objects
    common = {
        "max_orders_per_minute": 10,
        "max_orders_per_second": 9,
        "duplicate_window_seconds": 30,
    }
    dollars = {"max_order_value": Decimal(5_000), "max_open_orders": 50, **common}
    profiles.create(
        name="crypto", max_daily_value=Decimal(20_000), max_orders_per_day=20, **dollars
    )
    profiles.create(
        name="practice", max_daily_value=Decimal(100_000), max_orders_per_day=200, **dollars
    )
    profiles.create(
        name="india-equities",
        currency="INR",
        max_order_value=Decimal(50_000),
        max_daily_value=Decimal(200_000),
        max_orders_per_day=20,
        duplicates_ignore_price=True,
        band_through_percent=Decimal("0.75"),
        band_away_percent=Decimal("0.75"),
        option_band_percent=Decimal(40),
        time_zone="Asia/Kolkata",
        day_starts_at=time(9, 15),
        quiet_from=time(2),
        quiet_until=time(6),
        session_opens=time(9, 15),
        session_closes=time(15, 30),
        closed_on_weekends=True,
        **common,
    )
    apps.get_model("riskguard", "Assignment").objects.create(
        account_id="demo", profile_id="practice"
    )


class Migration(migrations.Migration):
    dependencies = [("riskguard", "0001_initial"), ("access", "0002_demo_account")]
    operations = [migrations.RunPython(add_profiles)]
