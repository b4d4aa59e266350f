"""Writing files so that a crash leaves the old content or the new."""

import os
from pathlib import Path


def flush(path: Path) -> None:
    """Fsync a file's content or a folder's entries."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_secret(path: Path, text: str) -> None:
    path = path.resolve()
    draft, old = path.with_name(f"{path.name}.new"), path.stat()
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600, exist_ok=False)
    if os.geteuid() == 0:
        # Otherwise root would leave a file that the server cannot read.
        os.chown(draft, old.st_uid, old.st_gid)
    draft.write_text(text)
    flush(draft)
    draft.replace(path)
    flush(path.parent)
