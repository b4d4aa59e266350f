"""Numbers in a file that may use either decimal mark."""

import re
from collections.abc import Callable
from decimal import Decimal

from sibyl.core.amounts import parse_typed_amount

SIGNS = {"USD": "$", "INR": "₹", "EUR": "€", "GBP": "£"}
# One mark and three digits after it: a fraction, or thousands.
_TWO_MEANINGS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_FRACTION = re.compile(r"([.,])\d+$")


def decimal_mark_in(text: str) -> str | None:
    """The decimal mark that this number proves its file to use."""
    fraction = _FRACTION.search(text)
    if fraction is None or _TWO_MEANINGS.fullmatch(text):
        return None
    # A mark that comes twice groups thousands, which makes the other the decimal mark.
    return fraction[1] if text.count(fraction[1]) == 1 else ".,".replace(fraction[1], "")


def bare(text: str, currency: str) -> str:
    """Without the profile's own currency sign. Any other is an error to report."""
    for sign in (currency, SIGNS.get(currency, currency)):
        text = text.removeprefix(sign).removesuffix(sign).strip()
    return text


def read_number(text: str, is_decimal_mark: Callable[[str], bool | None]) -> Decimal:
    """`is_decimal_mark` is asked only about a number with two meanings. None is "cannot tell"."""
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
