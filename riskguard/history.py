"""What stored admissions have used. Each query is bounded by a window, not by all history."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Count, Q, QuerySet

from riskguard.engine import usage
from riskguard.engine.facts import (
    Baseline,
    Budget,
    Exposure,
    Order,
    Past,
    Rules,
    Scope,
    Usage,
    Working,
)
from riskguard.engine.limits import InForce
from riskguard.models import Book, DayTotal, Decision, Profile
from sibyl.access.models import User
from sibyl.core.compiled import compiled, first
from sibyl.core.symbols import acquired_by

PLACE = ("trader__username", "account_id", "symbol")
# The last two count only where a profile's duplicates go by price.
TWIN_TERMS = ("account_id", "exchange", "market_key", "side", "quantity", "price", "trigger_price")
Rows = QuerySet[Any, tuple[Any, ...]]


def book_of(trader: User, profile: Profile, mode: str) -> Book:
    book = first(_books(profile.pk, mode, trader.pk)) or Book(mode=mode)
    book.trader, book.profile = trader, profile
    return book


def usages(
    profile_id: str,
    mode: str,
    trader_id: int | None,
    scopes: Sequence[Scope],
    working: Sequence[Working],
    day: datetime,
) -> list[Usage]:
    """What each scope has used of the day and of what may be open: of one trader's, or of all."""
    totals, found = _totals(profile_id, mode, trader_id, day), []
    for scope in scopes:
        meter = usage.Meter()
        for trader, account, symbol, orders, value in totals:
            if scope.covers(trader, account, symbol):
                meter.charge(orders, value)
        unfinished = (
            w.orders for w in working if scope.covers(w.trader, w.connection_id, w.symbol)
        )
        found.append(meter.usage(day, sum(unfinished)))
    return found


def budgets_of(
    book: Book, in_force: InForce, working: Sequence[Working], rules: Rules, now: datetime
) -> list[Budget]:
    """The trader's own, then each cap. Others' rows are read only if a cap adds them in."""
    scopes = _scopes(book.trader.username, in_force)
    is_alone = all(scope.traders == scopes[0].traders for scope in scopes)
    whose = (book.profile_id, book.mode, book.trader_id if is_alone else None)
    used = usages(*whose, scopes, working, usage.day_start(now, rules))
    named = [("your limit", in_force.own), *((cap.name, cap.limits) for cap in in_force.caps)]
    budgets = []
    for (name, limits), scope, use in zip(named, scopes, used, strict=True):
        if limits.max_orders_per_minute is not None or limits.max_orders_per_second is not None:
            minute, second = _rates_in(scope, book, now)
            use = replace(use, orders_last_minute=minute, orders_this_second=second)
        budgets.append(Budget(name, limits, use))
    return budgets


def with_positions(
    budgets: list[Budget], order: Order, in_force: InForce, read: Callable[[], Sequence[Exposure]]
) -> list[Budget]:
    limits = [(b.limits.max_position_value, b.limits.max_daily_loss) for b in budgets]
    asset = acquired_by(order.symbol, order.side)
    if asset is None or all(pair == (None, None) for pair in limits):
        return budgets
    exposures = read()
    return [
        replace(budget, usage=usage.with_exposures(budget.usage, scope, exposures, asset))
        for budget, scope in zip(budgets, _scopes(order.trader, in_force), strict=True)
    ]


def _scopes(trader: str, in_force: InForce) -> list[Scope]:
    return [Scope(frozenset([trader])), *(cap.scope for cap in in_force.caps)]


def past_of(
    book: Book,
    order: Order,
    budgets: Sequence[Budget],
    working: Sequence[Working],
    rules: Rules,
    now: datetime,
) -> Past:
    theirs = (book.profile_id, book.mode, book.trader_id)
    twin = same_id = None
    if seconds := max(budget.limits.duplicate_window_seconds or 0 for budget in budgets):
        terms = usage.twin_terms(order, rules)
        twin = first(
            _twins(
                *theirs,
                now - seconds * usage.SECOND,
                *(terms[name] for name in TWIN_TERMS if name in terms),
            )
        )
    if order.client_order_id:
        same_id = first(
            _with_client_id(*theirs, now - usage.CLIENT_ID_WINDOW, order.client_order_id)
        )
    before = first(_running_at(*theirs, now - usage.BASELINE_WINDOW))
    here = (order.trader, order.connection_id, order.symbol, order.side)
    return Past(
        twin_at=twin[0] if twin else None,
        client_id_at=same_id[0] if same_id else None,
        baseline=usage.without(book.running, Baseline(*before or ())),
        has_unknown=any(
            w.unknown for w in working if (w.trader, w.connection_id, w.symbol, w.side) == here
        ),
    )


def _rates_in(scope: Scope, book: Book, now: datetime) -> tuple[int, int]:
    """Admissions in the last minute, and in this calendar second. The database counts them."""
    second = now.replace(microsecond=0)
    windows = (now - usage.MINUTE, second, second + usage.SECOND)
    if scope == Scope(frozenset([book.trader.username])):
        covered = _own_rates(book.profile_id, book.mode, book.trader_id, *windows)
    else:
        rows = _rates_by_place(book.profile_id, book.mode, *windows)
        covered = [row for row in rows if scope.covers(*row[:3])]
    return sum(row[-2] for row in covered), sum(row[-1] for row in covered)


def _booked(profile_id: str, mode: str, trader_id: int | None) -> Q:
    everyone = Q(profile=profile_id, mode=mode)
    return everyone if trader_id is None else everyone & Q(trader=trader_id)


def _admitted(profile_id: str, mode: str, trader_id: int | None) -> QuerySet[Decision]:
    return Decision.objects.filter(_booked(profile_id, mode, trader_id), allowed=True)


def _counts(second: datetime, next_second: datetime) -> dict[str, Count]:
    return {"all": Count("*"), "now": Count("at", filter=Q(at__gte=second, at__lt=next_second))}


@compiled
def _books(profile_id: str, mode: str, trader_id: int) -> QuerySet[Book]:
    return Book.objects.filter(_booked(profile_id, mode, trader_id))


@compiled
def _totals(profile_id: str, mode: str, trader_id: int | None, day: datetime) -> Rows:
    today = DayTotal.objects.filter(_booked(profile_id, mode, trader_id), charged_at__gte=day)
    return today.values_list(*PLACE, "orders", "value")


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
def _twins(profile_id: str, mode: str, trader_id: int, since: datetime, *terms: Any) -> Rows:
    alike = _admitted(profile_id, mode, trader_id).filter(
        **dict(zip(TWIN_TERMS, terms, strict=False))
    )
    return alike.filter(at__gt=since).order_by("-at").values_list("at")[:1]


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
