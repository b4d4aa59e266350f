"""A plan's terms, and whether they make sense together. Nothing here needs a market."""

from dataclasses import dataclass, fields
from decimal import Decimal

from orders.models import Side
from orders.models.plans import Kind
from sibyl.core.errors import Invalid

MAX_DURATION_SECONDS = 24 * 60 * 60
MAX_SLICES = 1_000
SHORTEST_INTERVAL_SECONDS = 2
MAX_TRAIL_PERCENT = 50


@dataclass(frozen=True)
class PlanTerms:
    kind: str
    symbol: str
    side: str
    quantity: Decimal
    limit_price: Decimal | None = None
    take_profit: Decimal | None = None
    stop_loss: Decimal | None = None
    trail_percent: Decimal | None = None
    duration_seconds: int | None = None
    slices: int | None = None
    visible_quantity: Decimal | None = None


TERMS = tuple(term.name for term in fields(PlanTerms))
_OPTIONAL = TERMS[TERMS.index("limit_price") :]
# For each kind: the terms that it needs, and the others that it takes.
_OF_KIND: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    Kind.BRACKET: ((), ("limit_price", "take_profit", "stop_loss", "trail_percent")),
    Kind.TWAP: (("duration_seconds", "slices"), ("limit_price",)),
    Kind.ICEBERG: (("limit_price", "visible_quantity"), ()),
}
_NAMES = {
    "take_profit": "take-profit",
    "stop_loss": "stop-loss",
    "trail_percent": "trail",
    "duration_seconds": "duration",
    "slices": "number of slices",
}
_KIND_NAMES = {Kind.BRACKET: "A bracket", Kind.TWAP: "A TWAP", Kind.ICEBERG: "An iceberg"}


def check_terms_fit_kind(terms: PlanTerms) -> None:
    needed, taken = _OF_KIND[terms.kind]
    kind = _KIND_NAMES[Kind(terms.kind)]
    for term in _OPTIONAL:
        name, is_given = _NAMES.get(term, term.replace("_", " ")), getattr(terms, term) is not None
        if term in needed and not is_given:
            raise _invalid(term, f"{kind} needs a {name}.")
        if is_given and term not in (*needed, *taken):
            raise _invalid(term, f"{kind} takes no {name}. Leave it out.")
    if terms.kind == Kind.BRACKET:
        _check_bracket(terms)
    elif terms.duration_seconds is not None and terms.slices is not None:
        _check_schedule(terms.duration_seconds, terms.slices)
    elif terms.visible_quantity and terms.visible_quantity >= terms.quantity:
        raise _invalid("visible_quantity", "Show less than the whole, or place a limit order.")


def _check_bracket(terms: PlanTerms) -> None:
    if not (terms.take_profit or terms.stop_loss or terms.trail_percent):
        raise _invalid("take_profit", "A bracket needs a take-profit, a stop-loss or a trail.")
    if terms.stop_loss and terms.trail_percent:
        raise _invalid("trail_percent", "Give a stop-loss or a trail, not both.")
    if terms.trail_percent and terms.trail_percent > MAX_TRAIL_PERCENT:
        raise _invalid("trail_percent", f"A trail is {MAX_TRAIL_PERCENT}% at most.")
    if terms.side == Side.SELL and terms.limit_price:
        detail = "A bracket that protects a holding has no entry, so it takes no limit price."
        raise _invalid("limit_price", detail)


def _check_schedule(seconds: int, slices: int) -> None:
    if not 2 * SHORTEST_INTERVAL_SECONDS <= seconds <= MAX_DURATION_SECONDS:
        shortest = 2 * SHORTEST_INTERVAL_SECONDS
        raise _invalid("duration_seconds", f"A TWAP lasts from {shortest} seconds to a day.")
    most = min(MAX_SLICES, seconds // SHORTEST_INTERVAL_SECONDS)
    if not 2 <= slices <= most:
        raise _invalid("slices", f"In {seconds:,} s there can be from 2 to {most:,} slices.")


def _invalid(field: str, detail: str) -> Invalid:
    return Invalid("invalid_input", detail, field=field)
