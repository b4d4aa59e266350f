import signal
import sqlite3
import sys
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import Error, connection

from sibyl.management.backup import write_backup
from sibyl.management.base import needs_migrating


# Not a SibylCommand, which would migrate the install that it is only meant to read.
class Command(BaseCommand):
    help = "Copy a running SQLite install into a new folder, frozen, that works as SIBYL_HOME."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, help="a folder that does not exist yet")

    def handle(self, *args: Any, path: Path, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError(
                "This copies SQLite only. Back PostgreSQL up with pg_dump, and copy the keys and "
                f"plugins in {settings.SIBYL_HOME}. "
                "After restoring, run `sibyl restored` before anything else."
            )
        if needs_migrating():
            raise CommandError(
                f"{settings.SIBYL_HOME} holds no install of this version of Sibyl. "
                "If you are upgrading, make the backup with the version that you have been running."
            )
        # Exit by exception on SIGTERM, so that a scheduler's timeout cleans up as Ctrl-C does.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        try:
            folder = write_backup(path.expanduser())
        except (OSError, sqlite3.Error, Error) as error:
            raise CommandError(f"No backup was written: {error}") from None
        self.stdout.write(
            f"Backed up to {folder}. To restore, serve a copy as SIBYL_HOME, which starts frozen."
        )
        if settings.SIBYL_CREDENTIALS_KEYS:
            self.stdout.write("SIBYL_CREDENTIALS_KEY is not in it. Keep today's value with it.")
