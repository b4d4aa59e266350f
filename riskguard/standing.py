"""Where a trader stands on an account, before any order."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Q
from django.utils import timezone

from riskguard import selectors
from riskguard.engine.facts import Budget, Working
from riskguard.engine.usage import budgets_of
from riskguard.models import Freeze, Profile
from sibyl.access.models import Account, User
from sibyl.core.amounts import exact


@dataclass(frozen=True)
class Room:
    limit: Decimal | int
    used: Decimal | int
    left: Decimal | int


@dataclass(frozen=True)
class Standing:
    profile: Profile
    # The trader's own comes first.
    budgets: Sequence[Budget]
    # Halts come first.
    freezes: Sequence[Freeze]

    @exact
    def room(self, limit_field: str, usage_field: str | None = None) -> Room | None:
        """The least that any budget has left of this limit."""
        rooms = []
        for budget in self.budgets:
            if (limit := getattr(budget.limits, limit_field)) is not None:
                used = getattr(budget.usage, usage_field) if usage_field else 0
                rooms.append(Room(limit, used, max(limit - used, 0)))
        return min(rooms, key=lambda room: room.left, default=None)


def standing_of(
    trader: User, account: Account, symbol: str | None = None, working: Sequence[Working] = ()
) -> Standing:
    """Without a symbol, limits and freezes on single markets are left out."""
    now = timezone.now()
    profile = selectors.profile_of(account)
    in_force = selectors.limits_for(profile, trader, account.id, symbol, now)
    history = selectors.history_for(profile, account, trader, in_force, working, now)
    freezes = selectors.active_freezes().filter(
        Q(trader=None) | Q(trader=trader),
        Q(account=None) | Q(account=account),
        symbol__in=["", symbol or ""],
    )
    budgets = budgets_of(trader.username, in_force, history, now)
    return Standing(profile, budgets, list(freezes.order_by("level", "id")))
