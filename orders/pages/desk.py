"""The desk page: the whole desk for an officer, and their own part of it for a trader."""

import json
from datetime import datetime, timedelta
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_GET

from orders.controls.kill_progress import unfinished_kill_reports
from orders.dashboard import desk
from orders.dashboard.account_health import health_of_accounts
from orders.ledger import marks
from orders.ledger.opening import open_demo_wallet
from orders.ledger.valuation import valued
from orders.models import Heartbeat
from orders.pages.tabs import chosen_tab
from riskguard.engine.usage import day_start
from riskguard.policy.selectors import rules_of
from sibyl.access.models import DEMO, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain, readable
from sibyl.core.errors import NotFound


@page
@require_GET
def overview(request: PageRequest) -> HttpResponse:
    user, trader = request.user, _trader(request)
    tab, context = chosen_tab(request)
    context |= {
        "trader": trader,
        "traders": User.objects.filter(is_trader=True),
        **(_figures(tab, user, trader) if tab else {}),
        "unfinished_kills": unfinished_kill_reports(user),
        "health": health_of_accounts(user),
        "heartbeat": Heartbeat.objects.first(),
    }
    return render(request, "orders/desk.html", context)


def _trader(request: PageRequest) -> User | None:
    """Whose figures to show. None is everyone's."""
    if not request.user.is_officer:
        return request.user
    if not (name := request.GET.get("trader")):
        return None
    if trader := User.objects.filter(username=name).first():
        return trader
    raise NotFound("not_found", "There is no trader of this name.")


def _figures(tab: desk.Tab, user: User, trader: User | None) -> dict[str, Any]:
    open_demo_wallet(user)
    rules, stored = rules_of(tab.profile), desk.positions_in(tab, user, trader)
    # The worker keeps exchanges' prices fresh, so that a hung venue cannot hang this page.
    marks.refresh(stored.filter(account=DEMO))
    day, positions = day_start(timezone.now(), rules), valued(stored)
    spending = desk.spending_in(tab, user, trader, day)
    # A day has 23 to 25 hours, so this moment is in the next.
    day_end = day_start(day + timedelta(hours=26), rules)
    return {
        "currency": rules.currency,
        "day": day,
        "positions": sorted(positions, key=lambda each: each.position.trader_id is None),
        "totals": desk.totals_of(positions),
        "spending": spending,
        "chart": _budget_chart(spending, rules.currency, day, day_end),
        "refusals": desk.refusals_in(tab, trader, day),
    }


def _budget_chart(spending: desk.Spending, unit: str, day: datetime, day_end: datetime) -> str:
    whole = spending.whole
    points = {day: "0"} | {at: plain(used) for at, used in spending.hours}
    points[timezone.now()] = plain(whole.used)
    lines = []
    if whole.limit is not None:
        label = f"Limit {readable(whole.limit)}"
        lines.append({"at": plain(whole.limit), "label": label, "tone": "warn"})
    return json.dumps(
        {
            "points": [(int(at.timestamp()), used) for at, used in sorted(points.items())],
            "span": [int(day.timestamp()), int(day_end.timestamp())],
            "lines": lines,
            "unit": unit,
            "isTotal": True,
        }
    )
