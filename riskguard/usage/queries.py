"""Measure usage from stored decisions. Each query reads a time window, never all history."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from riskguard.engine import usage
from riskguard.engine.facts import (
    Baseline,
    Budget,
    Exposure,
    Order,
    OrderHistory,
    Rules,
    Scope,
    Usage,
)
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import InForce
from riskguard.engine.places import Placed, ReadByPlace
from riskguard.models import TraderUsage
from sibyl.access.models import User
from sibyl.core import sql, usage_sql
from sibyl.core.amounts import ZERO, exact
from sibyl.core.clock import MAX_SKEW

ON_HOLDINGS = ("max_position_value", "max_concentration_percent", "max_daily_loss")

# Counts the unfinished orders of one trader, given their id, or else of all. The names of markets
# are as in `ReadByPlace`, and each row ends with its count.
CountWorking = Callable[[int | None, frozenset[str]], Iterable[Placed]]


@dataclass(frozen=True)
class OtherOrders:
    """What the gate needs to know about Sibyl's other tracked orders when it checks a new one."""

    # On the accounts that share this one's budgets.
    working: CountWorking
    # Called only if a limit on positions or losses is set.
    exposures: Callable[[], Sequence[Exposure]]
    # Given a decision that admitted the same terms, whether the new order is a duplicate of it.
    is_repeated: Callable[[UUID], bool]
    # The rest are as in `OrderHistory`.
    has_unknown: bool
    has_waiting_duplicate: Callable[[Rules], bool]
    position: Decimal
    being_sold: Decimal
    resting_price: Decimal | None
    resting_order: str


def usage_of(trader: User, profile_id: str, mode: str) -> TraderUsage:
    whose = _whose(profile_id, mode, trader)
    trader_usage = sql.row_where(TraderUsage, **whose) or TraderUsage(**whose)
    trader_usage.trader = trader
    return trader_usage


@exact
def measure(
    profile_id: str,
    mode: str,
    trader: User | None,
    limited: Sequence[tuple[str, Scope, Limits]],
    working: CountWorking | None,
    rules: Rules,
    now: datetime,
) -> list[Budget]:
    """Return a budget for each (name, scope, limits) in `limited`.

    Pass `trader` if every scope covers only that trader, so that only their rows are read.
    """
    whose, day = _whose(profile_id, mode, trader), usage.day_start(now, rules)
    scopes, budgets = [scope for _, scope, _ in limited], []
    totals = ReadByPlace(partial(usage_sql.day_totals, whose, day), scopes)
    unfinished = working and ReadByPlace(partial(working, whose.get("trader_id")), scopes)
    second = now.replace(microsecond=0)
    windows = (_last(usage.MINUTE, now), (second, second + usage.SECOND))
    own = Scope(frozenset([trader.username])) if trader else None
    # A trader's own rate has an index to itself, and any other is read only if it is limited.
    others = [scope for _, scope, limits in limited if _limits_the_rate(limits) and scope != own]
    by_place = partial(usage_sql.count_admissions_by_place, whose, *windows)
    rates = ReadByPlace(by_place, others) if others else None
    for name, scope, limits in limited:
        charged = totals.covered_by(scope)
        use = Usage(
            orders_today=sum(row[3] for row in charged),
            value_today=sum((row[4] for row in charged), ZERO),
            token_exits_today=sum((row[5] for row in charged), ZERO),
            open_orders=sum(row[3] for row in unfinished.covered_by(scope)) if unfinished else 0,
        )
        if _limits_the_rate(limits):
            if rates and scope != own:
                rows = rates.covered_by(scope)
                minute, in_second = sum(row[3] for row in rows), sum(row[4] for row in rows)
            else:
                minute, in_second = usage_sql.count_admissions(whose, *windows)
            use = replace(use, orders_last_minute=minute, orders_this_second=in_second)
        budgets.append(Budget(name, limits, use))
    return budgets


def budgets_of(
    trader_usage: TraderUsage,
    in_force: InForce,
    working: CountWorking | None,
    rules: Rules,
    now: datetime,
) -> list[Budget]:
    """Return the trader's budget, then each cap's. Others' usage is read only if a cap needs it."""
    own, *of_caps = scopes_of(trader_usage.trader.username, in_force)
    limited = [("your limit", own, in_force.own)]
    limited += [(cap.name, cap.scope, cap.limits) for cap in in_force.caps]
    is_alone = all(scope.traders == own.traders for scope in of_caps)
    alone = trader_usage.trader if is_alone else None
    return measure(trader_usage.profile_id, trader_usage.mode, alone, limited, working, rules, now)


def with_exposures(
    budgets: list[Budget],
    scopes: Sequence[Scope],
    read: Callable[[], Sequence[Exposure]],
    asset: str | None = None,
) -> list[Budget]:
    """Add positions and losses if any budget limits them: for `asset`, or else the worst asset."""
    if all(getattr(each.limits, name) is None for each in budgets for name in ON_HOLDINGS):
        return budgets
    add = partial(usage.with_exposures, asset=asset) if asset else usage.with_worst_exposures
    exposures = read()
    return [
        replace(budget, usage=add(budget.usage, scope, exposures))
        for budget, scope in zip(budgets, scopes, strict=True)
    ]


def scopes_of(trader: str, in_force: InForce) -> list[Scope]:
    return [Scope(frozenset([trader])), *(cap.scope for cap in in_force.caps)]


def history_of(
    trader_usage: TraderUsage,
    order: Order,
    budgets: Sequence[Budget],
    others: OtherOrders,
    rules: Rules,
    now: datetime,
) -> OrderHistory:
    theirs = _whose(trader_usage.profile_id, trader_usage.mode, trader_usage.trader)
    duplicate_at = client_id_at = None
    if seconds := max(budget.limits.duplicate_window_seconds or 0 for budget in budgets):
        terms = theirs | usage.duplicate_terms(order, rules)
        alike = usage_sql.admissions_like(terms, _last(seconds * usage.SECOND, now))
        duplicate_at = next((at for at, decision in alike if others.is_repeated(decision)), None)
    if order.client_order_id:
        terms = theirs | {"client_order_id": order.client_order_id}
        same_id = usage_sql.admissions_like(
            terms, (now - usage.CLIENT_ID_WINDOW, now + usage.CLIENT_ID_WINDOW)
        )
        client_id_at = next((at for at, _ in same_id), None)
    before = usage_sql.running_sums_at(theirs, now - usage.BASELINE_WINDOW)
    return OrderHistory(
        duplicate_at=duplicate_at,
        client_id_at=client_id_at,
        baseline=usage.without(trader_usage.running, Baseline(*before or ())),
        has_unknown=others.has_unknown,
        has_waiting_duplicate=bool(seconds) and others.has_waiting_duplicate(rules),
        position=others.position,
        being_sold=others.being_sold,
        resting_price=others.resting_price,
        resting_order=others.resting_order,
    )


def _limits_the_rate(limits: Limits) -> bool:
    return limits.max_orders_per_minute is not None or limits.max_orders_per_second is not None


def _last(window: timedelta, now: datetime) -> sql.Span:
    return now - window, now + MAX_SKEW


def _whose(profile_id: str, mode: str, trader: User | None) -> dict[str, Any]:
    everyone = {"profile_id": profile_id, "mode": mode}
    return everyone | {"trader_id": trader.pk} if trader else everyone
