"""Deleting an account that was never used, and archiving any other."""

from django.db.models import PROTECT, ForeignObjectRel, Q

from orders.accounts.manage import Actor, changing, reread_to_manage, switch_off, working_on
from orders.imports.jobs import stop
from orders.ledger import marks
from orders.models import (
    DailyPrice,
    Entry,
    Import,
    Mark,
    PollingState,
    Position,
    RestoreHold,
    Signal,
)
from orders.plans.selectors import running_plans
from riskguard.models import Assignment
from sibyl.access.models import Account
from sibyl.core.audit import record, stored_values
from sibyl.core.errors import Conflict
from sibyl.core.locks import exclude_quick_writes, write_lock

# These rows only serve the account, and go with it. Any other row that names it is history.
OWN_ROWS = (Assignment, DailyPrice, Import, Mark, Position, RestoreHold, Signal)


def has_history(account: Account) -> bool:
    """Whether any order, fill, decision, limit, freeze or kill names the account.

    Its opening balances are no history, but any other ledger entry is.
    """
    entries = Entry.objects.filter(ledger__account=account, fill=None)
    return entries.exclude(kind=Entry.Kind.OPENING).exists() or any(
        link.related_model._default_manager.filter(**{link.field.name: account}).exists()
        for link in Account._meta.get_fields(include_hidden=True)
        if isinstance(link, ForeignObjectRel)
        and link.on_delete is PROTECT
        and link.related_model not in OWN_ROWS
    )


def delete_account(*, account: Account, actor: Actor) -> None:
    with write_lock():
        # Refuse first, as every order waits while this waits for a write of prices.
        _require_deletable(account, actor)
        # On PostgreSQL the worker stores prices and balances without the write lock. With its row
        # locked, nothing that names the account can be committed until it is gone. A write of
        # prices must end first: it may hold rows that are deleted here, and would deadlock.
        exclude_quick_writes(marks.lock_of(account))
        list(Account.objects.filter(pk=account.pk).select_for_update())
        record("account_deleted", actor=actor, subject=account, before=stored_values(account))
        for model in OWN_ROWS:
            model._default_manager.filter(account=account).delete()
        Account.objects.filter(pk=account.pk).delete()


def archive(*, account: Account, actor: Actor) -> None:
    """Switch the account off and put it out of sight. Its records, positions and keys stay."""
    with changing(account, actor):
        _require_not_demo(account)
        if working := working_on(account).count():
            detail = f"{account} has working orders: {working}. Cancel or resolve them first."
            raise Conflict("has_working_orders", detail)
        if plans := running_plans().filter(account=account).count():
            detail = f"{account} has plans that are working or paused: {plans}. Cancel them first."
            raise Conflict("has_working_orders", detail)
        _require_compared(account)
        if account.is_tracked and _has_reads_left(account):
            detail = (
                f"Sibyl is still reading orders that have ended on {account}, and their fills. "
                "Try again later, or deactivate the account first to do without them."
            )
            raise Conflict("still_tracking", detail)
        switch_off(account)
        account.is_archived = True
        for job in account.imports.all():
            stop(job, actor=actor)


def unarchive(*, account: Account, actor: Actor) -> None:
    """Bring the account back, inactive."""
    with changing(account, actor):
        account.is_archived = False


def _require_deletable(account: Account, actor: Actor) -> None:
    reread_to_manage(account, actor)
    _require_not_demo(account)
    if has_history(account):
        raise Conflict("has_history", f"{account} has a history, so it can only be archived.")
    _require_compared(account)


def _require_not_demo(account: Account) -> None:
    if account.is_demo:
        raise Conflict("not_supported", "Demo cannot be deleted or archived, only deactivated.")


def _require_compared(account: Account) -> None:
    if RestoreHold.objects.filter(account=account).exists():
        detail = (
            f"{account} may have orders that the restored backup lacks. "
            "A risk officer must compare it with its venue first."
        )
        raise Conflict("not_compared", detail)


def _has_reads_left(account: Account) -> bool:
    is_due = Q(next_check_at__isnull=False) | Q(fills_due_at__isnull=False)
    return PollingState.objects.filter(is_due, account=account, is_enabled=True).exists()
