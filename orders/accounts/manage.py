"""Connecting and managing an exchange account, which touches its keys, members and profile."""

import hashlib
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from copy import copy

from django.db.models import QuerySet

from orders.accounts.restore import compare_if_restored
from orders.execution.market_rules import check_may_order
from orders.imports.jobs import discover_by_default
from orders.lifecycle.selectors import live_among
from orders.models import Order, Position
from orders.models.statuses import UNFINISHED, Status
from orders.venues import EXCHANGES, is_exchange, venue_class, venue_for
from orders.venues.pacing import address_key
from riskguard.models import Assignment
from riskguard.policy.selectors import profile_named, profile_of
from sibyl.access.accounts import trades_on
from sibyl.access.credentials import Credentials, credentials_of, seal
from sibyl.access.models import EXTERNAL, Account, Mode, User
from sibyl.access.roles import require_officer
from sibyl.access.users import user_named
from sibyl.core.audit import record, record_change, stored_values
from sibyl.core.errors import Conflict, Forbidden, Invalid, NotFound
from sibyl.core.locks import needs_write_lock, write_lock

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
            account.sealed_credentials = _sealed(account, credentials, actor)
        account.save(force_insert=True)
        account.members.set(_traders_named(members))
        Assignment.objects.create(account=account, profile=profile_named(profile))
        compare_if_restored(account)
        if not account.is_gate_only:
            discover_by_default(account)
        waiting = f"The account {account} waits for an officer" * (not account.is_active)
        record_change("account_changed", account, actor=actor, before={}, alert=waiting)
    return account


def may_manage(actor: Actor, account: Account) -> bool:
    return not isinstance(actor, User) or actor.is_officer or actor == account.connected_by


def needs_approval(actor: Actor, account: Account) -> bool:
    """Whether new keys or members from this actor make the account wait for an officer."""
    return account.is_live and isinstance(actor, User) and not actor.is_officer


def working_on(account: Account) -> QuerySet[Order]:
    """The orders that are at the venue, may be, or may yet be sent without another review."""
    return live_among(
        Order.objects.filter(account=account), UNFINISHED | {Status.AWAITING_APPROVAL}
    )


def held_on(account: Account) -> list[str]:
    held = Position.objects.filter(account=account, is_held=True)
    return sorted(set(held.values_list("asset", flat=True)))


def replace_keys(*, account: Account, credentials: Credentials, actor: Actor) -> None:
    with changing(account, actor):
        account.sealed_credentials = _sealed(account, credentials, actor)
        _needs_an_officer_again(account, actor)
        record("keys_replaced", actor=actor, subject=account)


def remove_keys(*, account: Account, actor: Actor) -> None:
    """Orders that are open stay so at the venue, where Sibyl can no longer see or cancel them."""
    with changing(account, actor):
        account.sealed_credentials = ""
        switch_off(account)
        record("keys_removed", actor=actor, subject=account)


def set_members(*, account: Account, members: Collection[str], actor: Actor) -> None:
    with changing(account, actor):
        traders = _traders_named(members)
        # Each new member adds their own budget, so an officer must approve the account again.
        if set(traders) - set(account.members.all()):
            _needs_an_officer_again(account, actor)
        account.members.set(traders)


def deactivate(*, account: Account, actor: Actor) -> None:
    with changing(account, actor):
        switch_off(account)


def switch_off(account: Account) -> None:
    account.is_active = account.awaits_officer = False


def activate(*, account: Account, officer: User, seen: str) -> None:
    """Switch an account on, if it is still as it was when the officer saw its limits."""
    with changing(account, require_officer(officer)):
        if account.is_archived:
            raise Conflict("account_inactive", "The account is archived. Unarchive it first.")
        if seen != fingerprint(account):
            raise Conflict("changed", "The account has changed since you looked. Look again.")
        if not (account.sealed_credentials or account.is_gate_only or account.is_demo):
            raise Conflict("no_credentials", "Give the account its keys first.")
        account.is_active, account.awaits_officer = True, False


def set_binance_endpoint(*, account: Account, officer: User, enabled: bool) -> None:
    with changing(account, require_officer(officer)):
        if enabled:
            check_may_order(venue_for(account, officer))
        account.binance_endpoint = enabled


def fingerprint(account: Account) -> str:
    parts = [profile_of(account), account.sealed_credentials, *account.members.all()]
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()


@contextmanager
def changing(account: Account, actor: Actor) -> Iterator[None]:
    with write_lock():
        reread_to_manage(account, actor)
        was, before = copy(account), stored_values(account)
        yield
        account.save()
        alert = _alert_for(was, account, actor)
        record_change("account_changed", account, actor=actor, before=before, alert=alert)


@needs_write_lock
def reread_to_manage(account: Account, actor: Actor) -> None:
    try:
        account.refresh_from_db()
    except Account.DoesNotExist:
        raise NotFound("not_found", f"The account {account} has been deleted.") from None
    if not may_manage(actor, account):
        raise Forbidden("not_yours", "Only an officer, or whoever connected it, can change it.")


def _alert_for(was: Account, account: Account, actor: Actor) -> str | None:
    if account.awaits_officer and not was.awaits_officer:
        return f"{actor} changed {account}, which takes no orders until an officer switches it on"
    if was.is_tracked and not account.is_tracked and (count := working_on(account).count()):
        return f"{actor} stopped the tracking of {account}, which has working orders: {count}"
    if account.is_archived and not was.is_archived and held_on(account):
        return f"{actor} archived the account {account}, which still holds assets"
    return None


def _needs_an_officer_again(account: Account, actor: Actor) -> None:
    if account.is_active and needs_approval(actor, account):
        account.is_active, account.awaits_officer = False, True


def _sealed(account: Account, credentials: Credentials | None, actor: Actor) -> str:
    if account.is_demo or account.is_gate_only:
        raise Invalid("invalid_input", f"{account} has no keys.")
    credentials = credentials and credentials.without_invisible_characters()
    if not (credentials and credentials.key and credentials.secret):
        raise Invalid("invalid_input", "Give both the API key and its secret.")
    venue = venue_class(account.venue)
    if venue.needs_passphrase and not credentials.passphrase:
        raise Invalid("invalid_input", f"{venue.name} also needs the key's passphrase.")
    _require_ascii("API key", credentials.key)
    _require_ascii("passphrase", credentials.passphrase)
    # A PEM secret has several lines.
    _require_ascii("secret", credentials.secret.replace("\r", "").replace("\n", ""))
    _require_unused(account, credentials.key, actor)
    return seal(credentials)


@needs_write_lock
def _require_unused(account: Account, key: str, actor: Actor) -> None:
    """Two accounts with one key would count the same balances and fills twice."""
    if (other := _holder_of(key, account)) is None:
        return
    may_see = may_manage(actor, other) or (isinstance(actor, User) and trades_on(actor, other))
    holder = f"The {'archived ' * other.is_archived}account {other}"
    detail = f"{holder if may_see else 'Another account'} already uses this API key."
    raise Conflict("keys_in_use", f"{detail} A key can be connected only once.")


def _holder_of(key: str, account: Account) -> Account | None:
    """Another account with this key at the same exchange, on any of its regional sites."""
    for other in Account.objects.exclude(pk=account.pk).exclude(sealed_credentials=""):
        # Keys that cannot be decrypted cannot be used either.
        with suppress(Conflict):
            is_same_exchange = address_key(other.venue) == address_key(account.venue)
            if is_same_exchange and credentials_of(other).key == key:
                return other
    return None


def _require_ascii(label: str, text: str) -> None:
    """Such a character cannot go into a request, which would look like a venue that is down."""
    if odd := next((c for c in text if not (c.isascii() and c.isprintable())), None):
        name = unicodedata.name(odd, "a control character").lower()
        detail = (
            f"The {label} has a character that no key has ({name}). Copy it again from the venue."
        )
        raise Invalid("invalid_input", detail)


def _traders_named(names: Collection[str]) -> list[User]:
    users = [user_named(name) for name in names]
    for user in users:
        if not user.is_trader:
            raise Invalid("not_a_trader", f"{user} is not a trader.")
    return users
