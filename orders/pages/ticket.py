"""The trading screen, and its ticket."""

import uuid
from dataclasses import replace
from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from django_htmx.http import reswap, retarget

from orders.execution.drafts import order_that_came_of, review_in_place_of, root_of
from orders.execution.preview import Terms, preview_order, terms_of
from orders.models import Order, Plan
from orders.pages.chart import INTERVALS_OFFERED, interval_in
from orders.pages.drafts import draft_being_changed, to_review
from orders.pages.forms import PLAN_TYPES, TicketForm
from orders.pages.market_picker import favourites_of
from orders.pages.trading_screen import account_in, market_facts, orders_and_position
from orders.plans.preview import preview_plan
from orders.plans.sizing import quantity_of_plan
from orders.plans.terms import PlanTerms
from orders.venues import venue_class
from sibyl.access.accounts import trading_accounts
from sibyl.access.models import EXTERNAL, Account, User
from sibyl.access.pages import PageRequest, is_in_panel, page
from sibyl.core.errors import Problem


@page
@require_http_methods(["GET", "POST"])
def ticket(request: PageRequest) -> HttpResponse:
    if not request.user.is_trader:
        return redirect("monitor")
    trader, account, draft = request.user, account_in(request), draft_being_changed(request)
    if request.method == "GET":
        form = TicketForm(initial=_defaults(account) | request.GET.dict())
    elif (form := TicketForm(request.POST)).is_valid():
        try:
            return _review(request, account, form, draft)
        except Problem as problem:
            form.show(problem)
    context = {
        "form": form,
        "draft": draft,
        "types": [*venue_class(account.venue).supports.order_types, *PLAN_TYPES],
        **market_facts(trader, account, form["symbol"].value() or ""),
    }
    status = 422 if form.errors else 200
    if is_in_panel(request):
        response = render(request, "orders/_ticket.html", context, status=status)
        return reswap(retarget(response, "#ticket"), "outerHTML")
    context |= _around_the_ticket(request, account, context)
    return render(request, "orders/ticket.html", context, status=status)


def _around_the_ticket(
    request: PageRequest, account: Account, facts: dict[str, Any]
) -> dict[str, Any]:
    listed = facts["venue"].markets() if "market" in facts else ()
    return {
        "accounts": trading_accounts(request.user).exclude(venue=EXTERNAL),
        "favourites": [symbol for symbol in favourites_of(request.user) if symbol in listed],
        "intervals": INTERVALS_OFFERED,
        "interval": interval_in(request),
        **orders_and_position(request.user, account, facts["symbol"]),
    }


def _review(
    request: PageRequest, account: Account, form: TicketForm, draft: Order | None
) -> HttpResponse:
    trader, terms = request.user, form.terms()
    # The ticket that changed a draft may be used again, for the next order.
    if draft and (sent := order_that_came_of(draft)):
        if (sent.account, terms_of(sent)) == (account, terms):
            return to_review(request, sent)
        messages.warning(request, f"This is a separate order. You have confirmed {sent} already.")
        draft = None
    if isinstance(terms, Terms):
        return to_review(request, _preview(trader, account, terms, draft))
    if not terms.quantity:
        size = (form.cleaned_data["quote_amount"], form.cleaned_data["percent"])
        terms = replace(terms, quantity=quantity_of_plan(trader, account, terms, *size))
    return redirect("plan-review", _preview_plan(trader, account, terms, draft).pk)


def _preview(trader: User, account: Account, terms: Terms, draft: Order | None) -> Order:
    preview = partial(
        preview_order,
        trader=trader,
        connection_id=account.id,
        terms=terms,
        # A preview reserves nothing, so each click can have its own key.
        idempotency_key=str(uuid.uuid4()),
        by_person=True,
    )
    return review_in_place_of(trader=trader, draft=draft, preview=preview) if draft else preview()


def _preview_plan(trader: User, account: Account, terms: PlanTerms, draft: Order | None) -> Plan:
    return preview_plan(
        trader=trader,
        connection_id=account.id,
        terms=terms,
        idempotency_key=str(uuid.uuid4()),
        by_person=True,
        order_draft=root_of(draft) if draft else None,
    )


def _defaults(account: Account) -> dict[str, str]:
    offered = venue_class(account.venue).supports.order_types
    return {"side": "buy", "order_type": offered[0] if offered else "limit", "duration_unit": "min"}
