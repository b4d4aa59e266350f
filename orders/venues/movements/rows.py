"""What the venues' lists of movements have in common: paging, and checking a row."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from orders.venues.errors import VenueError
from orders.venues.parsing import is_id, milliseconds, moment, number
from orders.venues.types import Movement, T
from sibyl.core.amounts import ZERO

DEPOSIT, WITHDRAWAL, INTERNAL, INCOME = "deposit", "withdrawal", "internal", "income"
# Some venues list movements only among their fills, which can take many pages.
MAX_PAGES = 100
# A venue's clock can be this far ahead and still accept Sibyl's requests.
CLOCK_MARGIN = timedelta(seconds=5)
_ASSET = re.compile(r"[\w.$-]{1,50}")
_TRANSACTION_ID = re.compile(r"[\w.:/#+=-]{1,200}", re.ASCII)


def pages() -> Iterator[int]:
    """Page numbers from 0. It raises when they run out, so that no list is silently cut short."""
    yield from range(MAX_PAGES)
    raise VenueError("too_many_pages", f"The list of movements has over {MAX_PAGES} pages.")


def windows(since: datetime, longest: timedelta) -> Iterator[tuple[int, int]]:
    """Start and end times in milliseconds, up to now. Neighbours share their edge."""
    until = timezone.now() + CLOCK_MARGIN
    while since < until:
        end = min(since + longest, until)
        yield milliseconds(since), milliseconds(end)
        since = end


def as_list(rows: Any) -> list[Any]:
    if not isinstance(rows, list):
        raise ValueError("Not a list.")
    return rows


def readable(rows: Iterable[Any], parse: Callable[[Any], T | None]) -> list[T]:
    """Parse the rows, skipping those that give None or cannot be read."""
    found = []
    for row in rows:
        with suppress(ValueError, ArithmeticError, LookupError, TypeError, AttributeError):
            if (item := parse(row)) is not None:
                found.append(item)
    return found


def figure(value: Any) -> Decimal:
    if (amount := number(value)) is None:
        raise ValueError("A figure is missing.")
    return amount


def parse_time(value: Any) -> datetime:
    """Milliseconds since 1970, or ISO 8601 that is in UTC unless it says otherwise."""
    if str(value).isdecimal() and (at := moment(int(value))):
        return at
    at = datetime.fromisoformat(value)
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)


def transaction_id_in(value: Any) -> str:
    """Nothing for a venue's note in place of an id, such as "Off-chain transfer 123"."""
    return value if isinstance(value, str) and _TRANSACTION_ID.fullmatch(value) else ""


def movement(
    row_id: Any,
    kind: str,
    asset: str,
    quantity: Decimal,
    at: datetime,
    fee: Decimal = ZERO,
    transaction_id: Any = "",
) -> Movement:
    """A checked movement. Its id starts with the kind, as a venue's lists can share numbers."""
    has_names = isinstance(row_id, str | int) and is_id(str(row_id)) and _ASSET.fullmatch(asset)
    is_backwards = quantity > 0 if kind == WITHDRAWAL else quantity < 0 and kind != INTERNAL
    if not (has_names and quantity) or is_backwards or fee < 0:
        raise ValueError("Not a whole movement.")
    return Movement(
        f"{kind}:{row_id}", kind, asset, quantity, fee, at, transaction_id_in(transaction_id)
    )
