from typing import Any

from django.db import migrations

from sibyl.core.amounts import exact

DEMO_MARKETS = ["ADA/USDT", "BTC/USDT", "ETH/BTC", "ETH/USDT", "LINK/USDT", "SOL/USDT"]


@exact
def set_defaults(apps: Any, schema_editor: Any) -> None:
    # The fields' defaults are dollars. Other profiles get the same proportions of their own limits.
    profiles = apps.get_model("riskguard", "Profile").objects
    for profile in profiles.exclude(name__in=["crypto", "practice"]):
        order_value, daily_value = profile.max_order_value, profile.max_daily_value
        profile.max_exit_value = order_value and order_value * 10
        profile.max_daily_exit_value = daily_value and daily_value * 5
        profile.save()
    # So that the bitcoin which a Demo wallet opens with can be closed in one order.
    profiles.filter(name="practice").update(max_exit_value=100_000)
    apps.get_model("riskguard", "Freeze").objects.filter(author="(sibyl)").update(is_automatic=True)
    apps.get_model("riskguard", "MarketList").objects.create(venue="demo", symbols=DEMO_MARKETS)


class Migration(migrations.Migration):
    dependencies = [("riskguard", "0003_controls")]
    operations = [migrations.RunPython(set_defaults)]
