"""Connecting and managing accounts."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from orders.accounts import manage, retire
from orders.accounts.connection_test import try_reads
from orders.imports.jobs import set_discovery, start_history, stop_history
from orders.models import Import
from orders.pages.account_forms import ConnectForm, HistoryForm, KeysForm, MembersForm
from orders.pages.limits import limit_lines
from orders.reports.portfolio import books_of
from orders.venues import venue_for
from riskguard.policy.selectors import profile_of
from sibyl.access import edit_conflicts as conflicts
from sibyl.access.accounts import account_among, visible_accounts
from sibyl.access.models import Account, User
from sibyl.access.pages import PageRequest, page
from sibyl.access.roles import require_officer
from sibyl.core.errors import Invalid, NotFound, Problem
from sibyl.core.forms import show_problem
from sibyl.core.locks import write_lock


class MembersChanged(Exception):
    """The members changed after the page was opened. `context` shows the form again."""

    def __init__(self, context: dict[str, Any]) -> None:
        self.context = context


@page
@require_GET
def index(request: PageRequest) -> HttpResponse:
    accounts = visible_accounts(request.user).select_related("assignment")
    context = {"accounts": accounts.prefetch_related("members").order_by("is_archived", "pk")}
    return render(request, "orders/accounts.html", context)


@sensitive_post_parameters()
@page
@require_http_methods(["GET", "POST"])
def new(request: PageRequest) -> HttpResponse:
    form = ConnectForm(request.user, request.POST or None)
    if form.is_valid():
        try:
            account = manage.add_account(actor=request.user, **form.terms())
        except Problem as problem:
            show_problem(form, problem)
        else:
            messages.info(request, _connected_in_words(account, request.user))
            return redirect("account", account.pk)
    return render(
        request, "orders/connect.html", {"form": form}, status=422 if form.errors else 200
    )


@page
@require_GET
def detail(request: PageRequest, account_id: str) -> HttpResponse:
    return _render(request, _account(request, account_id))


@page
@require_GET
def imports(request: PageRequest, account_id: str) -> HttpResponse:
    account = _account(request, account_id)
    return render(request, "orders/_imports.html", {"account": account, **_jobs(account)})


@page
@require_POST
def test(request: PageRequest, account_id: str) -> HttpResponse:
    account = _account(request, account_id)
    return _render(request, account, steps=list(try_reads(venue_for(account, request.user))))


@sensitive_post_parameters()
@page
@require_POST
def change(request: PageRequest, account_id: str, action: str) -> HttpResponse:
    account = _account(request, account_id)
    if action not in ACTIONS:
        raise NotFound("not_found", "There is no page here.")
    try:
        messages.info(request, ACTIONS[action](request, account))
    except MembersChanged as conflict:
        return _render(request, account, status=409, **conflict.context)
    except Problem as problem:
        messages.error(request, problem.detail)
    else:
        if action == "delete":
            return redirect("accounts")
    return redirect("account", account.pk)


@page
@require_http_methods(["GET", "POST"])
def activate(request: PageRequest, account_id: str) -> HttpResponse:
    officer, account = require_officer(request.user), _account(request, account_id)
    if request.method == "POST":
        try:
            manage.activate(account=account, officer=officer, seen=request.POST.get("seen", ""))
            messages.info(request, f"{account} is active.")
            return redirect("account", account.pk)
        except Problem as problem:
            messages.error(request, problem.detail)
    members = {member.username: member for member in account.members.order_by("username")}
    shown = members.get(request.GET.get("member", "")) or next(iter(members.values()), None)
    context = {
        "account": account,
        "seen": manage.fingerprint(account),
        "profile": profile_of(account),
        "members": members,
        **(limit_lines(shown, account) if shown else {}),
    }
    return render(request, "orders/activate.html", context)


def _account(request: PageRequest, account_id: str) -> Account:
    return account_among(visible_accounts(request.user), account_id)


def _connected_in_words(account: Account, user: User) -> str:
    if account.is_gate_only:
        return f"{account} is connected, gate-only."
    venue = venue_for(account, user)
    limitation = "" if venue.supports.order_types else ", read-only"
    return f"{account} is connected to {venue.name}{limitation}."


def _jobs(account: Account) -> dict[str, Import]:
    return {job.kind: job for job in account.imports.all()}


def _members_form(request: PageRequest, account: Account) -> MembersForm:
    return MembersForm(request.user, initial={"members": list(account.members.all())})


def _render(request: PageRequest, account: Account, status: int = 200, **more: Any) -> HttpResponse:
    members_form = _members_form(request, account)
    context = {
        "account": account,
        "venue": None if account.is_gate_only else venue_for(account, request.user),
        "may_manage": manage.may_manage(request.user, account),
        "working": manage.working_on(account).count(),
        "held": manage.held_on(account),
        "books": books_of([account], request.user)[0],
        "has_history": retire.has_history(account),
        "needs_approval": account.is_active and manage.needs_approval(request.user, account),
        "members_form": members_form,
        **conflicts.snapshot_context(members_form),
        "bot_url": request.build_absolute_uri(f"/binance/{account.pk}"),
        "keys_form": KeysForm(),
        "history_form": HistoryForm(),
    }
    return render(request, "orders/account.html", context | _jobs(account) | more, status=status)


def _valid(form: Any) -> Any:
    if not form.is_valid():
        raise Invalid(
            "invalid_input", " ".join(e for errors in form.errors.values() for e in errors)
        )
    return form


def _require_name(request: PageRequest, account: Account, purpose: str) -> None:
    if request.POST.get("confirmation", "").strip().lower() != account.pk:
        raise Invalid("wrong_phrase", f"Type {account} to {purpose}.")


def _replace_keys(request: PageRequest, account: Account) -> str:
    credentials = _valid(KeysForm(request.POST)).credentials()
    manage.replace_keys(account=account, credentials=credentials, actor=request.user)
    return "The keys are replaced."


def _remove_keys(request: PageRequest, account: Account) -> str:
    _require_name(request, account, "remove its keys")
    manage.remove_keys(account=account, actor=request.user)
    return "The keys are removed from Sibyl. Delete them at the venue too."


def _set_members(request: PageRequest, account: Account) -> str:
    form = MembersForm(request.user, request.POST)
    with write_lock():
        if manage.may_manage(request.user, account):
            _require_same_members(request, account, form)
        manage.set_members(account=account, members=_valid(form).names(), actor=request.user)
    return "The members are saved."


def _require_same_members(request: PageRequest, account: Account, form: MembersForm) -> None:
    if (opened := conflicts.snapshot_sent_with(request)) is None:
        return
    stored = _members_form(request, account)
    typed = {"members": form.ids()} if form.ids() else {}
    if differences := conflicts.differences(opened, stored, typed):
        merged = MembersForm(request.user, initial=conflicts.merge(opened, stored, typed))
        context = {"members_form": merged, "differences": differences}
        raise MembersChanged(context | conflicts.snapshot_context(stored))


def _deactivate(request: PageRequest, account: Account) -> str:
    manage.deactivate(account=account, actor=request.user)
    return "The account takes no orders and is not tracked. Its open orders stay open."


def _delete(request: PageRequest, account: Account) -> str:
    _require_name(request, account, "delete it")
    retire.delete_account(account=account, actor=request.user)
    advice = " Delete its keys at the venue too." if account.sealed_credentials else ""
    return f"{account} is deleted.{advice}"


def _archive(request: PageRequest, account: Account) -> str:
    retire.archive(account=account, actor=request.user)
    return f"{account} is archived."


def _unarchive(request: PageRequest, account: Account) -> str:
    retire.unarchive(account=account, actor=request.user)
    return f"{account} is no longer archived."


def _switch_discovery(request: PageRequest, account: Account) -> str:
    enabled = request.POST.get("enabled") == "true"
    set_discovery(user=request.user, account=account, enabled=enabled)
    return f"Discovery is {'on' if enabled else 'off'}."


def _switch_binance_endpoint(request: PageRequest, account: Account) -> str:
    enabled = request.POST.get("enabled") == "true"
    manage.set_binance_endpoint(account=account, officer=request.user, enabled=enabled)
    return f"The Binance-compatible endpoint is {'on' if enabled else 'off'}."


def _import_history(request: PageRequest, account: Account) -> str:
    start_history(account=account, **_valid(HistoryForm(request.POST)).cleaned_data)
    return "The import has started."


def _stop_history(request: PageRequest, account: Account) -> str:
    job = stop_history(user=request.user, account=account)
    return "The import had finished already." if job.finished_at else "The import is stopped."


ACTIONS: dict[str, Callable[[PageRequest, Account], str]] = {
    "keys": _replace_keys,
    "remove-keys": _remove_keys,
    "members": _set_members,
    "deactivate": _deactivate,
    "discovery": _switch_discovery,
    "binance-endpoint": _switch_binance_endpoint,
    "history": _import_history,
    "stop-history": _stop_history,
    "archive": _archive,
    "unarchive": _unarchive,
    "delete": _delete,
}
