"""Exact amounts: arithmetic that never rounds, and reading and writing them as text."""

import decimal
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import wraps
from typing import ParamSpec, TypeVar

MAX_WHOLE_DIGITS = 18
MAX_PLACES = 18
MAX_TEXT_LENGTH = 100
ZERO = Decimal(0)
FINEST_STEP = Decimal(1).scaleb(-MAX_PLACES)

# Wide enough for a product of several largest amounts. Anything that would still round raises.
_EXACT = decimal.Context(
    prec=250,
    traps=[decimal.Inexact, decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)
_ROUNDING = decimal.Context(prec=_EXACT.prec, rounding=decimal.ROUND_HALF_UP)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?", re.ASCII | re.IGNORECASE)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"\d*,\d+")
# Groups of three, or of two before the last three, as in 1,00,000.
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<group>[,.' ])(\d{2,3}(?P=group))*\d{3})"
    r"((?!(?P=group))[.,](?P<fraction>\d+))?"
)

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Funds:
    """An account's balance of one asset."""

    free: Decimal = ZERO
    used: Decimal = ZERO
    total: Decimal = ZERO


def exact(function: Callable[P, R]) -> Callable[P, R]:
    """Run the function with exact arithmetic. Python's default rounds to 28 digits, silently."""

    @wraps(function)
    def run_exactly(*args: P.args, **kwargs: P.kwargs) -> R:
        # Avoid localcontext: copying the context costs more than most of the wrapped functions.
        outer = decimal.getcontext()
        if outer is _EXACT:
            return function(*args, **kwargs)
        decimal.setcontext(_EXACT)
        try:
            return function(*args, **kwargs)
        finally:
            decimal.setcontext(outer)

    return run_exactly


@exact
def divide_down(dividend: Decimal, divisor: Decimal, step: Decimal = FINEST_STEP) -> Decimal:
    """The quotient of two positive amounts, rounded down to a multiple of the step."""
    return dividend // (divisor * step) * step


def average_price(cost: Decimal | None, quantity: Decimal | None) -> Decimal | None:
    """Truncated to 18 decimal places. None until something has traded."""
    return divide_down(cost, quantity) if cost and quantity else None


@exact
def divide_up(dividend: Decimal, divisor: Decimal, step: Decimal = FINEST_STEP) -> Decimal:
    """The quotient of two positive amounts, rounded up to a multiple of the step."""
    quotient = divide_down(dividend, divisor, step)
    return quotient if quotient * divisor == dividend else quotient + step


@exact
def basis_points(part: Decimal, whole: Decimal) -> Decimal:
    """Rounded towards zero, to a tenth."""
    size = divide_down(abs(part) * 10_000, whole, Decimal("0.1"))
    return size if part >= 0 else -size


def rounded(amount: Decimal | int, places: int) -> Decimal:
    """For showing only."""
    return _ROUNDING.plus(Decimal(amount).quantize(Decimal(1).scaleb(-places), context=_ROUNDING))


def rounded_price(price: Decimal, step: Decimal | None = None) -> Decimal:
    """For showing only: to the market's step, and to six significant digits or cents at least."""
    return rounded(price, max(places_of(step) if step else 2, 5 - price.adjusted()))


@exact
def total_of(amounts: Iterable[Decimal | None]) -> Decimal | None:
    """The sum, or None if any part of it is not known."""
    total = ZERO
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total


def plain(amount: Decimal) -> str:
    """Every digit, with no exponent, separator or trailing zero."""
    if not amount:
        return "0"
    text = f"{amount:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def places_of(amount: Decimal) -> int:
    return len(plain(amount).partition(".")[2])


def readable(amount: Decimal | int, places: int = 0) -> str:
    """Every digit, grouped in thousands, and padded to at least so many places."""
    whole, _, fraction = f"{Decimal(amount):,f}".partition(".")
    fraction = fraction.rstrip("0").ljust(places, "0")
    return f"{whole}.{fraction}" if fraction else whole


def parse_amount(value: object) -> Decimal:
    """Parse a number or numeric string from a program. Raises ValueError with a user message."""
    is_exact = isinstance(value, str | int | Decimal) and not isinstance(value, bool)
    text = str(value).strip() if is_exact else ""
    if len(text) > MAX_TEXT_LENGTH or not _NUMBER.fullmatch(text):
        raise ValueError("Enter a number, such as 0.25 or 1500.")
    amount = Decimal(text)
    if amount and amount.adjusted() >= MAX_WHOLE_DIGITS:
        raise ValueError(f"Enter a number with at most {MAX_WHOLE_DIGITS} digits before the point.")
    if places_of(amount) > MAX_PLACES:
        raise ValueError(f"Enter a number with at most {MAX_PLACES} digits after the point.")
    return Decimal(plain(amount))


def parse_typed_amount(typed: str) -> Decimal:
    """Read a number as people write it. A lone point is always the decimal point."""
    text = " ".join(typed.split()).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if len(text) > MAX_TEXT_LENGTH or _NUMBER.fullmatch(text):
        return parse_amount(text)
    if _AMBIGUOUS.fullmatch(text):
        whole, fraction = text.replace(",", ""), plain(Decimal(text.replace(",", ".")))
        raise ValueError(f"“{text}” could mean {whole} or {fraction}. Type the one that you mean.")
    if _DECIMAL_COMMA.fullmatch(text):
        return parse_amount(text.replace(",", "."))
    if match := _GROUPED.fullmatch(text):
        text = f"{match['whole'].replace(match['group'], '')}.{match['fraction'] or ''}"
    return parse_amount(text)


def positive(amount: Decimal) -> Decimal:
    if amount <= 0:
        raise ValueError("Enter a number above zero.")
    return amount


def not_negative(amount: Decimal) -> Decimal:
    if amount < 0:
        raise ValueError("Enter zero or more.")
    return amount
