"""An account's API keys, which are stored encrypted."""

import json
from dataclasses import asdict, dataclass

from sibyl.access.encryption import current_keys, encrypt, unseal
from sibyl.access.models import Account
from sibyl.core.errors import Conflict
from sibyl.core.locks import needs_write_lock


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str
    secret: str
    passphrase: str = ""


@needs_write_lock
def seal(credentials: Credentials) -> str:
    return encrypt(json.dumps(asdict(credentials)).encode())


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
