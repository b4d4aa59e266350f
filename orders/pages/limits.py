"""A trader's limits: each one, where it comes from, and how much is used."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from orders.execution.exposure import exposures_to_show
from orders.lifecycle.selectors import working_orders
from riskguard.engine.facts import LIMIT_FIELDS, TRACKED_LIMITS, Budget
from riskguard.engine.limits import Row
from riskguard.policy.labels import IN_CURRENCY, TITLES, shown
from riskguard.usage.headroom import USED_BY, Room, Standing, room_in, standing_of
from sibyl.access.accounts import account_among, trading_accounts
from sibyl.access.models import DEMO, Account, User
from sibyl.access.pages import PageRequest, page


@dataclass(frozen=True)
class Line:
    title: str
    limit: str
    unit: str
    room: Room | None
    # None for the profile's default.
    source: Row | None


@page
@require_GET
def limits(request: PageRequest) -> HttpResponse:
    accounts = trading_accounts(request.user)
    account = account_among(accounts, request.GET.get("account", DEMO))
    context = {"accounts": accounts, "account": account, **limit_lines(request.user, account)}
    return render(request, "orders/limits.html", context)


def limit_lines(trader: User, account: Account) -> dict[str, Any]:
    working, exposures = working_orders(account), partial(exposures_to_show, account)
    standing = standing_of(trader, account, None, working, exposures=exposures, every_market=True)
    own, *of_caps = standing.budgets
    sources = standing.in_force.sources
    return {
        "standing": standing,
        "own": [_line(standing, own, field, sources.get(field)) for field in LIMIT_FIELDS],
        "extra": list(_extra_lines(standing, of_caps)),
    }


def _extra_lines(standing: Standing, of_caps: list[Budget]) -> Iterator[Line]:
    rows = [*zip(standing.in_force.caps, of_caps, strict=True), *standing.market_exceptions]
    for row, budget in rows:
        for field in LIMIT_FIELDS:
            if getattr(row.limits, field) is not None:
                yield _line(standing, budget, field, row)


def _line(standing: Standing, budget: Budget, field: str, source: Row | None) -> Line:
    value = getattr(budget.limits, field)
    if standing.account.is_gate_only and field in TRACKED_LIMITS:
        return Line(TITLES[field], "does not apply", "", None, source)
    unit = standing.profile.currency if field in IN_CURRENCY and value is not None else ""
    room = room_in(budget, field) if field in USED_BY else None
    return Line(TITLES[field], shown(value), unit, room, source)
