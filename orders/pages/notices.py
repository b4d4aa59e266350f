"""Notifications for any open page: the trader's fills, and items waiting for an officer.

The browser remembers the last fill that it was sent, so a poll writes nothing. Fills are booked
under the write lock, so their ids rise in the order in which they become visible.
"""

from decimal import Decimal

from django.db.models import Exists, Max, OuterRef
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET
from django_htmx.http import trigger_client_event

from orders.controls.limit_requests import waiting_requests
from orders.models import Fill, Order, Plan
from orders.models.plans import PlanStatus
from orders.models.statuses import Status
from sibyl.access.models import User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import ZERO, exact, readable

MAX_NOTICES = 4
# How far back a tab that was hidden for long may look, in fills of the whole desk.
LOOK_BACK = 5000


@page
@require_GET
def tracking_state(request: PageRequest) -> HttpResponse:
    """Every page's poll. With `after`, a fill's id, it also tells of the trader's later fills."""
    response = render(request, "orders/_bands.html")
    try:
        after = int(request.GET.get("after", ""))
    except ValueError:
        return response
    latest = latest_fill()
    news = {"after": after, "latest": latest, "notices": fill_notices(request.user, after, latest)}
    return trigger_client_event(response, "fills", news)


def latest_fill() -> int:
    return Fill.objects.aggregate(latest=Max("pk"))["latest"] or 0


def fill_notices(trader: User, after: int, latest: int) -> list[dict[str, str]]:
    """One notice for each of the trader's orders with a fill in this id range, newest last."""
    if after >= latest:
        return []
    theirs = Order.objects.filter(pk=OuterRef("order"), trader=trader)
    fills = Fill.objects.filter(
        Exists(theirs), pk__gt=max(after, latest - LOOK_BACK), pk__lte=latest
    )
    ids = list(dict.fromkeys(fills.order_by("-pk").values_list("order", flat=True)))
    orders = Order.objects.select_related("account").prefetch_related("fills")
    shown = orders.in_bulk(ids[:MAX_NOTICES])
    notices = [_notice(shown[each], latest) for each in reversed(ids[:MAX_NOTICES])]
    if more := len(ids) - len(notices):
        notices.insert(0, {"text": f"More orders with fills: {more}", "url": reverse("monitor")})
    return notices


def waiting_for(officer: User) -> dict[str, object]:
    """Count waiting approvals and limit requests.

    Each count links to the item if there is only one, and otherwise to the risk office's list.
    """
    orders = Order.objects.filter(status=Status.AWAITING_APPROVAL).exclude(trader=officer)
    approvals = list(orders.order_by().values_list("pk", flat=True))
    waiting = Plan.objects.filter(status=PlanStatus.AWAITING_APPROVAL).exclude(trader=officer)
    plans = list(waiting.order_by().values_list("pk", flat=True))
    requests = list(waiting_requests().values_list("order", flat=True))
    every = reverse("office", fragment="waiting")
    return {
        "approvals": len(approvals),
        "approvals_url": reverse("approval", args=approvals) if len(approvals) == 1 else every,
        "plans": len(plans),
        "plans_url": reverse("plan-approval", args=plans) if len(plans) == 1 else every,
        "requests": len(requests),
        "requests_url": reverse("limit-request", args=requests) if len(requests) == 1 else every,
    }


@exact
def _notice(order: Order, latest: int) -> dict[str, str]:
    filled: Decimal = sum((f.quantity for f in order.fills.all() if f.pk <= latest), ZERO)
    what, part = "Filled", ""
    if filled < order.quantity:
        what, part = "Partly filled", f"{readable(filled)} of "
    amount = f"{order.side.upper()} {part}{readable(order.quantity)} {order.symbol}"
    return {
        "text": f"{what}: {amount} on {order.account} ({order.account.mode.upper()})",
        "url": order.get_absolute_url(),
    }
