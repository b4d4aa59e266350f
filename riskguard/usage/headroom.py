"""A trader's limits and usage on an account, independent of any particular order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from django.utils import timezone

from riskguard.engine.facts import Budget, Exposure
from riskguard.engine.headroom import Headroom, least_headroom
from riskguard.engine.limits import InForce, Kind, Row
from riskguard.engine.usage import STRIKE_WINDOW
from riskguard.models import Freeze, Profile, TraderUsage
from riskguard.policy import selectors
from riskguard.policy.snapshot import policy_of
from riskguard.usage import queries
from riskguard.usage.strikes import strikes_in
from sibyl.access.models import Account, User
from sibyl.core.clock import MAX_SKEW


@dataclass(frozen=True)
class LimitStatus:
    trader_usage: TraderUsage
    account: Account
    in_force: InForce
    # The trader's own, then one for each cap.
    budgets: Sequence[Budget]
    # Halts come first.
    freezes: Sequence[Freeze]
    # Exceptions limited to some markets. Filled only when `every_market` is set.
    market_exceptions: Sequence[tuple[Row, Budget]] = ()

    @property
    def profile(self) -> Profile:
        return self.trader_usage.profile

    @property
    def freeze_notices(self) -> list[tuple[Freeze, str]]:
        return [(freeze, freeze.describe_on(self.account)) for freeze in self.freezes]

    @property
    def strikes(self) -> int:
        now = timezone.now()
        strikes = strikes_in(self.trader_usage)
        return strikes.filter(at__gt=now - STRIKE_WINDOW, at__lte=now + MAX_SKEW).count()

    def headroom(self, field: str) -> Headroom | None:
        """The least that any budget has left of this limit."""
        return least_headroom(self.budgets, field)


def limit_status_of(
    trader: User,
    account: Account,
    symbol: str | None,
    *,
    working: queries.CountWorking | None,
    exposures: Callable[[], Sequence[Exposure]] | None,
    every_market: bool = False,
) -> LimitStatus:
    """Return the trader's limits, usage and freezes on an account.

    Market-specific ones are included if they cover `symbol`, or if `every_market` is set. Pass
    None for `working` or `exposures` only if open orders, or positions and losses, are not shown.
    """
    now, name = timezone.now(), trader.username
    policy = policy_of(account)
    in_force = policy.limits_for(name, symbol, now)
    exceptions = []
    if every_market:
        rows = [row for row in policy.rows if not row.has_expired(now)]
        rows = [row for row in rows if row.scope.covers(name, account.id, row.scope.symbol)]
        in_force = replace(in_force, caps=[row for row in rows if row.kind == Kind.CAP])
        exceptions = [row for row in rows if row.kind == Kind.EXCEPTION and row.scope.symbol]
    trader_usage = queries.usage_of(trader, policy.profile_id, account.mode)
    scopes = queries.scopes_of(name, in_force)
    budgets = queries.budgets_of(trader_usage, in_force, working, policy.rules, now)
    # An exception changes the trader's limit, which still counts all their orders.
    budgets += [Budget(row.name, row.limits, budgets[0].usage) for row in exceptions]
    if exposures:
        budgets = queries.with_exposures(budgets, scopes + scopes[:1] * len(exceptions), exposures)
    covering = [
        pk
        for pk, freeze in policy.freezes.items()
        if freeze.scope.covers(name, account.id, freeze.scope.symbol if every_market else symbol)
    ]
    freezes = sorted(
        selectors.active_freezes().filter(pk__in=covering), key=lambda f: f.level_on(account)
    )
    of_exceptions = list(zip(exceptions, budgets[len(scopes) :], strict=True))
    return LimitStatus(
        trader_usage, account, in_force, budgets[: len(scopes)], freezes, of_exceptions
    )
