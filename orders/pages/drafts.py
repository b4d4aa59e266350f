"""A draft's link, and the ticket that changes a draft. Both lead to a fresh review."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET

from orders.execution.drafts import review_again
from orders.lifecycle.selectors import all_orders, visible_order
from orders.models import Order
from orders.models.statuses import Status
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Invalid


@page
@require_GET
def open_draft(request: PageRequest, order_id: UUID) -> HttpResponse:
    """Open a fresh review of the draft. Like any review, it reserves and sends nothing."""
    draft = visible_order(request.user, order_id)
    try:
        return to_review(request, review_again(trader=request.user, draft=draft))
    except Invalid as problem:
        messages.error(request, problem.detail)
        return redirect(change_url(draft))


def to_review(request: PageRequest, order: Order) -> HttpResponse:
    if order.status != Status.PREVIEW:
        messages.warning(request, "You have confirmed this draft already. This is its order.")
    return redirect("review", order.pk)


def change_url(order: Order) -> str:
    """The URL for editing a reviewed order.

    Any review can be reopened, so the URL names the draft that the edited order supersedes.
    """
    return order.ticket_url if order.replaces_id else f"{order.ticket_url}&draft={order.pk}"


def draft_being_changed(request: PageRequest) -> Order | None:
    try:
        draft_id = UUID(request.POST.get("draft") or request.GET.get("draft", ""))
    except ValueError:
        return None
    return all_orders().filter(pk=draft_id, trader=request.user).first()
