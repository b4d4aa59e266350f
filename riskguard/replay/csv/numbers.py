"""Numbers in a file that may use either decimal mark."""

import re
from collections.abc import Callable
from decimal import Decimal

from sibyl.core.amounts import parse_typed_amount

SIGNS = {"USD": "$", "INR": "₹", "EUR": "€", "GBP": "£"}
# Ambiguous: one mark followed by three digits could be a decimal mark or a thousands separator.
_TWO_MEANINGS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_FRACTION = re.compile(r"([.,])\d+$")


def decimal_mark_in(text: str) -> str | None:
    """Return the decimal mark that this number implies, or None if it is ambiguous or has none."""
    fraction = _FRACTION.search(text)
    if fraction is None or _TWO_MEANINGS.fullmatch(text):
        return None
    # A mark that appears twice is a thousands separator, so the other one is the decimal mark.
    return fraction[1] if text.count(fraction[1]) == 1 else ".,".replace(fraction[1], "")


def bare(text: str, currency: str) -> str:
    """Strip the profile's currency code or sign. Any other stays, to be reported as an error."""
    for sign in (currency, SIGNS.get(currency, currency)):
        text = text.removeprefix(sign).removesuffix(sign).strip()
    return text


def read_number(text: str, is_decimal_mark: Callable[[str], bool | None]) -> Decimal:
    """Parse a number. `is_decimal_mark` decides ambiguous ones, or returns None if it cannot."""
    sign, digits = ("-", text[1:].strip()) if text.startswith("-") else ("", text)
    if match := _TWO_MEANINGS.fullmatch(digits):
        thousands, fraction = digits.replace(match[1], ""), digits.replace(match[1], ".")
        is_fraction = is_decimal_mark(match[1])
        if is_fraction is None:
            raise ValueError(
                f"It could mean {thousands} or {Decimal(fraction).normalize():f}. Write it without "
                "a thousands separator, or pass --decimal point or --decimal comma."
            )
        digits = fraction if is_fraction else thousands
    amount = parse_typed_amount(digits)
    return amount.copy_negate() if sign else amount
