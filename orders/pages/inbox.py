"""The drafts that signals, programs and assistants have made, and the signals' URLs."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from orders.bots import signals
from orders.models import Order, Plan, Signal, SignalDelivery
from orders.plans.waiting_drafts import drafts_of_programs
from sibyl.access.accounts import trading_accounts
from sibyl.access.models import EXTERNAL, User
from sibyl.access.pages import PageRequest, page
from sibyl.access.repeated_forms import shows_secret
from sibyl.core.errors import NotFound, Problem
from sibyl.core.locks import write_lock

DELIVERIES_SHOWN = 20
ALERT_MESSAGE = """{
  "symbol": "{{ticker}}",
  "side": "{{strategy.order.action}}",
  "quantity": "{{strategy.order.contracts}}",
  "note": "{{strategy.order.id}}"
}"""


class SignalForm(forms.Form):
    name = forms.CharField(max_length=60, widget=forms.TextInput({"placeholder": "What sends it"}))

    def __init__(self, trader: User, data: Any) -> None:
        super().__init__(data)
        accounts = trading_accounts(trader).exclude(venue=EXTERNAL).filter(is_archived=False)
        self.fields["account"] = forms.ModelChoiceField(accounts, empty_label=None)


@page
@require_http_methods(["GET", "POST"])
def inbox(request: PageRequest) -> HttpResponse:
    trader, url = request.user, None
    form = SignalForm(trader, request.POST or None)
    if form.is_valid():
        account, name = form.cleaned_data["account"], form.cleaned_data["name"]
        try:
            secret = signals.add_signal(trader=trader, connection_id=account.pk, name=name)
            url = request.build_absolute_uri(reverse("signal", args=[secret]))
            form = SignalForm(trader, None)
        except Problem as problem:
            form.add_error(None, problem.detail)
    deliveries = SignalDelivery.objects.filter(signal__trader=trader)
    context = {
        "form": form,
        "url": url,
        "alert_message": ALERT_MESSAGE,
        "waiting": signals.waiting_drafts(trader).select_related("signal__account", "draft"),
        "drafts": drafts_of_programs(trader),
        "deliveries": deliveries.select_related("signal", "draft")[:DELIVERIES_SHOWN],
        "signals": Signal.objects.filter(trader=trader, revoked_at=None).order_by("pk"),
    }
    response = render(request, "orders/inbox.html", context, status=422 if form.errors else 200)
    return shows_secret(response) if url else response


@page
@require_POST
def dismiss(request: PageRequest, delivery_id: int) -> HttpResponse:
    with write_lock():
        delivery = get_object_or_404(SignalDelivery, pk=delivery_id, signal__trader=request.user)
        delivery.is_dismissed = True
        delivery.save(update_fields=["is_dismissed"])
    return redirect("inbox")


@page
@require_POST
def dismiss_draft(request: PageRequest, draft_id: UUID) -> HttpResponse:
    with write_lock():
        theirs = (kind.objects.filter(pk=draft_id, trader=request.user) for kind in (Order, Plan))
        if not any(drafts.update(drafted_by=None) for drafts in theirs):
            raise NotFound("not_found", "You have no draft with this id.")
    return redirect("inbox")


@page
@require_POST
def revoke(request: PageRequest, signal_id: int) -> HttpResponse:
    signal = get_object_or_404(Signal, pk=signal_id, trader=request.user)
    signals.revoke_signal(signal, actor=request.user)
    messages.info(request, "The URL no longer works.")
    return redirect("inbox")
