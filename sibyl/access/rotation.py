"""Rotate the credentials key. An interruption at any point leaves every secret readable."""

from dataclasses import asdict, dataclass

from cryptography.fernet import Fernet
from django.conf import settings
from filelock import FileLock

from sibyl.access.encryption import current_keys, unseal
from sibyl.access.models import Account, SecondFactor, Webhook
from sibyl.access.users import SHELL
from sibyl.core.audit import record
from sibyl.core.disk import replace_secret
from sibyl.core.errors import Conflict
from sibyl.core.locks import write_lock


@dataclass(frozen=True)
class Resealed:
    accounts: int
    second_factors: int


def rotation_lock() -> FileLock:
    """Return the lock that stops a rotation from overlapping another rotation or a backup."""
    return FileLock(settings.SIBYL_HOME / "rotation.lock", mode=0o600)


def rotate_key_file() -> Resealed:
    """Rotate the key. The new one is saved before its first use; the old is removed last."""
    with rotation_lock():
        old, new = current_keys(), Fernet.generate_key().decode()
        # Fail before changing anything if some secret cannot be decrypted.
        _account_keys(old)
        _app_keys(old)
        replace_secret(settings.SIBYL_CREDENTIALS_FILE, "\n".join([new, *old]))
        resealed = reseal()
        replace_secret(settings.SIBYL_CREDENTIALS_FILE, new)
    return resealed


def reseal() -> Resealed:
    """Encrypt every stored secret under the newest key, in one commit."""
    keys = current_keys()
    newest = Fernet(keys[0])
    with write_lock(durable=True):
        account_keys, app_keys = _account_keys(keys), _app_keys(keys)
        for account_id, secret in account_keys.items():
            sealed = newest.encrypt(secret).decode()
            Account.objects.filter(pk=account_id).update(sealed_credentials=sealed)
        for name, secret in app_keys.items():
            sealed = newest.encrypt(secret).decode()
            SecondFactor.objects.filter(user__username=name).update(sealed_key=sealed)
        # A webhook's secret cannot be replaced, so one that no key opens must not stop a rotation.
        for webhook in Webhook.objects.all():
            if signing_key := unseal(webhook.sealed_secret, keys):
                webhook.sealed_secret = newest.encrypt(signing_key).decode()
                webhook.save(update_fields=["sealed_secret"])
        resealed = Resealed(len(account_keys), len(app_keys))
        record("key_rotated", actor=SHELL, subject="The credentials key", after=asdict(resealed))
    return resealed


def _account_keys(keys: list[str]) -> dict[str, bytes]:
    stored = Account.objects.exclude(sealed_credentials="").values_list("pk", "sealed_credentials")
    return _opened(dict(stored), keys, "keys", "replace or remove those accounts' keys")


def _app_keys(keys: list[str]) -> dict[str, bytes]:
    stored = SecondFactor.objects.values_list("user__username", "sealed_key")
    return _opened(dict(stored), keys, "second factor", "reset those users' second factors")


def _opened(stored: dict[str, str], keys: list[str], what: str, remedy: str) -> dict[str, bytes]:
    opened = {name: secret for name, sealed in stored.items() if (secret := unseal(sealed, keys))}
    if unreadable := ", ".join(name for name in stored if name not in opened):
        detail = (
            f"No key here opens the {what} of {unreadable}, so nothing was rotated. "
            f"Supply the old key too, or {remedy}."
        )
        raise Conflict("no_credentials", detail)
    return opened
