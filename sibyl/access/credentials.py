"""Venue keys at rest."""

import json
from dataclasses import asdict, dataclass

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from sibyl.access.models import Account
from sibyl.core.errors import Conflict


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str
    secret: str
    passphrase: str = ""


def seal(credentials: Credentials) -> str:
    text = json.dumps(asdict(credentials))
    return Fernet(settings.SIBYL_CREDENTIALS_KEY).encrypt(text.encode()).decode()


def credentials_of(account: Account) -> Credentials:
    advice = "Enter them on its page under Accounts."
    if not account.sealed_credentials:
        raise Conflict("no_credentials", f"The account {account} has no keys. {advice}")
    try:
        text = Fernet(settings.SIBYL_CREDENTIALS_KEY).decrypt(account.sealed_credentials)
    except InvalidToken:
        detail = f"The keys of {account} were stored under another credentials.key. {advice}"
        raise Conflict("no_credentials", detail) from None
    return Credentials(**json.loads(text))
