from datetime import datetime
from decimal import Decimal

from django import template
from django.utils import timezone

from sibyl.core.amounts import places_of, plain, readable

register = template.Library()


@register.filter
def amount(value: Decimal | int | str | None, step: Decimal | str | None = None) -> str:
    """Every digit of an amount, padded to the places of the step."""
    if value is None or value == "":
        return "—"
    return readable(Decimal(value), places_of(Decimal(step)) if step else 0)


@register.filter
def about(value: Decimal | int | None, step: Decimal | str | None) -> str:
    """An amount cut to the step's places, with an ellipsis if that dropped any digit."""
    whole = amount(value, step)
    if value is None or not step:
        return whole
    extra = places_of(Decimal(value)) - places_of(Decimal(step))
    return f"{whole[:-extra].rstrip('.')}…" if extra > 0 else whole


@register.filter
def in_cents(value: Decimal | int) -> str:
    """A count as it is; an amount of money to two places at most."""
    return about(value, "0.01") if value % 1 else amount(value)


@register.filter(name="plain")
def plain_amount(value: Decimal | int) -> str:
    return plain(Decimal(value))


@register.filter
def moment(value: datetime | None) -> str:
    """The time in UTC, with the date unless it is today."""
    if value is None:
        return "—"
    is_today = value.date() == timezone.now().date()
    return f"{value:%H:%M:%S}" if is_today else f"{value:%Y-%m-%d %H:%M:%S}"


@register.filter
def seconds_left(deadline: datetime) -> int:
    return max(0, int((deadline - timezone.now()).total_seconds()))
