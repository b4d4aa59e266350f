from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from orders.execution.approval import approve_order, decline_order
from orders.execution.preview import current_advice
from orders.lifecycle.selectors import reread, visible_order
from orders.models.statuses import Status
from orders.pages.review import review_context
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Problem


@page
@require_http_methods(["GET", "POST"])
def decide(request: PageRequest, order_id: UUID) -> HttpResponse:
    """The review with fresh checks, for an officer. The trader can post here too, to withdraw."""
    user, note = request.user, request.POST.get("note", "")
    order, status = visible_order(user, order_id), 200
    try:
        if "approve" in request.POST:
            order = approve_order(officer=user, order=order, note=note)
        elif "decline" in request.POST:
            order = decline_order(user=user, order=order, note=note)
    except Problem as problem:
        messages.error(request, problem.detail)
        order, status = reread(order), problem.status
    if order.status != Status.AWAITING_APPROVAL or not user.is_officer or user == order.trader:
        return redirect(order)
    context = review_context(order)
    try:
        order.risk = current_advice(order)
    except Problem as problem:
        context["checks_error"] = problem.detail
    return render(request, "orders/review.html", context, status=status)
