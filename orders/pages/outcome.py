"""On the trading screen, a review ends in a short outcome instead of an order's or plan's page."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import retarget

from orders.models import Order, Plan
from sibyl.access.pages import PageRequest, is_in_panel


def outcome_of(
    request: PageRequest, subject: Order | Plan, context: dict[str, Any]
) -> HttpResponse | None:
    """None if the whole page is wanted."""
    context = context | {"subject": subject}
    if is_in_panel(request):
        return retarget(render(request, "orders/_outcome.html", context), "#outcome")
    if (request.htmx.target or "").startswith("outcome-"):
        return render(request, "orders/_outcome_now.html", context)
    return None
