"""The review, where the phrase is typed."""

import uuid
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from orders.execution.submit import confirm_order
from orders.lifecycle import selectors
from orders.models import Order, Plan
from orders.models.statuses import UNFINISHED, Status
from orders.pages.fees import accounts_to_compare
from orders.plans.selectors import running_plans
from sibyl.access.pages import PageRequest, page
from sibyl.access.users import other_officers
from sibyl.core.errors import Problem


@page
@require_http_methods(["GET", "POST"])
def review(request: PageRequest, order_id: uuid.UUID) -> HttpResponse:
    order = selectors.visible_order(request.user, order_id)
    error, status = None, 200
    if request.method == "POST":
        phrase = request.POST.get("confirmation", "")
        try:
            order = confirm_order(trader=request.user, order=order, phrase=phrase, by_person=True)
        except Problem as problem:
            order, error, status = selectors.reread(order), problem.detail, problem.status
    if order.status != Status.PREVIEW or order.trader != request.user:
        return redirect(order)
    context = review_context(order) | {"error": error}
    return render(request, "orders/review.html", context, status=status)


def review_context(order: Order) -> dict[str, Any]:
    return {
        "order": order,
        "account": order.account,
        "live_trading": settings.SIBYL_ALLOW_LIVE_TRADING,
        "has_approver": other_officers(order.author).exists(),
        "has_other_accounts": bool(accounts_to_compare(order)),
        "canceled": _what_a_close_cancels(order),
    }


def _what_a_close_cancels(close: Order) -> list[Order | Plan]:
    if not (ids := close.cancels_first):
        return []
    plans = running_plans().filter(pk__in=ids).defer("risk")
    orders = selectors.live_among(Order.objects.filter(pk__in=ids), UNFINISHED)
    return [*plans, *orders]
