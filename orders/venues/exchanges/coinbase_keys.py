"""A Coinbase key's secret, from the forms in which people paste it."""

import base64
import re
import textwrap
from contextlib import suppress

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

_PEM = re.compile(r"(-----BEGIN [A-Z ]+-----)([^-]+)(-----END [A-Z ]+-----)")


def usable_secret(secret: str) -> str:
    """The secret as ccxt can sign with it: an Ed25519 key in base64, and any other as PEM."""
    secret = _with_line_breaks(secret)
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := load_pem_private_key(secret.encode(), None), Ed25519PrivateKey):
            pair = key.private_bytes_raw() + key.public_key().public_bytes_raw()
            return base64.b64encode(pair).decode()
    return secret


def _with_line_breaks(secret: str) -> str:
    """Restore a PEM key's line breaks.

    The downloaded file writes them as \\n, and a one-line field drops them.
    """
    if (pem := _PEM.search(secret)) is None:
        return secret
    lines = textwrap.wrap(re.sub(r"\\[rn]|\s", "", pem[2]), 64)
    return "\n".join([pem[1], *lines, pem[3], ""])
