"""Venue keys at rest."""

import json
from dataclasses import asdict, dataclass

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from sibyl.access.models import Account
from sibyl.core.errors import Conflict
from sibyl.core.locks import needs_write_lock


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str
    secret: str
    passphrase: str = ""


def current_keys() -> list[str]:
    """Newest first. The file is read at each use, so that a running server sees a rotation."""
    return settings.SIBYL_CREDENTIALS_KEYS or settings.SIBYL_CREDENTIALS_FILE.read_text().split()


def unseal(sealed: str, keys: list[str]) -> bytes | None:
    try:
        return MultiFernet([Fernet(key) for key in keys]).decrypt(sealed)
    except InvalidToken:
        return None


@needs_write_lock
def seal(credentials: Credentials) -> str:
    """Store the result before you release the lock, or a key rotation could miss it."""
    keys = current_keys()
    # Until a rotation brings a new key into use, another process may not have it.
    stored = Account.objects.exclude(sealed_credentials="")
    in_use = (k for k in keys if any(unseal(each.sealed_credentials, [k]) for each in stored))
    text = json.dumps(asdict(credentials))
    return Fernet(next(in_use, keys[0])).encrypt(text.encode()).decode()


def credentials_of(account: Account) -> Credentials:
    advice = "Enter them on its page under Accounts."
    if not account.sealed_credentials:
        raise Conflict("no_credentials", f"The account {account} has no keys. {advice}")
    text = unseal(account.sealed_credentials, current_keys())
    # A rotation may have finished since the account was read.
    if text is None and (fresh := Account.objects.filter(pk=account.pk).first()):
        text = unseal(fresh.sealed_credentials, current_keys())
    if text is None:
        detail = f"The keys of {account} were stored under another credentials.key. {advice}"
        raise Conflict("no_credentials", detail)
    return Credentials(**json.loads(text))
