"""Work out how a ledger differs from the balances that its venue has lately reported.

Each reading is held against the books as of its own moment, so fills that were in flight then stop
counting once they are booked, however busy the account is.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from orders.ledger.booking import UNSURE
from orders.ledger.posting import holdings_in, positions_of
from orders.ledger.valuation import unbooked_entries
from orders.models import BalanceReading, Ledger
from sibyl.core.amounts import ZERO, exact

# Two readings confirm a difference only if they are this far apart.
APART = timedelta(seconds=10)
# Older readings are not held against the books.
RECENT = timedelta(minutes=10)


@dataclass(frozen=True)
class Comparison:
    reading: BalanceReading
    # For each asset, what the venue's balance less the books' can have been at that moment.
    possible: dict[str, set[Decimal]]

    def agrees_on(self, asset: str) -> bool:
        return ZERO in self.possible.get(asset, {ZERO})

    @property
    def differing(self) -> list[str]:
        return sorted(asset for asset in self.possible if not self.agrees_on(asset))

    def difference_in(self, asset: str) -> Decimal:
        return _smallest(self.possible.get(asset, {ZERO}))


@dataclass(frozen=True)
class Difference:
    """What two readings agree on."""

    asset: str
    quantity: Decimal
    # The older of the two.
    reading: BalanceReading
    # When the asset last agreed.
    since: datetime


def undecided_readings(ledger: Ledger) -> list[BalanceReading]:
    """The recent readings since the books last agreed with the venue, newest first."""
    now = timezone.now()
    recent = ledger.readings.filter(answered_at__range=(now - RECENT, now))
    is_later = ledger.agreed_at and ledger.agreed_at <= now
    return list(
        (recent.filter(answered_at__gt=ledger.agreed_at) if is_later else recent).order_by("-pk")
    )


@exact
def compare_with_books(ledger: Ledger, readings: Sequence[BalanceReading]) -> list[Comparison]:
    if not readings:
        return []
    holdings, unbooked = holdings_in(positions_of(ledger).values()), list(unbooked_entries(ledger))
    books: defaultdict[str, Decimal] = defaultdict(Decimal)
    for asset, owned in holdings.items():
        books[asset] = sum((holding.balance for holding in owned.values()), ZERO)
    for entry in unbooked:
        for asset, change in entry.changes.items():
            books[asset] += change
    oldest = min(reading.asked_at for reading in readings) - UNSURE
    # Only a fill's time is the venue's. Sibyl dates any other entry to fit the readings.
    lately = [
        (entry.at, entry.kind == entry.Kind.FILL, entry.changes)
        for entry in [*ledger.entries.filter(at__gt=oldest).order_by("at", "pk"), *unbooked]
    ]
    lately.sort(key=lambda each: each[0])
    comparisons = []
    for reading in readings:
        assets = books.keys() | reading.totals.keys()
        difference = {asset: reading.total_of(asset) - books[asset] for asset in assets}
        unsure = []
        for at, is_fill, changes in reversed(lately):
            if at > reading.answered_at + UNSURE * is_fill:
                for asset, change in changes.items():
                    difference[asset] += change
            elif is_fill and at > reading.asked_at - UNSURE:
                unsure.append(changes)
        possible = {asset: {quantity} for asset, quantity in difference.items()}
        for changes in unsure:
            for asset, change in changes.items():
                difference[asset] += change
                possible[asset].add(difference[asset])
        comparisons.append(Comparison(reading, possible))
    return comparisons


def confirmed(asset: str, comparisons: Sequence[Comparison], since: datetime) -> list[Difference]:
    """The differences in an asset that two readings since it last agreed show, newest first."""
    differing = []
    for comparison in comparisons:
        if comparison.agrees_on(asset):
            since = comparison.reading.answered_at
            break
        differing.append(comparison)
    return [
        Difference(asset, _smallest(shared), older.reading, since)
        for newer, older in _pairs(differing)
        if (shared := newer.possible[asset] & older.possible[asset])
    ]


def _pairs(comparisons: Sequence[Comparison]) -> Iterator[tuple[Comparison, Comparison]]:
    for place, newer in enumerate(comparisons):
        for older in comparisons[place + 1 :]:
            if newer.reading.asked_at - older.reading.asked_at >= APART:
                yield newer, older


def _smallest(quantities: set[Decimal]) -> Decimal:
    return min(quantities, key=lambda quantity: (quantity.copy_abs(), quantity))
