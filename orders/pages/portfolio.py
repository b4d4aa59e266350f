"""The portfolio page. It asks no exchange, so a hung venue cannot hang it."""

import json
from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_GET

from orders.dashboard.desk import positions_in
from orders.ledger import marks
from orders.ledger.opening import open_demo_wallet
from orders.pages.tabs import chosen_tab
from orders.reports.portfolio import Portfolio, portfolio_of, value_history
from sibyl.access.models import DEMO, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain

SECOND = timedelta(seconds=1)


@page
@require_GET
def portfolio(request: PageRequest) -> HttpResponse:
    user, (tab, context) = request.user, chosen_tab(request)
    if tab:
        open_demo_wallet(user)
        marks.refresh(positions_in(tab, user, None).filter(account=DEMO))
        context["portfolio"] = found = portfolio_of(user, tab)
        context["currency"] = tab.profile.currency
        # Polls leave the chart alone.
        context["chart"] = None if request.htmx else _chart(user, found)
    return render(request, "orders/portfolio.html", context)


def _chart(user: User, found: Portfolio) -> str | None:
    days = value_history(user, [each.account for each in found.books])
    points = [(ends_at - SECOND, value) for ends_at, value in days]
    if found.value is not None:
        points.append((timezone.now(), found.value))
    if len(points) < 2:
        return None
    return json.dumps(
        {
            "points": [(int(at.timestamp()), plain(value)) for at, value in points],
            "lines": [],
            "unit": found.tab.profile.currency,
            "isDaily": True,
        }
    )
