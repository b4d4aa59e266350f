"""A statement for a period, on a page and as CSV, and the exports of that period's entries."""

import io
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from tempfile import TemporaryFile
from typing import Any

from django import forms
from django.http import FileResponse, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_GET

from orders.dashboard.desk import Tab, accounts_in, positions_in
from orders.ledger import marks
from orders.ledger.entries import visible_ledgers
from orders.ledger.opening import open_demo_wallet
from orders.pages.filters import DayField
from orders.pages.tabs import chosen_tab
from orders.reports.exports import FORMATS, export
from orders.reports.statements import FIGURES, Statement, statement_for
from riskguard.engine.usage import date_of
from riskguard.policy.selectors import rules_of
from sibyl.access.models import DEMO, Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.core.amounts import plain
from sibyl.core.errors import Invalid, NotFound
from sibyl.core.spreadsheets import csv_download


class PeriodForm(forms.Form):
    """Without dates, it is this month so far."""

    first = DayField(label="From")
    last = DayField(label="To")
    connection_id = forms.ChoiceField(required=False, label="Account")
    trader = forms.ChoiceField(required=False)

    def __init__(self, request: PageRequest, tab: Tab) -> None:
        self.user, self.tab = request.user, tab
        today = date_of(timezone.now(), rules_of(tab.profile))
        given: dict[str, Any] = {name: value for name, value in request.GET.items() if value}
        super().__init__({"first": today.replace(day=1), "last": today} | given)
        self.accounts = {each.pk: each for each in accounts_in(tab, self.user)}
        owners = User.objects.filter(pk__in=positions_in(tab, self.user, None).values("trader"))
        self.traders = {each.username: each for each in owners}
        for name, choices in (("connection_id", self.accounts), ("trader", self.traders)):
            self.fields[name].choices = [("", "All"), *((key, key) for key in sorted(choices))]  # type: ignore[attr-defined]

    @property
    def days(self) -> tuple[date, date]:
        return self.cleaned_data["first"], self.cleaned_data["last"]

    @property
    def account(self) -> Account | None:
        return self.accounts.get(self.cleaned_data["connection_id"])

    def statement(self) -> Statement:
        marks.refresh(positions_in(self.tab, self.user, None).filter(account=DEMO))
        trader = self.traders.get(self.cleaned_data["trader"])
        return statement_for(self.user, self.tab, *self.days, self.account, trader)


@page
@require_GET
def statement(request: PageRequest) -> HttpResponse:
    form, context = _form(request)
    try:
        context["statement"] = form.statement() if form.is_valid() else None
    except Invalid as problem:
        form.add_error(None, problem.detail)
    context |= {"filters": form, "currency": form.tab.profile.currency, "now": timezone.now()}
    return render(request, "orders/statement.html", context, status=422 if form.errors else 200)


@page
@require_GET
def download(request: PageRequest) -> HttpResponseBase:
    found = _valid_form(request).statement()
    name = f"sibyl-statement-{found.first}-{found.last}.csv"
    return csv_download(name, ["asset", *FIGURES], _rows(found))


@page
@require_GET
def entries(request: PageRequest, layout: str) -> HttpResponseBase:
    if layout not in FORMATS:
        raise NotFound("not_found", "There is no page here.")
    form = _valid_form(request)
    accounts = [form.account] if form.account else form.accounts.values()
    # Written first, so that a slow download does not hold the database's snapshot open.
    text = io.TextIOWrapper(TemporaryFile(), encoding="utf-8", newline="")  # noqa: SIM115
    export(layout, visible_ledgers(request.user).filter(account__in=accounts), *form.days, text)
    text.seek(0)
    name = "sibyl-{}-{}-{}.{}".format(layout, *form.days, FORMATS[layout].extension)
    return FileResponse(text.detach(), as_attachment=True, filename=name)


def _form(request: PageRequest) -> tuple[PeriodForm, dict[str, Any]]:
    tab, context = chosen_tab(request)
    if tab is None:
        raise NotFound("not_found", "No account of yours has a profile.")
    open_demo_wallet(request.user)
    return PeriodForm(request, tab), context


def _valid_form(request: PageRequest) -> PeriodForm:
    if not (form := _form(request)[0]).is_valid():
        raise Invalid("invalid_input", "These filters cannot be read. Set them on the statement.")
    return form


def _rows(found: Statement) -> Iterator[list[str]]:
    for line in found.items:
        yield [line.asset, *(_cell(getattr(line, name)) for name in FIGURES)]
    yield []
    yield ["trader", "profit", "realised", "currency"]
    for each in found.profit:
        figures = (_cell(each.profit, "not known"), _cell(each.realised, "not known"))
        yield [each.trader or "(house)", *figures, found.tab.profile.currency]
    if notes := found.notes:
        yield from ([], *([note] for note in notes))


def _cell(amount: Decimal | None, missing: str = "") -> str:
    return missing if amount is None else plain(amount)
