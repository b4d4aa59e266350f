"""Client ids: 32 hex digits, in the shape of a version 4 UUID, which every venue takes.

They are `51b1`, four digits for the install, four for the trader, and a hash of the key.
"""

import hashlib
import re
import uuid

from sibyl.access.models import User
from sibyl.core.models import Install

PREFIX = "51b1"
TRADER_TAGS = 0x10000


def client_id_for(trader: User, idempotency_key: str) -> str:
    install = Install.objects.get().pk
    digest = hashlib.sha256(f"{install}:{trader.pk}:{idempotency_key}".encode()).hexdigest()
    digits = f"{PREFIX}{install.hex[:4]}{trader.pk % TRADER_TAGS:04x}{digest}"
    return uuid.UUID(digits[:32], version=4).hex


def sender_of(client_id: str | None) -> User | None:
    """The trader for whom this install made the id, if it did."""
    match = re.fullmatch(f"{PREFIX}([0-9a-f]{{4}})([0-9a-f]{{4}})[0-9a-f]{{20}}", client_id or "")
    if match is None or match[1] != Install.objects.get().pk.hex[:4]:
        return None
    return User.objects.filter(pk=int(match[2], 16)).first()
