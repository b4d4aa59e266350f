"""What a set of accounts holds, by asset. It reads positions and stored prices, never entries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import groupby

from django.utils import timezone

from orders.dashboard.desk import Tab, accounts_in, positions_in
from orders.ledger.entries import find_ledger
from orders.ledger.valuation import PositionValuation, valued, valued_in_transit
from orders.models import Break, Ledger
from riskguard.engine.usage import date_of
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import ZERO, divide_down, exact, total_of

SHARE_STEP = Decimal("0.000001")
HISTORY = timedelta(days=90)


@dataclass(frozen=True)
class Sum:
    """The figures of some positions together. None means that a part of it is not known."""

    positions: Sequence[PositionValuation]

    @property
    def quantity(self) -> Decimal:
        return total_of(each.holding.quantity for each in self.positions) or ZERO

    @property
    def is_unpriced(self) -> bool:
        return all(each.is_unpriced for each in self.positions)

    @property
    def value(self) -> Decimal | None:
        """Without the unpriced positions, unless it has no others."""
        if self.positions and self.is_unpriced:
            return None
        return total_of(each.counted_value for each in self.positions)

    @property
    def cost(self) -> Decimal | None:
        return total_of(each.holding.cost for each in self.positions)

    @property
    def open_profit(self) -> Decimal | None:
        return total_of(each.open_profit for each in self.positions)

    @property
    def realised(self) -> Decimal | None:
        return total_of(each.holding.realised for each in self.positions)

    @property
    def profit_today(self) -> Decimal | None:
        return total_of(each.profit_today for each in self.positions)


@dataclass(frozen=True)
class OnAccount(Sum):
    connection_id: str
    # For coins in transit from that account, the one that they are going to.
    going_to: str | None

    def __str__(self) -> str:
        return f"In transit to {self.going_to}" if self.going_to else self.connection_id


@dataclass(frozen=True)
class Asset(Sum):
    asset: str
    # Of the portfolio's value, from 0 to 1.
    share: Decimal | None
    accounts: Sequence[OnAccount]

    @property
    def percent(self) -> Decimal | None:
        return self.share and (self.share * 100).quantize(Decimal("0.1"))


@dataclass(frozen=True)
class Books:
    """How one account's books stand with its venue."""

    account: Account
    ledger: Ledger | None
    open_breaks: int

    @property
    def is_open(self) -> bool:
        return bool(self.ledger and self.ledger.opened_at)

    @property
    def is_differing(self) -> bool:
        return bool(self.ledger and self.ledger.agreed_at != self.ledger.checked_at)

    @property
    def takes_costs(self) -> bool:
        return self.is_open and not self.account.is_demo


@dataclass(frozen=True)
class Portfolio:
    tab: Tab
    # Without the unpriced assets.
    value: Decimal | None
    profit_today: Decimal | None
    # What is held, or has made a profit or loss today. The largest come first.
    items: Sequence[Asset]
    books: Sequence[Books]
    is_provisional: bool

    @property
    def unread(self) -> list[Account]:
        """The accounts that the figures leave out, as their balances have never been read."""
        return [each.account for each in self.books if not (each.is_open or each.account.is_demo)]


@exact
def portfolio_of(user: User, tab: Tab) -> Portfolio:
    """An officer sees everything, and a trader their accounts and their own Demo wallet."""
    accounts = list(accounts_in(tab, user))
    positions = valued(positions_in(tab, user, None)) + valued_in_transit([a.pk for a in accounts])
    total = total_of(each.counted_value for each in positions)
    shown = [each for each in positions if each.holding.quantity or each.profit_today != 0]
    shown.sort(
        key=lambda each: (each.position.asset, each.position.account_id, each.going_to or "")
    )
    items = [
        _asset(asset, [*found], total)
        for asset, found in groupby(shown, lambda each: each.position.asset)
    ]
    items.sort(key=lambda item: (item.is_unpriced, item.value is not None, -(item.value or ZERO)))
    return Portfolio(
        tab,
        total,
        Sum(positions).profit_today,
        items,
        books_of(accounts, user),
        any(each.is_provisional for each in positions),
    )


def books_of(accounts: Iterable[Account], user: User) -> list[Books]:
    still_open = Break.objects.filter(status=Break.Status.OPEN)
    breaks = Counter(still_open.values_list("ledger__account", flat=True))
    return [Books(each, find_ledger(each, user.pk), breaks[each.pk]) for each in accounts]


def _asset(asset: str, positions: Sequence[PositionValuation], total: Decimal | None) -> Asset:
    value = Sum(positions).value
    share = divide_down(value, total, SHARE_STEP) if value is not None and total else None
    by_place = groupby(positions, lambda each: (each.position.account_id, each.going_to))
    return Asset(
        positions, asset, share, [OnAccount([*found], *place) for place, found in by_place]
    )


@exact
def value_history(user: User, accounts: Iterable[Account]) -> list[tuple[datetime, Decimal]]:
    """The value at the end of each past day, oldest first, of all that had a price on that day."""
    now, values = timezone.now(), defaultdict[datetime, Decimal](Decimal)
    for account in accounts:
        columns: dict[str, object] = {"account_id": account.pk}
        if account.is_demo and not user.is_officer:
            columns["trader_id"] = user.pk
        since = date_of(now - HISTORY, policy_of(account).rules)
        for ends_at, price, figures in sql.closing_figures(columns, since):
            if figures is not None and ends_at <= now:
                values[ends_at] += Decimal(figures.get("quantity", 0)) * price
    return sorted(values.items())
