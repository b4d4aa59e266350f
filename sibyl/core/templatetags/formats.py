from datetime import datetime
from decimal import Decimal

from django import template
from django.utils import timezone
from django.utils.html import format_html

from sibyl.core.amounts import exact, places_of, plain, readable, rounded, rounded_price
from sibyl.core.symbols import is_money

register = template.Library()

COIN_PLACES = 8


@register.filter
def amount(value: Decimal | int | str | None, step: Decimal | str | None = None) -> str:
    """Every digit of an amount, padded to the places of the step."""
    if value is None or value == "":
        return "—"
    return readable(Decimal(value), places_of(Decimal(step)) if step else 0)


@register.filter
def about(value: Decimal | int | None, step: Decimal | str) -> str:
    """An amount rounded to the step's places, with the exact figure on hover."""
    if value is None:
        return "—"
    return _shown_as(rounded(value, places_of(Decimal(step))), Decimal(value), step)


@register.filter
def money(value: Decimal | None, asset: str) -> str:
    """Cash to cents, unless that would show nothing of it, and coins to eight places at most."""
    if value is None:
        return "—"
    if is_money(asset) and (rounded(value, 2) or not value):
        return about(value, "0.01")
    return _shown_as(rounded(value, COIN_PLACES), value, None)


@register.filter
def price(value: Decimal | None, step: Decimal | None = None) -> str:
    """A price that was worked out, such as an average. An order's own is an `amount`."""
    return "—" if value is None else _shown_as(rounded_price(value, step), value, step or "0.01")


@register.filter
def in_cents(value: Decimal | int) -> str:
    """A count as it is; an amount of money to two places at most."""
    return about(value, "0.01") if value % 1 else amount(value)


@register.filter
@exact
def as_percent(share: Decimal) -> str:
    return f"{plain(share * 100)}%"


@register.filter(name="plain")
def plain_amount(value: Decimal | int) -> str:
    return plain(Decimal(value))


@register.filter
def moment(value: datetime | None) -> str:
    """The time in the user's zone, with the date unless it is today."""
    if value is None:
        return "—"
    local = timezone.localtime(value)
    return (
        f"{local:%H:%M:%S}"
        if local.date() == timezone.localdate()
        else f"{local:%Y-%m-%d %H:%M:%S}"
    )


@register.filter
def seconds_left(deadline: datetime) -> int:
    return max(0, int((deadline - timezone.now()).total_seconds()))


def _shown_as(shown: Decimal, value: Decimal, step: Decimal | str | None) -> str:
    if shown == value:
        return amount(shown, step)
    return format_html('<span title="{}">{}</span>', readable(value), amount(shown, step))
