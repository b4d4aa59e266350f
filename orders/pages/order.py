"""An order's page, and the buttons that it shares with the monitor's rows."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_POST

from orders.execution.drafts import NOT_TAKEN, order_that_came_of
from orders.lifecycle.selectors import visible_order
from orders.models import SENT_OR_ABOUT_TO_BE, Order
from orders.models.statuses import DRAFT
from orders.pages.outcome import outcome_of
from orders.tracking.fetch_fills import compare, reconcile_order
from orders.tracking.fetch_order import refresh_order
from orders.tracking.pause import set_tracking
from sibyl.access.models import User
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Problem


@page
@require_GET
def detail(request: PageRequest, order_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    context: dict[str, object] = {
        "order": order,
        "account": order.account,
        "instead": _confirmed_instead(request.user, order),
        "events": order.events.select_related("actor"),
    }
    if outcome := outcome_of(request, order, context):
        return outcome
    context |= {"totals": compare(order), "successor": _successor(order)}
    return render(request, "orders/order.html", context)


@page
@require_POST
def refresh(request: PageRequest, order_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    try:
        order = refresh_order(order)
    except Problem as problem:
        messages.error(request, f"{order} could not be read. {problem.detail}")
    return _back(request, order)


@page
@require_POST
def reconcile(request: PageRequest, order_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    try:
        result = reconcile_order(order)
        agrees = result.quantity_difference == 0 and result.cost_difference == 0
        messages.info(
            request,
            "The fills add up to the order's totals." if agrees else "The fills are imported.",
        )
    except Problem as problem:
        messages.error(request, f"The fills could not be read. {problem.detail}")
    return redirect(order)


@page
@require_POST
def tracking(request: PageRequest, order_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    set_tracking(user=request.user, order=order, enabled=request.POST.get("enabled") == "true")
    return _back(request, order)


def _confirmed_instead(user: User, order: Order) -> Order | None:
    """The order confirmed in place of this draft.

    Only its trader is shown it, as it may be on an account that others cannot see.
    """
    is_asked = order.status in NOT_TAKEN and order.trader == user
    return order_that_came_of(order) if is_asked else None


def _successor(order: Order) -> Order | None:
    """The order's replacement, preferring one that was sent to a later attempt that failed."""
    tried = order.replacements.exclude(status__in=DRAFT)
    return tried.filter(SENT_OR_ABOUT_TO_BE).first() or tried.first()


def _back(request: PageRequest, order: Order) -> HttpResponse:
    came_from = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(came_from, {request.get_host()})
    return redirect(came_from if is_ours else order)
