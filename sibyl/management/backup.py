"""Back up a running SQLite install. For commands only: it repoints the database connection."""

import logging
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from orders.accounts.restore import mark_restored
from sibyl.access.rotation import rotation_lock
from sibyl.core.disk import flush
from sibyl.home import private_file

KEY_FILES = ("credentials.key", "secret.key")


def write_backup(target: Path) -> Path:
    """Build the backup in a temporary folder beside the target, and rename it once complete."""
    _require_free(target)
    target = target.resolve()
    if target.is_relative_to(settings.SIBYL_PLUGINS.resolve()):
        raise OSError("a backup cannot go among the plugins that it copies.")
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f".{target.name}.unfinished-", dir=target.parent))
    try:
        _fill(draft)
        for path in [*draft.rglob("*"), draft]:
            flush(path)
        _require_free(target)
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    flush(target.parent)
    return target


def _require_free(target: Path) -> None:
    if os.path.lexists(target):
        raise FileExistsError(f"{target} exists already.")


def _fill(draft: Path) -> None:
    live = Path(connection.settings_dict["NAME"])
    # Use a temporary name, so that a killed backup leaves no unfrozen database that can be served.
    copy = private_file(draft / "unfrozen")
    with rotation_lock():
        taken_at = timezone.now()
        connection.ensure_connection()
        with closing(sqlite3.connect(copy)) as destination:
            # Copy in one step, which reads a consistent snapshot and blocks no writer.
            connection.connection.backup(destination)
        for name in KEY_FILES:
            if (settings.SIBYL_HOME / name).exists():
                _copy_privately(settings.SIBYL_HOME / name, draft / name)
    if settings.SIBYL_PLUGINS.exists():
        _copy_privately(settings.SIBYL_PLUGINS, draft / settings.SIBYL_PLUGINS.name)
    _freeze(copy, taken_at)
    copy.rename(draft / live.name)


def _copy_privately(source: Path, copy: Path) -> None:
    """Copy with owner-only permissions, following symlinks so that the backup is self-contained."""
    if source.is_dir():
        copy.mkdir(mode=0o700)
        for child in source.iterdir():
            _copy_privately(child, copy / child.name)
    else:
        shutil.copyfile(source, copy)
        copy.chmod(0o700 if source.stat().st_mode & 0o100 else 0o600)


def _freeze(copy: Path, taken_at: datetime) -> None:
    connection.close()
    connection.settings_dict["NAME"] = copy
    # Silence logging, which would suggest that the live install's orders had changed.
    logging.disable()
    try:
        mark_restored(taken_at)
        with connection.cursor() as cursor:
            # Checkpoint the freeze from the WAL into the file. Closing does too, but hides
            # failures.
            cursor.execute("PRAGMA journal_mode=DELETE")
    finally:
        connection.close()
        logging.disable(logging.NOTSET)
