"""Client ids: 32 hex digits, in the shape of a version 4 UUID, which every venue takes.

They are `51b1`, four digits for the install, four for the trader, and a hash of the key.
The trader counts by name, as a user who is added again after a restore gets another number.
"""

import hashlib
import re
import uuid

from sibyl.access.models import User
from sibyl.core.cache import cached_until_changed
from sibyl.core.models import Install

PREFIX = "51b1"


def client_id_for(trader: User, idempotency_key: str) -> str:
    install = _install_id()
    digest = _hash(f"{install}:{trader.username}:{idempotency_key}")
    digits = f"{PREFIX}{install.hex[:4]}{_tag(trader)}{digest}"
    return uuid.UUID(digits[:32], version=4).hex


def is_ours(client_id: str) -> bool:
    match = re.fullmatch(f"{PREFIX}([0-9a-f]{{4}})[0-9a-f]{{24}}", client_id)
    return match is not None and match[1] == _install_id().hex[:4]


def sender_of(our_client_id: str) -> User | None:
    """The trader for whom the id was made, if exactly one user fits."""
    fitting = [user for user in User.objects.all() if _tag(user) == our_client_id[8:12]]
    return fitting[0] if len(fitting) == 1 else None


@cached_until_changed
def _install_id() -> uuid.UUID:
    return Install.objects.get().pk


def _tag(user: User) -> str:
    return _hash(user.username)[:4]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
