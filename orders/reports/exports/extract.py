"""One ledger's entries over whole days of its profile."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal

from orders.ledger.entries import rules_of
from orders.ledger.posting import holdings_before, positions_of
from orders.models import Entry, Ledger
from riskguard.engine.usage import start_of
from sibyl.core.amounts import exact


class Extract:
    def __init__(self, ledger: Ledger, first: date, last: date) -> None:
        self.ledger, self.rules, self.first, self.last = ledger, rules_of(ledger), first, last

    def entries(self) -> Iterator[Entry]:
        """Oldest first, without reversals and what they reverse."""
        start, end = (start_of(day, self.rules) for day in (self.first, self.last + timedelta(1)))
        within = Entry.objects.filter(ledger=self.ledger, at__gte=start, at__lt=end)
        return within.in_effect().order_by("at", "pk").iterator()

    @exact
    def balances_before(self, day: date) -> dict[str, Decimal]:
        """From the postings, so that they check the entries."""
        holdings = holdings_before(self.ledger.its_positions, start_of(day, self.rules))
        balances = defaultdict[str, Decimal](Decimal)
        for (asset, _), position in positions_of(self.ledger).items():
            if position.pk in holdings:
                balances[asset] += holdings[position.pk].balance
        return dict(sorted(balances.items()))


def describe(entry: Entry) -> str:
    if entry.kind == Entry.Kind.FILL:
        return f"{'Buy' if entry.quantity > 0 else 'Sell'} {entry.asset}/{entry.quote_asset}"
    other = f" {'from' if entry.quantity > 0 else 'to'} {entry.other_account}"
    what = entry.kind.capitalize() + other * bool(entry.other_account)
    return " ".join(f"{what}: {entry.note}".split()) if entry.note else what
