"""Each account's profile, limits and freezes, kept in memory until one of them changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache

from django.utils import timezone

from riskguard.engine import facts
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import InForce, Row, limits_in_force
from riskguard.models import Assignment, Depeg
from riskguard.policy import selectors
from sibyl.access.models import Account
from sibyl.core.cache import cached_until_changed

# Pairs of a trader and a market, for each account.
PLACES_KEPT = 1_000


@dataclass(frozen=True)
class Policy:
    """What governs the orders on one account. All threads share it."""

    account_id: str
    profile_id: str
    defaults: Limits
    rules: facts.Rules
    # The profile's limit rows, oldest first. Some may have expired since they were loaded.
    rows: tuple[Row, ...]
    # The freezes that can cover an order on the account, by id, oldest first.
    freezes: Mapping[int, facts.Freeze]
    # The accounts with the same profile and mode, this one included.
    accounts_sharing_budgets: tuple[str, ...]

    def limits_for(self, trader: str, symbol: str | None, now: datetime) -> InForce:
        rows = self._rows_covering(trader, symbol)
        return limits_in_force(self.defaults, rows, trader, self.account_id, symbol, now)

    @cached_property
    def _rows_covering(self) -> Callable[[str, str | None], tuple[Row, ...]]:
        """Of hundreds of rows, only a few cover any one order."""
        rows, account_id = self.rows, self.account_id

        @lru_cache(maxsize=PLACES_KEPT)
        def covering(trader: str, symbol: str | None) -> tuple[Row, ...]:
            return tuple(row for row in rows if row.scope.covers(trader, account_id, symbol))

        return covering


def policy_of(account: Account) -> Policy:
    """The policy as of now. Under the write lock, it cannot change before the commit."""
    if (policy := _policies().get(account.pk)) is None:
        raise selectors.no_profile(account)
    return policy


def has_profile(account: Account) -> bool:
    return account.pk in _policies()


@cached_until_changed
def _policies() -> dict[str, Policy]:
    now, freezes = timezone.now(), list(selectors.active_freezes())
    assignments = list(Assignment.objects.select_related("account", "profile").order_by("pk"))
    policies, depegs = {}, list(Depeg.objects.all())
    for profile in dict.fromkeys(each.profile for each in assignments):
        rules, rows = selectors.rules_of(profile), tuple(selectors.current_rows(profile, now))
        accounts = [each.account for each in assignments if each.profile == profile]
        for account in accounts:
            policies[account.pk] = Policy(
                account_id=account.pk,
                profile_id=profile.pk,
                defaults=profile.limits,
                rules=replace(
                    rules, off_peg={d.asset: d.price for d in depegs if d.mode == account.mode}
                ),
                rows=rows,
                freezes={
                    freeze.pk: selectors.as_fact(freeze, account)
                    for freeze in freezes
                    if freeze.account_id in (None, account.pk) and freeze.mode in ("", account.mode)
                },
                accounts_sharing_budgets=tuple(a.pk for a in accounts if a.mode == account.mode),
            )
    return policies
