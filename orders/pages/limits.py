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
from riskguard.engine.facts import Budget
from riskguard.engine.headroom import Headroom, headroom_in
from riskguard.engine.limit_table import LIMIT_FIELDS, LIMITS, TRACKED_LIMITS
from riskguard.engine.limits import Row
from riskguard.policy.labels import shown, unit_of
from riskguard.usage.headroom import LimitStatus, limit_status_of
from sibyl.access.accounts import account_among, trading_accounts
from sibyl.access.models import DEMO, Account, User
from sibyl.access.pages import PageRequest, page


@dataclass(frozen=True)
class Line:
    title: str
    limit: str
    unit: str
    headroom: Headroom | None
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
    limit_status = limit_status_of(
        trader, account, None, working=working, exposures=exposures, every_market=True
    )
    own, *of_caps = limit_status.budgets
    sources = limit_status.in_force.sources
    return {
        "limit_status": limit_status,
        "own": [_line(limit_status, own, field, sources.get(field)) for field in LIMIT_FIELDS],
        "extra": list(_extra_lines(limit_status, of_caps)),
    }


def _extra_lines(limit_status: LimitStatus, of_caps: list[Budget]) -> Iterator[Line]:
    rows = [*zip(limit_status.in_force.caps, of_caps, strict=True), *limit_status.market_exceptions]
    for row, budget in rows:
        for field in LIMIT_FIELDS:
            if getattr(row.limits, field) is not None:
                yield _line(limit_status, budget, field, row)


def _line(limit_status: LimitStatus, budget: Budget, field: str, source: Row | None) -> Line:
    value = getattr(budget.limits, field)
    if limit_status.account.is_gate_only and field in TRACKED_LIMITS:
        return Line(LIMITS[field].label, "does not apply", "", None, source)
    unit = "" if value is None else unit_of(field, limit_status.profile.currency)
    headroom = headroom_in(budget, field) if LIMITS[field].used_by else None
    return Line(LIMITS[field].label, shown(value), unit, headroom, source)
