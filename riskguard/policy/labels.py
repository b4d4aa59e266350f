"""Limits in words."""

from decimal import Decimal

from riskguard.engine.facts import LIMIT_FIELDS, Limits
from sibyl.core.amounts import readable

TITLES = {
    "max_order_value": "Value of one order",
    "max_daily_value": "Value a day",
    "max_orders_per_day": "Orders a day",
    "max_orders_per_minute": "Orders a minute",
    "max_orders_per_second": "Orders a second",
    "max_open_orders": "Open orders",
    "duplicate_window_seconds": "Seconds before the same order again",
    "max_quantity": "Quantity of one order",
    "max_position_value": "Position in one asset",
    "max_daily_loss": "Loss a day",
    "max_exit_value": "Value of one exit",
    "max_daily_exit_value": "Exits by token, value a day",
    "max_slippage_percent": "Slippage at market, in percent",
    "approval_above": "Approval needed above",
    "require_confirmation": "A person must confirm",
    "check_margin": "Margin check",
    "check_anomaly": "Unusual size check",
    "allow_off_hours": "Trading in quiet hours",
    "auto_freeze": "Freeze at three strikes",
}
IN_CURRENCY = {
    "max_order_value",
    "max_daily_value",
    "max_position_value",
    "max_daily_loss",
    "max_exit_value",
    "max_daily_exit_value",
    "approval_above",
}


def shown(value: Decimal | int | bool | str | None) -> str:
    if value is None:
        return "none"
    return ("on" if value else "off") if isinstance(value, bool) else readable(Decimal(value))


def describe(limits: Limits) -> str:
    return "; ".join(
        f"{field.replace('_', ' ')} {shown(value)}"
        for field in LIMIT_FIELDS
        if (value := getattr(limits, field)) is not None
    )
