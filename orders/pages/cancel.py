from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from orders.execution.cancel import confirm_cancel, own_review, review_cancel
from orders.lifecycle.selectors import reread, visible_order
from orders.venues.errors import VenueError
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Conflict, Problem


@page
@require_POST
def start(request: PageRequest, order_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    allow_stale = "allow_stale" in request.POST
    try:
        review = review_cancel(user=request.user, order=order, allow_stale=allow_stale)
    except VenueError as error:
        context = {"order": reread(order), "account": order.account, "error": error.detail}
        return render(request, "orders/cancel_stale.html", context, status=error.status)
    except Conflict as conflict:
        messages.error(request, conflict.detail)
        return redirect(order)
    return redirect("cancel-review", order.pk, review.pk)


@page
@require_http_methods(["GET", "POST"])
def review(request: PageRequest, order_id: UUID, cancel_id: UUID) -> HttpResponse:
    order = visible_order(request.user, order_id)
    attempt = own_review(request.user, order, cancel_id)
    if attempt.state:
        return redirect(order)
    error, status = None, 200
    if request.method == "POST":
        phrase = request.POST.get("confirmation", "")
        try:
            confirm_cancel(user=request.user, order=order, cancel_id=cancel_id, phrase=phrase)
            return redirect(order)
        except Conflict as conflict:
            messages.error(request, conflict.detail)
            return redirect(order)
        except Problem as problem:
            error, status = problem.detail, problem.status
    context = {"order": order, "account": order.account, "review": attempt, "error": error}
    return render(request, "orders/cancel_review.html", context, status=status)
