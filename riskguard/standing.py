"""Where a trader stands on an account, before any order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from django.utils import timezone

from riskguard import history, selectors
from riskguard.engine.facts import Budget, Working
from riskguard.engine.limits import InForce, Kind, Row
from riskguard.engine.usage import STRIKE_WINDOW
from riskguard.models import Book, Freeze, Profile
from riskguard.strikes import strikes_in
from sibyl.access.models import Account, User
from sibyl.core.amounts import exact

# The limits that orders use up, and the figure of a Usage that counts against each.
USED_BY = {
    "max_daily_value": "value_today",
    "max_orders_per_day": "orders_today",
    "max_orders_per_minute": "orders_last_minute",
    "max_orders_per_second": "orders_this_second",
    "max_open_orders": "open_orders",
}


@dataclass(frozen=True)
class Room:
    limit: Decimal | int
    used: Decimal | int
    left: Decimal | int


@exact
def room_in(budget: Budget, field: str) -> Room | None:
    if (limit := getattr(budget.limits, field)) is None:
        return None
    used = getattr(budget.usage, USED_BY[field]) if field in USED_BY else 0
    return Room(limit, used, max(limit - used, 0))


@dataclass(frozen=True)
class Standing:
    book: Book
    in_force: InForce
    # The trader's own, then one for each cap.
    budgets: Sequence[Budget]
    # Halts come first.
    freezes: Sequence[Freeze]
    # Exceptions that hold only in one market, when every market was asked for.
    market_exceptions: Sequence[Row] = ()

    @property
    def profile(self) -> Profile:
        return self.book.profile

    @property
    def strikes(self) -> int:
        return strikes_in(self.book).filter(at__gt=timezone.now() - STRIKE_WINDOW).count()

    def room(self, field: str) -> Room | None:
        """The least that any budget has left of this limit."""
        rooms = [room for budget in self.budgets if (room := room_in(budget, field))]
        return min(rooms, key=lambda room: room.left, default=None)


def standing_of(
    trader: User,
    account: Account,
    symbol: str | None = None,
    working: Sequence[Working] = (),
    *,
    every_market: bool = False,
) -> Standing:
    """Limits and freezes on single markets count for the symbol given, or for every market."""
    now, name = timezone.now(), trader.username
    profile = selectors.profile_of(account)
    in_force = selectors.limits_for(profile, trader, account.id, symbol, now)
    exceptions = []
    if every_market:
        rows = selectors.limit_rows(profile, trader, now)
        rows = [row for row in rows if row.scope.covers(name, account.id, row.scope.symbol)]
        in_force = replace(in_force, caps=[row for row in rows if row.kind == Kind.CAP])
        exceptions = [row for row in rows if row.kind == Kind.EXCEPTION and row.scope.symbol]
    book = history.book_of(trader, profile, account.mode)
    budgets = history.budgets_of(book, in_force, working, selectors.rules_of(profile), now)
    freezes = [
        freeze
        for freeze in sorted(selectors.freezes_on(account), key=lambda freeze: freeze.level)
        if selectors.as_fact(freeze).scope.covers(
            name, account.id, freeze.symbol if every_market else symbol
        )
    ]
    return Standing(book, in_force, budgets, freezes, exceptions)
