"""The officers' forms to record a ledger entry and to explain a break."""

from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import messages
from django.core.validators import MinValueValidator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from orders.models import Break, Entry
from orders.reconciliation import adjustments
from orders.reconciliation.breaks import visible_breaks
from orders.reconciliation.terms import TERMS_OF, Adjustment, kinds_explaining
from sibyl.access.backoffice import admin_page, admin_url, officer_of
from sibyl.access.models import DEMO, EXTERNAL, Account, User
from sibyl.core.errors import Problem
from sibyl.core.fields import TypedAmountField, TypedSymbolField, validate_positive
from sibyl.core.forms import show_problem
from sibyl.core.symbols import parse_asset

ACCOUNTS = Account.objects.exclude(venue__in=[DEMO, EXTERNAL])
TRADERS = User.objects.filter(is_trader=True).order_by("username")


def _amount(help_text: str) -> TypedAmountField:
    return TypedAmountField(required=False, validators=[MinValueValidator(0)], help_text=help_text)


class AdjustmentForm(forms.Form):
    kind = forms.ChoiceField()
    note = forms.CharField(max_length=500, help_text="What happened.")
    other_account = forms.ModelChoiceField(
        ACCOUNTS, required=False, help_text="For a transfer: the firm's account at its other end."
    )
    trader = forms.ModelChoiceField(
        TRADERS,
        required=False,
        help_text="Who gets the coins, or whose leave first. Empty is the account's default owner.",
    )
    cost = _amount("What the coins that came in had cost, in total. Empty is not known.")

    def offer(self, kinds: list[Entry.Kind]) -> None:
        self.fields["kind"].choices = [("", "---------"), *((k.value, k.label) for k in kinds)]  # type: ignore[attr-defined]

    def terms(self) -> Adjustment:
        names = Adjustment.__dataclass_fields__
        return Adjustment(**{k: v for k, v in self.cleaned_data.items() if k in names})


class EntryForm(AdjustmentForm):
    key = forms.CharField(max_length=100, initial=uuid4, widget=forms.HiddenInput)
    account = forms.ModelChoiceField(ACCOUNTS)
    asset = TypedSymbolField(parse=parse_asset)
    quantity = TypedAmountField(validators=[validate_positive])
    from_trader = forms.ModelChoiceField(
        TRADERS,
        required=False,
        help_text="For an assignment: who gives the coins. There, empty means the house in both.",
    )
    fee = _amount("For a withdrawal or a transfer: what left on top of the quantity.")
    at = forms.DateTimeField(
        required=False,
        label="Time",
        help_text="In your time zone, as 2026-01-31 14:30. Empty is now.",
    )
    field_order = ["kind", "account", "asset", "quantity", "note", "other_account", "trader"]


def record_entry(request: HttpRequest) -> HttpResponse:
    officer, form = officer_of(request), EntryForm(request.POST or None)
    form.offer([kind for kind in TERMS_OF if kind != Entry.Kind.OPENING])
    if form.is_valid():
        given: dict[str, Any] = {
            name: form.cleaned_data[name] for name in ("account", "asset", "quantity", "key")
        }
        try:
            entry = adjustments.record_entry(officer=officer, terms=form.terms(), **given)
        except Problem as problem:
            show_problem(form, problem)
        else:
            messages.info(request, f"{entry} is recorded.")
            return redirect(admin_url(entry))
    about = (
        "Record what has happened at the venue, or who owns what is there. It moves no coins. "
        "If the venue's balance does not bear it out, the next comparison opens a break."
    )
    return _page(request, "Record a ledger entry", form, about, "Record")


def explain_break(request: HttpRequest, break_id: int) -> HttpResponse:
    officer, form = officer_of(request), AdjustmentForm(request.POST or None)
    found = get_object_or_404(visible_breaks(officer), pk=break_id)
    if found.status == Break.Status.OPEN:
        form.offer(kinds_explaining(found))
        if found.unexplained < 0:
            del form.fields["cost"]
        try:
            if form.is_valid():
                adjustments.explain_break(officer=officer, found=found, terms=form.terms())
        except Problem as problem:
            show_problem(form, problem)
        found.refresh_from_db()
    if found.status == Break.Status.OPEN:
        about = f"At {found.found_at:%Y-%m-%d %H:%M:%S} UTC there was {found}."
        return _page(request, "Explain a break", form, about, "Explain")
    messages.info(request, f"This break was explained by {found.explained_by}. {found.explanation}")
    return redirect(admin_url(found))


def _page(
    request: HttpRequest, title: str, form: forms.Form, about: str, button: str
) -> HttpResponse:
    return admin_page(request, "admin/form.html", title, form=form, about=about, button=button)
