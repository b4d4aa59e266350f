"""The kill switch and "cancel all mine": the scope, its review, and the live count."""

from typing import Any
from uuid import UUID

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from orders import kill
from orders.kill_report import TITLES, report_on
from riskguard.models import Level
from sibyl.access.accounts import trading_accounts
from sibyl.access.models import EXTERNAL, Account, Mode, User
from sibyl.access.pages import PageRequest, page
from sibyl.access.tokens import require_officer
from sibyl.core.errors import Problem
from sibyl.core.fields import TypedSymbolField

PAGE_SIZE = 50
EARLIER = 5
ALWAYS_COUNTED = ("unknown", "open", "imported", "filled", "canceled")


class MineForm(forms.Form):
    account = forms.ModelChoiceField(Account.objects.all(), required=False, empty_label="All")
    symbol = TypedSymbolField(
        label="Market", required=False, widget=forms.TextInput({"placeholder": "All"})
    )
    include_stops = forms.BooleanField(
        label="Protective sell stops",
        required=False,
        widget=forms.Select(choices=[("", "Keep them"), ("yes", "Cancel them too")]),
    )


class KillForm(MineForm):
    trader = forms.ModelChoiceField(
        User.objects.filter(is_trader=True), required=False, empty_label="Everyone"
    )
    mode = forms.ChoiceField(required=False, choices=[("", "Live, test and paper"), *Mode.choices])
    level = forms.ChoiceField(label="Freeze", choices=Level.choices)
    reason = forms.CharField(max_length=500, widget=forms.TextInput({"autofocus": True}))
    field_order = ["reason", "trader", "account", "symbol", "mode", "level"]


@page
@require_http_methods(["GET", "POST"])
def switch(request: PageRequest) -> HttpResponse:
    officer, form = require_officer(request.user), KillForm(request.POST or None)
    if form.is_valid():
        return redirect(kill.review_kill(officer=officer, **form.cleaned_data))
    return _scope_page(request, form, "Kill switch")


@page
@require_http_methods(["GET", "POST"])
def mine(request: PageRequest) -> HttpResponse:
    form = MineForm(request.POST or None)
    accounts = trading_accounts(request.user).exclude(venue=EXTERNAL)
    form.fields["account"].queryset = accounts  # type: ignore[attr-defined]
    if form.is_valid():
        return redirect(kill.review_cancel_mine(trader=request.user, **form.cleaned_data))
    return _scope_page(request, form, "Cancel all mine")


@page
@require_http_methods(["GET", "POST"])
def detail(request: PageRequest, kill_id: UUID) -> HttpResponse:
    found, status = kill.visible_kill(request.user, kill_id), 200
    context: dict[str, Any] = {"kill": found}
    if request.method == "POST":
        try:
            phrase = request.POST.get("confirmation", "")
            return redirect(kill.confirm_kill(user=request.user, kill=found, phrase=phrase))
        except Problem as problem:
            context["error"], status = problem.detail, problem.status
    report = report_on(found)
    shown = ALWAYS_COUNTED if found.confirmed_at else ("open",)
    lines = [(line, TITLES[line.state]) for line in report.lines]
    context |= {
        "report": report,
        "counts": [(s, TITLES[s], n) for s, n in report.counts.items() if n or s in shown],
        "lines": Paginator(lines, PAGE_SIZE).get_page(request.GET.get("page")),
        "is_live": any(line.order.account.is_live for line in report.lines),
    }
    return render(request, "orders/kill.html", context, status=status)


@page
@require_POST
def rest(request: PageRequest, kill_id: UUID) -> HttpResponse:
    earlier = kill.visible_kill(request.user, kill_id)
    stops = earlier.include_stops or "include_stops" in request.POST
    return redirect(kill.review_the_rest(user=request.user, kill=earlier, include_stops=stops))


def _scope_page(request: PageRequest, form: MineForm, title: str) -> HttpResponse:
    confirmed = kill.visible_kills(request.user).exclude(confirmed_at=None)
    context = {
        "form": form,
        "title": title,
        "freezes": isinstance(form, KillForm),
        "earlier": confirmed.order_by("-confirmed_at")[:EARLIER],
    }
    return render(request, "orders/kill_scope.html", context, status=422 if form.errors else 200)
