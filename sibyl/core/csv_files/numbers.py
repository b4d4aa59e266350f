"""Numbers in a file that may use either decimal mark."""

import re
from collections.abc import Callable
from dataclasses import dataclass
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
    """Strip the currency's code or sign. Any other stays, to be reported as an error."""
    for sign in (currency, SIGNS.get(currency, currency)):
        text = text.removeprefix(sign).removesuffix(sign).strip()
    return text


@dataclass(frozen=True)
class NumberReader:
    # The decimal mark that the user has chosen, if any. `option` is where, and `advice` says how.
    chosen: str | None
    option: str
    advice: str
    separator: str
    # The marks that the file's numbers imply. It is called only for an ambiguous number.
    marks_in_file: Callable[[], set[str | None]]

    def read(self, text: str, currency: str) -> Decimal:
        text = bare(text, currency)
        if self.chosen and decimal_mark_in(text) not in (None, self.chosen):
            raise ValueError(f"That contradicts {self.option}.")
        sign, digits = ("-", text[1:].strip()) if text.startswith("-") else ("", text)
        if match := _TWO_MEANINGS.fullmatch(digits):
            thousands, fraction = digits.replace(match[1], ""), digits.replace(match[1], ".")
            is_fraction = self._is_decimal_mark(match[1])
            if is_fraction is None:
                raise ValueError(
                    f"It could mean {thousands} or {Decimal(fraction).normalize():f}. "
                    f"Write it without a thousands separator, or {self.advice}."
                )
            digits = fraction if is_fraction else thousands
        amount = parse_typed_amount(digits)
        return amount.copy_negate() if sign else amount

    def _is_decimal_mark(self, mark: str) -> bool | None:
        if self.chosen:
            return mark == self.chosen
        marks = self.marks_in_file() & {".", ","}
        if marks == {mark} or (mark == "." and not marks and self.separator != ";"):
            return True
        return None
