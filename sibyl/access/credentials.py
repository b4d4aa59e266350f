"""Encryption of stored venue API keys."""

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
    """Return the encryption keys, newest first.

    The file is read on every call, so that a running server sees a key rotation.
    """
    return settings.SIBYL_CREDENTIALS_KEYS or settings.SIBYL_CREDENTIALS_FILE.read_text().split()


def unseal(sealed: str, keys: list[str]) -> bytes | None:
    try:
        return MultiFernet([Fernet(key) for key in keys]).decrypt(sealed)
    except InvalidToken:
        return None


@needs_write_lock
def seal(credentials: Credentials) -> str:
    """Encrypt credentials. Store them before releasing the lock, or a rotation could miss them."""
    keys = current_keys()
    # Prefer a key that is already in use: until a rotation, other processes may lack a new one.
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
