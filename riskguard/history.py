"""What stored admissions have used. Each query is bounded by a window, not by all history."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Max, Q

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
from sibyl.core.symbols import base_of

PLACE = ("trader__username", "account_id", "symbol")


def book_of(trader: User, profile: Profile, mode: str) -> Book:
    key = {"trader": trader, "profile": profile, "mode": mode}
    book = Book.objects.filter(**key).first() or Book(**key)
    book.trader, book.profile = trader, profile
    return book


def usages(
    booked: Q, scopes: Sequence[Scope], working: Sequence[Working], rules: Rules, now: datetime
) -> list[Usage]:
    """What each scope has used, out of the rows that `booked` selects."""
    today = DayTotal.objects.filter(booked, charged_at__gte=usage.day_start(now, rules))
    totals = today.values_list(*PLACE, "orders", "value")
    lately = Decision.objects.filter(booked, allowed=True, at__gt=now - usage.MINUTE)
    recent = lately.order_by("at").values_list(*PLACE, "at")
    found = []
    for scope in scopes:
        meter = usage.Meter()
        for trader, account, symbol, orders, value in totals:
            if scope.covers(trader, account, symbol):
                meter.charge(orders, value)
        for trader, account, symbol, at in recent:
            if scope.covers(trader, account, symbol):
                meter.stamp(at)
        unfinished = (
            w.orders for w in working if scope.covers(w.trader, w.connection_id, w.symbol)
        )
        found.append(meter.usage(now, sum(unfinished)))
    return found


def budgets_of(
    book: Book, in_force: InForce, working: Sequence[Working], rules: Rules, now: datetime
) -> list[Budget]:
    """The trader's own, then each cap. Others' rows are read only if a cap adds them in."""
    scopes = _scopes(book.trader.username, in_force)
    booked = Q(profile=book.profile, mode=book.mode)
    if all(scope.traders == scopes[0].traders for scope in scopes):
        booked &= Q(trader=book.trader)
    named = [("your limit", in_force.own), *((cap.name, cap.limits) for cap in in_force.caps)]
    used = usages(booked, scopes, working, rules, now)
    return [Budget(name, limits, use) for (name, limits), use in zip(named, used, strict=True)]


def with_positions(
    budgets: list[Budget], order: Order, in_force: InForce, read: Callable[[], Sequence[Exposure]]
) -> list[Budget]:
    limits = [(b.limits.max_position_value, b.limits.max_daily_loss) for b in budgets]
    if all(pair == (None, None) for pair in limits):
        return budgets
    exposures, asset = read(), base_of(order.symbol)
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
    admitted = Decision.objects.filter(
        trader=book.trader, profile=book.profile, mode=book.mode, allowed=True
    )

    def latest(window: timedelta, **terms: object) -> datetime | None:
        at: datetime | None = admitted.filter(at__gt=now - window, **terms).aggregate(at=Max("at"))[
            "at"
        ]
        return at

    twin_at = client_id_at = None
    if seconds := max(budget.limits.duplicate_window_seconds or 0 for budget in budgets):
        twin_at = latest(timedelta(seconds=seconds), **usage.twin_terms(order, rules))
    if order.client_order_id:
        client_id_at = latest(usage.CLIENT_ID_WINDOW, client_order_id=order.client_order_id)

    too_old = admitted.filter(at__lte=now - usage.BASELINE_WINDOW).order_by(
        "-at", "-running_orders"
    )
    before = too_old.values_list("running_orders", "running_total", "running_squares").first()
    here = (order.trader, order.connection_id, order.symbol, order.side)
    return Past(
        twin_at=twin_at,
        client_id_at=client_id_at,
        baseline=usage.without(book.running, Baseline(*before or ())),
        has_unknown=any(
            w.unknown for w in working if (w.trader, w.connection_id, w.symbol, w.side) == here
        ),
    )
