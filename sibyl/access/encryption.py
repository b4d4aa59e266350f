"""Encryption, under the credentials key, of the secrets that Sibyl must be able to read back."""

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from sibyl.access.models import Account, SecondFactor, Webhook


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
    stored = [
        *Account.objects.exclude(sealed_credentials="").values_list("sealed_credentials"),
        *SecondFactor.objects.values_list("sealed_key"),
        *Webhook.objects.values_list("sealed_secret"),
    ]
    in_use = (key for key in keys if any(unseal(sealed, [key]) for [sealed] in stored))
    return Fernet(next(in_use, keys[0])).encrypt(secret).decode()
