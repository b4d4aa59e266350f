"""The data folder and the secrets generated in it."""

import base64
import secrets
from pathlib import Path

from filelock import FileLock

from sibyl.core.disk import flush


def open_home(path: Path) -> Path:
    home = path.expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def private_file(path: Path) -> Path:
    """Create the file for its owner only: the folder may be one that others can read."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def stored_secret(path: Path, size_bytes: int = 32) -> str:
    """Read a secret, generating it on first use. At 32 bytes, the format also suits Fernet."""
    with FileLock(path.with_name("secrets.lock")):
        if not private_file(path).read_text():
            path.write_bytes(base64.urlsafe_b64encode(secrets.token_bytes(size_bytes)))
            flush(path)
            flush(path.parent)
        return path.read_text().strip()
