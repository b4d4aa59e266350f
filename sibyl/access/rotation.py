"""Rotate the key that encrypts venue keys. An interruption at any point leaves them readable."""

from cryptography.fernet import Fernet
from django.conf import settings
from filelock import FileLock

from sibyl.access.credentials import current_keys, unseal
from sibyl.access.models import Account
from sibyl.access.users import SHELL
from sibyl.core.audit import record
from sibyl.core.disk import replace_secret
from sibyl.core.errors import Conflict
from sibyl.core.locks import write_lock


def rotation_lock() -> FileLock:
    """Return the lock that stops a rotation from overlapping another rotation or a backup."""
    return FileLock(settings.SIBYL_HOME / "rotation.lock", mode=0o600)


def rotate_key_file() -> int:
    """Rotate the key. The new one is saved before its first use; the old is removed last."""
    with rotation_lock():
        old, new = current_keys(), Fernet.generate_key().decode()
        # Fail before changing anything if some account's keys cannot be decrypted.
        _opened(old)
        replace_secret(settings.SIBYL_CREDENTIALS_FILE, "\n".join([new, *old]))
        accounts = reseal()
        replace_secret(settings.SIBYL_CREDENTIALS_FILE, new)
    return accounts


def reseal() -> int:
    """Encrypt every account's keys under the newest key, in one commit. Returns how many."""
    keys = current_keys()
    with write_lock(durable=True):
        opened = _opened(keys)
        for account_id, text in opened.items():
            sealed = Fernet(keys[0]).encrypt(text).decode()
            Account.objects.filter(pk=account_id).update(sealed_credentials=sealed)
        after = {"accounts": len(opened)}
        record("key_rotated", actor=SHELL, subject="The credentials key", after=after)
    return len(opened)


def _opened(keys: list[str]) -> dict[str, bytes]:
    stored = dict(
        Account.objects.exclude(sealed_credentials="").values_list("pk", "sealed_credentials")
    )
    opened = {pk: text for pk, sealed in stored.items() if (text := unseal(sealed, keys))}
    if unreadable := ", ".join(pk for pk in stored if pk not in opened):
        detail = (
            f"No key here opens the keys of {unreadable}, so nothing was rotated. "
            "Supply the old key too, or replace or remove those accounts' keys."
        )
        raise Conflict("no_credentials", detail)
    return opened
