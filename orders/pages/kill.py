"""The kill switch and "cancel all mine": the scope, its review, and the live count."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from orders.controls import kill_switch
from orders.controls.kill_progress import TITLES, report_on
from orders.models import Kill
from riskguard.models import Level
from riskguard.policy.coverage import coverage_of
from sibyl.access.accounts import trading_accounts
from sibyl.access.models import EXTERNAL, Account, Mode, User
from sibyl.access.pages import PageRequest, page
from sibyl.access.roles import require_officer
from sibyl.core.errors import Invalid, Problem, required_text
from sibyl.core.fields import TypedSymbolField
from sibyl.core.forms import show_problem
from sibyl.core.symbols import parse_market_name

PAGE_SIZE = 50
EARLIER = 5
ALWAYS_COUNTED = ("unknown", "open", "imported", "filled", "canceled")


class MineForm(forms.Form):
    account = forms.ModelChoiceField(Account.objects.all(), required=False, empty_label="All")
    symbol = TypedSymbolField(
        parse=parse_market_name,
        label="Market or asset",
        required=False,
        widget=forms.TextInput({"placeholder": "All"}),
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
    officer = require_officer(request.user)
    form = KillForm(request.POST or None, initial=_earlier_terms(request))
    return _scope_page(
        request, form, "Kill switch", partial(kill_switch.review_kill, officer=officer)
    )


@page
@require_http_methods(["GET", "POST"])
def mine(request: PageRequest) -> HttpResponse:
    form = MineForm(request.POST or None, initial=_earlier_terms(request))
    accounts = trading_accounts(request.user).exclude(venue=EXTERNAL)
    form.fields["account"].queryset = accounts  # type: ignore[attr-defined]
    review = partial(kill_switch.review_cancel_mine, trader=request.user)
    return _scope_page(request, form, "Cancel all mine", review)


@page
@require_http_methods(["GET", "POST"])
def detail(request: PageRequest, kill_id: UUID) -> HttpResponse:
    found, status = kill_switch.visible_kill(request.user, kill_id), 200
    context: dict[str, Any] = {"kill": found}
    if request.method == "POST":
        try:
            phrase = request.POST.get("confirmation", "")
            return redirect(kill_switch.confirm_kill(user=request.user, kill=found, phrase=phrase))
        except Problem as problem:
            context["error"], status = problem.detail, problem.status
    report = report_on(found)
    shown = ALWAYS_COUNTED if found.confirmed_at else ("open",)
    lines = [(line, TITLES[line.state]) for line in report.lines]
    context |= {
        "report": report,
        "coverage": coverage_of(found),
        "counts": [(s, TITLES[s], n) for s, n in report.counts.items() if n or s in shown],
        "lines": Paginator(lines, PAGE_SIZE).get_page(request.GET.get("page")),
        "is_live": any(line.order.account.is_live for line in report.lines),
    }
    return render(request, "orders/kill.html", context, status=status)


@page
@require_POST
def rest(request: PageRequest, kill_id: UUID) -> HttpResponse:
    earlier = kill_switch.visible_kill(request.user, kill_id)
    stops = earlier.include_stops or "include_stops" in request.POST
    return redirect(
        kill_switch.review_the_rest(user=request.user, kill=earlier, include_stops=stops)
    )


@page
@require_POST
def stop(request: PageRequest, kill_id: UUID) -> HttpResponse:
    found = kill_switch.visible_kill(request.user, kill_id)
    try:
        reason = required_text(request.POST.get("reason", ""), "reason")
        kill_switch.stop_kill(user=request.user, kill=found, reason=reason)
    except Problem as problem:
        messages.error(request, problem.detail)
    return redirect(found)


def _earlier_terms(request: PageRequest) -> dict[str, Any]:
    """The form values of the review that the user came back from."""
    try:
        earlier = kill_switch.visible_kill(request.user, UUID(request.GET.get("from", "")))
    except (ValueError, Problem):
        return {}
    terms = model_to_dict(earlier, KillForm.base_fields)
    return terms | {"include_stops": "yes" * earlier.include_stops}


def _scope_page(
    request: PageRequest, form: MineForm, title: str, review: Callable[..., Kill]
) -> HttpResponse:
    if form.is_valid():
        try:
            return redirect(review(**form.cleaned_data))
        except Invalid as problem:
            show_problem(form, problem)
    confirmed = kill_switch.visible_kills(request.user).exclude(confirmed_at=None)
    context = {
        "form": form,
        "title": title,
        "freezes": isinstance(form, KillForm),
        "earlier": confirmed.order_by("-confirmed_at")[:EARLIER],
    }
    return render(request, "orders/kill_scope.html", context, status=422 if form.errors else 200)
