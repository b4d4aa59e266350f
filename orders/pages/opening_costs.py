"""Enter what an account's opening balances had cost: in a table or as a file, then a preview."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from orders.reconciliation import opening_costs
from orders.reconciliation.costs_file import CostsFile, as_csv, read_costs
from orders.reconciliation.opening_costs import OpeningBalance, Row
from riskguard.policy.snapshot import policy_of
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.models import Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.access.roles import require_officer
from sibyl.core.errors import Problem
from sibyl.core.fields import TypedAmountField, TypedSymbolField, validate_positive
from sibyl.core.symbols import parse_asset

# Four fields each stay under Django's limit of 1,000 in a request.
MAX_TYPED, SPARE = 200, 2


class RowForm(forms.Form):
    asset = TypedSymbolField(parse=parse_asset, required=False)
    quantity = TypedAmountField(validators=[validate_positive], required=False)
    cost = TypedAmountField(required=False, label="Total cost")
    trader = forms.ChoiceField(required=False, label="Owner")

    def __init__(self, *, members: dict[str, User], **options: Any) -> None:
        super().__init__(**options)
        self.members = members
        self.fields["trader"].choices = [("", "Default"), *((name, name) for name in members)]  # type: ignore[attr-defined]
        for name, field in self.fields.items():
            field.widget.attrs["aria-label"] = field.label or name.capitalize()

    def clean(self) -> None:
        if not self.errors and any(value not in (None, "") for value in self.cleaned_data.values()):
            for name in ("asset", "quantity"):
                if not self.cleaned_data[name]:
                    self.add_error(name, f"Enter the {name}.")

    def row(self) -> Row | None:
        typed = self.cleaned_data
        if not typed.get("asset"):
            return None
        trader = self.members.get(typed["trader"])
        return Row(typed["asset"], typed["quantity"], typed["cost"], trader)


class UploadForm(forms.Form):
    file = forms.FileField(label="CSV file", widget=forms.FileInput({"accept": ".csv,.tsv,.txt"}))
    decimal_mark = forms.ChoiceField(
        required=False,
        choices=[("", "As the file shows"), (".", "Point: 1,500.25"), (",", "Comma: 1.500,25")],
    )

    def read(self, currency: str) -> CostsFile:
        text = io.TextIOWrapper(self.cleaned_data["file"], encoding="utf-8-sig", newline="")
        return read_costs(text, currency, self.cleaned_data["decimal_mark"] or None)


RowForms = forms.formset_factory(RowForm, extra=SPARE, max_num=MAX_TYPED, validate_max=True)


@page
@require_http_methods(["GET", "POST"])
def enter(request: PageRequest, account_id: str) -> HttpResponse:
    account = _account(request, account_id)
    currency, source = policy_of(account).rules.currency, request.POST.get("source")
    stored = [*_as_typed(opening_costs.opening_balances(account))]
    options = {"members": {each.username: each for each in account.members.all()}}
    table = RowForms(initial=stored[: MAX_TYPED - SPARE], form_kwargs=options)
    upload, version = UploadForm(), request.POST.get("version") or opening_costs.version_of(account)
    context: dict[str, Any] = {"account": account, "currency": currency, "version": version}
    given = None
    try:
        if source == "table":
            table = RowForms(request.POST, form_kwargs=options)
            if table.is_valid():
                given = CostsFile([*filter(None, (form.row() for form in table))], [])
        elif source == "file" and (upload := UploadForm(request.POST, request.FILES)).is_valid():
            given = upload.read(currency)
        if given:
            changes = opening_costs.preview_costs(request.user, account, given.rows)
            context |= {"changes": changes, "unread": given.unread, "rows": as_csv(given.rows)}
            return render(request, "orders/costs_preview.html", context)
    except Problem as problem:
        context["problem"] = problem.detail
    context |= {"table": table, "upload": upload, "has_more": len(stored) > MAX_TYPED - SPARE}
    return render(request, "orders/costs.html", context, status=422 if source else 200)


@page
@require_POST
def save(request: PageRequest, account_id: str) -> HttpResponse:
    account = _account(request, account_id)
    try:
        text = io.StringIO(request.POST.get("rows", ""), newline="")
        rows = read_costs(text, policy_of(account).rules.currency, ".").rows
        version = request.POST.get("version", "")
        opening_costs.set_costs(officer=request.user, account=account, rows=rows, version=version)
    except Problem as problem:
        messages.error(request, problem.detail)
    else:
        messages.info(request, "The opening costs are saved.")
    return redirect("account-costs", account.pk)


def _account(request: PageRequest, account_id: str) -> Account:
    return account_among(visible_accounts(require_officer(request.user)), account_id)


def _as_typed(balances: Sequence[OpeningBalance]) -> Iterator[dict[str, Any]]:
    for balance in balances:
        for row in balance.rows:
            yield vars(row) | {"trader": row.trader.username if row.trader else ""}
        if balance.rest > 0:
            yield {"asset": balance.asset, "quantity": balance.rest}
