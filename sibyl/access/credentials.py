"""An account's API keys, which are stored encrypted."""

import json
from dataclasses import asdict, astuple, dataclass
from unicodedata import category

from sibyl.access.encryption import current_keys, encrypt, unseal
from sibyl.access.models import Account
from sibyl.core.errors import Conflict
from sibyl.core.locks import needs_write_lock


@dataclass(frozen=True, repr=False)
class Credentials:
    key: str
    secret: str
    passphrase: str = ""

    def without_invisible_characters(self) -> "Credentials":
        """Drop what a paste from a web page or a chat can add, such as a zero-width space."""
        visible = ("".join(c for c in part if category(c) != "Cf") for part in astuple(self))
        return Credentials(*(part.strip() for part in visible))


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
    return Credentials(**json.loads(text)).without_invisible_characters()
