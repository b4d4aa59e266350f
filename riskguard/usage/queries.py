"""Measure usage from stored decisions. Each query reads a time window, never all history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import Count, Q, QuerySet

from riskguard.engine import usage
from riskguard.engine.facts import (
    Baseline,
    Budget,
    Exposure,
    Order,
    OrderHistory,
    Rules,
    Scope,
    Working,
)
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import InForce
from riskguard.models import DayTotal, Decision, Profile, TraderUsage
from sibyl.access.models import User
from sibyl.core.compiled import compiled, first

PLACE = ("trader__username", "account_id", "symbol")
# The last two are compared unless the profile sets `duplicates_ignore_price`.
DUPLICATE_TERMS = (
    "account_id",
    "exchange",
    "market_key",
    "side",
    "quantity",
    "price",
    "trigger_price",
)
Rows = QuerySet[Any, tuple[Any, ...]]


@dataclass(frozen=True)
class OtherOrders:
    """What the gate needs to know about Sibyl's other tracked orders when it checks a new one."""

    # Unfinished orders on the accounts that share this one's budgets.
    working: Sequence[Working]
    # Called only if a limit on positions or losses is set.
    exposures: Callable[[], Sequence[Exposure]]
    # Given a decision that admitted the same terms, whether the new order is a duplicate of it.
    is_repeated: Callable[[UUID], bool]
    # The rest are as in `OrderHistory`.
    has_waiting_duplicate: Callable[[Rules], bool]
    position: Decimal
    being_sold: Decimal
    resting_price: Decimal | None
    resting_order: str


def usage_of(trader: User, profile: Profile, mode: str) -> TraderUsage:
    trader_usage = first(_usages(profile.pk, mode, trader.pk)) or TraderUsage(mode=mode)
    trader_usage.trader, trader_usage.profile = trader, profile
    return trader_usage


def measure(
    profile_id: str,
    mode: str,
    trader: User | None,
    limited: Sequence[tuple[str, Scope, Limits]],
    working: Sequence[Working],
    rules: Rules,
    now: datetime,
) -> list[Budget]:
    """Return a budget for each (name, scope, limits) in `limited`.

    Pass `trader` if every scope covers only that trader, so that only their rows are read.
    """
    trader_id, day = trader.pk if trader else None, usage.day_start(now, rules)
    totals, budgets = _totals(profile_id, mode, trader_id, day), []
    second = now.replace(microsecond=0)
    windows = (now - usage.MINUTE, second, second + usage.SECOND)
    rates_by_place = None
    for name, scope, limits in limited:
        meter = usage.Meter()
        for username, account, symbol, *charged in totals:
            if scope.covers(username, account, symbol):
                meter.charge(*charged)
        unfinished = (
            w.orders for w in working if scope.covers(w.trader, w.connection_id, w.symbol)
        )
        use = meter.usage(day, sum(unfinished))
        if limits.max_orders_per_minute is not None or limits.max_orders_per_second is not None:
            if trader and scope == Scope(frozenset([trader.username])):
                rates = _own_rates(profile_id, mode, trader.pk, *windows)
            else:
                if rates_by_place is None:
                    rates_by_place = _rates_by_place(profile_id, mode, *windows)
                rates = [row for row in rates_by_place if scope.covers(*row[:3])]
            minute, in_second = (sum(row[column] for row in rates) for column in (-2, -1))
            use = replace(use, orders_last_minute=minute, orders_this_second=in_second)
        budgets.append(Budget(name, limits, use))
    return budgets


def budgets_of(
    trader_usage: TraderUsage,
    in_force: InForce,
    working: Sequence[Working],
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
    limits = [(b.limits.max_position_value, b.limits.max_daily_loss) for b in budgets]
    if all(pair == (None, None) for pair in limits):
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
    theirs = (trader_usage.profile_id, trader_usage.mode, trader_usage.trader_id)
    duplicate_at = same_id = None
    if seconds := max(budget.limits.duplicate_window_seconds or 0 for budget in budgets):
        terms = usage.duplicate_terms(order, rules)
        alike = _duplicates(
            *theirs,
            now - seconds * usage.SECOND,
            *(terms[name] for name in DUPLICATE_TERMS if name in terms),
        )
        duplicate_at = next(
            (at for at, decision_id in alike if others.is_repeated(decision_id)), None
        )
    if order.client_order_id:
        same_id = first(
            _with_client_id(*theirs, now - usage.CLIENT_ID_WINDOW, order.client_order_id)
        )
    before = first(_running_at(*theirs, now - usage.BASELINE_WINDOW))
    here = (order.trader, order.connection_id, order.symbol, order.side)
    return OrderHistory(
        duplicate_at=duplicate_at,
        client_id_at=same_id[0] if same_id else None,
        baseline=usage.without(trader_usage.running, Baseline(*before or ())),
        has_unknown=any(
            w.unknown
            for w in others.working
            if (w.trader, w.connection_id, w.symbol, w.side) == here
        ),
        has_waiting_duplicate=bool(seconds) and others.has_waiting_duplicate(rules),
        position=others.position,
        being_sold=others.being_sold,
        resting_price=others.resting_price,
        resting_order=others.resting_order,
    )


def _booked(profile_id: str, mode: str, trader_id: int | None) -> Q:
    everyone = Q(profile=profile_id, mode=mode)
    return everyone if trader_id is None else everyone & Q(trader=trader_id)


def _admitted(profile_id: str, mode: str, trader_id: int | None) -> QuerySet[Decision]:
    return Decision.objects.filter(_booked(profile_id, mode, trader_id), allowed=True)


def _counts(second: datetime, next_second: datetime) -> dict[str, Count]:
    return {"all": Count("*"), "now": Count("at", filter=Q(at__gte=second, at__lt=next_second))}


@compiled
def _usages(profile_id: str, mode: str, trader_id: int) -> QuerySet[TraderUsage]:
    return TraderUsage.objects.filter(_booked(profile_id, mode, trader_id))


@compiled
def _totals(profile_id: str, mode: str, trader_id: int | None, day: datetime) -> Rows:
    today = DayTotal.objects.filter(_booked(profile_id, mode, trader_id), charged_at__gte=day)
    return today.values_list(*PLACE, "orders", "value", "token_exit_value")


@compiled
def _own_rates(
    profile_id: str, mode: str, trader_id: int, since: datetime, *second: datetime
) -> Rows:
    lately = _admitted(profile_id, mode, trader_id).filter(at__gt=since)
    return lately.values_list("trader").annotate(**_counts(*second))


@compiled
def _rates_by_place(profile_id: str, mode: str, since: datetime, *second: datetime) -> Rows:
    lately = _admitted(profile_id, mode, None).filter(at__gt=since)
    return lately.values_list(*PLACE).annotate(**_counts(*second))


@compiled
def _duplicates(profile_id: str, mode: str, trader_id: int, since: datetime, *terms: Any) -> Rows:
    alike = _admitted(profile_id, mode, trader_id).filter(
        **dict(zip(DUPLICATE_TERMS, terms, strict=False))
    )
    return alike.filter(at__gt=since).order_by("-at").values_list("at", "id")


@compiled
def _with_client_id(
    profile_id: str, mode: str, trader_id: int, since: datetime, client_id: str
) -> Rows:
    same = _admitted(profile_id, mode, trader_id).filter(client_order_id=client_id, at__gt=since)
    return same.order_by("-at").values_list("at")[:1]


@compiled
def _running_at(profile_id: str, mode: str, trader_id: int, moment: datetime) -> Rows:
    earlier = _admitted(profile_id, mode, trader_id).filter(at__lte=moment)
    latest = earlier.order_by("-at", "-running_orders")
    return latest.values_list("running_orders", "running_total", "running_squares")[:1]
