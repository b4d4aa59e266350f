"""Limits in words."""

from decimal import Decimal

from riskguard.engine.limit_table import LIMIT_FIELDS, LIMITS, Limits, Unit
from sibyl.core.amounts import readable


def unit_of(field: str, currency: str) -> str:
    return currency if LIMITS[field].unit is Unit.MONEY else ""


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
