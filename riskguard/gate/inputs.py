"""Loading the `Case`: the one value that holds everything that a verdict depends on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from django.utils import timezone

from riskguard.engine import facts
from riskguard.engine.chain import build_case
from riskguard.engine.findings import Finding
from riskguard.models import TraderUsage
from riskguard.policy.snapshot import policy_of
from riskguard.usage import queries
from riskguard.usage.queries import OtherOrders
from sibyl.access.models import Account, User
from sibyl.core.symbols import acquired_by


@dataclass(frozen=True)
class RiskRequest:
    """What is gathered before the write lock, as it comes from the venue or another process."""

    trader: User
    account: Account
    order: facts.Order
    prices: facts.Prices
    # What each subprocess check answered.
    answers: Mapping[str, Finding]
    # For a bracket: the sells that it may send later, each with its name and the prices by then.
    exits: Mapping[str, "RiskRequest"] = field(default_factory=dict)


def load_case(request: RiskRequest, others: OtherOrders) -> tuple[facts.Case, TraderUsage]:
    """Return the case, and the row that holds the trader's running totals."""
    account, order = request.account, request.order
    policy, now = policy_of(account), timezone.now()
    rules, in_force = policy.rules, policy.limits_for(order.trader, order.symbol, now)
    trader_usage = queries.usage_of(request.trader, policy.profile_id, account.mode)
    budgets = queries.budgets_of(trader_usage, in_force, others.working, rules, now)
    if asset := acquired_by(order.symbol, order.side, rules.currency):
        scopes = queries.scopes_of(order.trader, in_force)
        budgets = queries.with_exposures(budgets, scopes, others.exposures, asset)
    history = queries.history_of(trader_usage, order, budgets, others, rules, now)
    freezes = list(policy.freezes.values())
    return build_case(order, request.prices, rules, budgets, freezes, history, now), trader_usage
