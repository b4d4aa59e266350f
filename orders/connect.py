"""Connecting an exchange account, which touches the keys, the members and the gate."""

from collections.abc import Collection

from orders.venues import EXCHANGES, is_exchange, venue_class
from riskguard.models import Assignment
from riskguard.selectors import profile_named
from sibyl.access.credentials import Credentials, seal
from sibyl.access.models import EXTERNAL, Account, Mode
from sibyl.access.users import user_named
from sibyl.core.audit import record, record_change
from sibyl.core.errors import Conflict, Invalid
from sibyl.core.locks import write_lock


def check_new_account(account_id: str, venue: str, members: Collection[str]) -> Account:
    """The unsaved account, checked before anyone is asked to type keys."""
    if venue != EXTERNAL and not is_exchange(venue):
        detail = f"Choose a venue among {', '.join(EXCHANGES)}, {EXTERNAL}, or another ccxt id."
        raise Invalid("unknown_venue", detail, field="venue")
    mode = Mode.LIVE if venue == EXTERNAL else venue_class(venue).mode
    account = Account(id=account_id.strip().lower(), venue=venue, mode=mode)
    if Account.objects.filter(pk=account.pk).exists():
        detail = f"The account {account} exists already. --replace-keys gives it new keys."
        raise Conflict("account_exists", detail)
    account.full_clean()
    for name in members:
        if not user_named(name).is_trader:
            raise Invalid("not_a_trader", f"{name} is not a trader.")
    return account


def add_account(
    *,
    account_id: str,
    venue: str,
    members: Collection[str],
    profile: str,
    credentials: Credentials | None,
    actor: str,
) -> Account:
    with write_lock():
        account = check_new_account(account_id, venue, members)
        account.sealed_credentials = seal(credentials) if credentials else ""
        account.save(force_insert=True)
        account.members.set(user_named(name) for name in members)
        Assignment.objects.create(account=account, profile=profile_named(profile))
        record_change("account_changed", account, actor=actor, before={})
    return account


def replace_keys(*, account: Account, credentials: Credentials, actor: str) -> None:
    with write_lock():
        account.sealed_credentials = seal(credentials)
        account.save(update_fields=["sealed_credentials"])
        record("keys_replaced", actor=actor, subject=account)
