"""Encryption, under the credentials key, of the secrets that Sibyl must be able to read back."""

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from sibyl.access.models import Account, SecondFactor, Webhook
from sibyl.core.locks import write_lock


def current_keys() -> list[str]:
    """Return the encryption keys, newest first.

    The file is read on every call, so that a running server sees a key rotation.
    """
    keys = settings.SIBYL_CREDENTIALS_KEYS or settings.SIBYL_CREDENTIALS_FILE.read_text().split()
    # openssl writes standard base64, and Fernet takes only the URL-safe alphabet.
    return [key.replace("+", "-").replace("/", "_") for key in keys]


def unseal(sealed: str, keys: list[str]) -> bytes | None:
    try:
        return MultiFernet([Fernet(key) for key in keys]).decrypt(sealed)
    except InvalidToken:
        return None


def encrypt(secret: bytes) -> str:
    """Encrypt a secret. To store it, hold the write lock throughout, or a rotation may miss it."""
    keys = current_keys()
    # Prefer a key that is already in use: until a rotation, other processes may lack a new one.
    stored = _stored_secrets().values()
    in_use = (key for key in keys if any(unseal(sealed, [key]) for sealed in stored))
    return Fernet(next(in_use, keys[0])).encrypt(secret).decode()


def warning_of_unreadable_secrets() -> str:
    """Empty if the keys open every stored secret."""
    # Under the lock, as a rotation changes the keys and the secrets one after the other.
    with write_lock():
        keys, stored = current_keys(), _stored_secrets()
    source = "SIBYL_CREDENTIALS_KEY" if settings.SIBYL_CREDENTIALS_KEYS else "credentials.key"
    try:
        names = [name for name, sealed in stored.items() if unseal(sealed, keys) is None]
    except ValueError:
        return f"{source} holds no valid key. Restore it from a backup."
    advice = "Supply the key that encrypted them."
    return f"{source} does not open {', '.join(names)}. {advice}" if names else ""


def _stored_secrets() -> dict[str, str]:
    accounts = Account.objects.exclude(sealed_credentials="")
    stored = {
        "the keys of": accounts.values_list("pk", "sealed_credentials"),
        "the second factor of": SecondFactor.objects.values_list("user__username", "sealed_key"),
        "the secret of webhook": Webhook.objects.values_list("pk", "sealed_secret"),
    }
    return {f"{what} {name}": sealed for what, rows in stored.items() for name, sealed in rows}
