"""Connecting and managing an exchange account, which touches its keys, members and profile."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from orders.accounts.restore import compare_if_restored
from orders.venues import EXCHANGES, is_exchange, venue_class
from riskguard.models import Assignment
from riskguard.policy.selectors import profile_named, profile_of
from sibyl.access.credentials import Credentials, seal
from sibyl.access.models import EXTERNAL, Account, Mode, User
from sibyl.access.tokens import require_officer
from sibyl.access.users import user_named
from sibyl.core.audit import record, record_change, stored_values
from sibyl.core.errors import Conflict, Forbidden, Invalid
from sibyl.core.locks import write_lock

# A user, or the name of the shell, which may do anything.
Actor = User | str


def check_new_account(account_id: str, venue: str, members: Collection[str]) -> Account:
    """The unsaved account, checked before anyone is asked to type keys."""
    if venue != EXTERNAL and not is_exchange(venue):
        detail = f"Choose a venue among {', '.join(EXCHANGES)}, {EXTERNAL}, or another ccxt id."
        raise Invalid("unknown_venue", detail, field="venue")
    mode = Mode.LIVE if venue == EXTERNAL else venue_class(venue).mode
    account = Account(id=account_id.strip().lower(), venue=venue, mode=mode)
    if Account.objects.filter(pk=account.pk).exists():
        raise Conflict("account_exists", f"The account {account} exists already.", field="id")
    account.full_clean()
    _traders_named(members)
    return account


def add_account(
    *,
    account_id: str,
    venue: str,
    members: Collection[str],
    profile: str,
    credentials: Credentials | None,
    actor: Actor,
) -> Account:
    """A live account that a user connects starts inactive, until an officer switches it on."""
    with write_lock():
        account = check_new_account(account_id, venue, members)
        if isinstance(actor, User):
            account.connected_by, account.is_active = actor, not account.is_live
        if not account.is_gate_only:
            account.sealed_credentials = _sealed(account, credentials)
        account.save(force_insert=True)
        account.members.set(_traders_named(members))
        Assignment.objects.create(account=account, profile=profile_named(profile))
        compare_if_restored(account)
        waiting = f"The account {account} waits for an officer" * (not account.is_active)
        record_change("account_changed", account, actor=actor, before={}, alert=waiting)
    return account


def may_manage(actor: Actor, account: Account) -> bool:
    return not isinstance(actor, User) or actor.is_officer or actor == account.connected_by


def replace_keys(*, account: Account, credentials: Credentials, actor: Actor) -> None:
    with _changing(account, actor):
        account.sealed_credentials = _sealed(account, credentials)
        _needs_an_officer_again(account, actor)
        record("keys_replaced", actor=actor, subject=account)


def remove_keys(*, account: Account, actor: Actor) -> None:
    """Orders that are open stay so at the venue, where Sibyl can no longer see or cancel them."""
    with _changing(account, actor):
        account.sealed_credentials, account.is_active = "", False
        record("keys_removed", actor=actor, subject=account)


def set_members(*, account: Account, members: Collection[str], actor: Actor) -> None:
    with _changing(account, actor):
        traders = _traders_named(members)
        # Each new member adds their own budget, so an officer must approve the account again.
        if set(traders) - set(account.members.all()):
            _needs_an_officer_again(account, actor)
        account.members.set(traders)


def deactivate(*, account: Account, actor: Actor) -> None:
    with _changing(account, actor):
        account.is_active = False


def activate(*, account: Account, officer: User, seen: str) -> None:
    """Switch an account on, if it is still as it was when the officer saw its limits."""
    with _changing(account, require_officer(officer)):
        if seen != fingerprint(account):
            raise Conflict("changed", "The account has changed since you looked. Look again.")
        if not (account.sealed_credentials or account.is_gate_only or account.is_demo):
            raise Conflict("no_credentials", "Give the account its keys first.")
        account.is_active = True


def fingerprint(account: Account) -> str:
    parts = [profile_of(account), account.sealed_credentials, *account.members.all()]
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()


@contextmanager
def _changing(account: Account, actor: Actor) -> Iterator[None]:
    with write_lock():
        account.refresh_from_db()
        if not may_manage(actor, account):
            raise Forbidden("not_yours", "Only an officer, or whoever connected it, can change it.")
        before = stored_values(account)
        yield
        account.save()
        record_change("account_changed", account, actor=actor, before=before)


def _needs_an_officer_again(account: Account, actor: Actor) -> None:
    if account.is_live and isinstance(actor, User) and not actor.is_officer:
        account.is_active = False


def _sealed(account: Account, credentials: Credentials | None) -> str:
    if account.is_demo or account.is_gate_only:
        raise Invalid("invalid_input", f"{account} has no keys.")
    if not (credentials and credentials.key and credentials.secret):
        raise Invalid("invalid_input", "Give both the API key and its secret.")
    venue = venue_class(account.venue)
    if venue.needs_passphrase and not credentials.passphrase:
        raise Invalid("invalid_input", f"{venue.name} also needs the key's passphrase.")
    return seal(credentials)


def _traders_named(names: Collection[str]) -> list[User]:
    users = [user_named(name) for name in names]
    for user in users:
        if not user.is_trader:
            raise Invalid("not_a_trader", f"{user} is not a trader.")
    return users
