from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connection

from sibyl.access.encryption import current_keys
from sibyl.access.rotation import reseal, rotate_key_file
from sibyl.management.base import SibylCommand

STEPS = """The key comes from SIBYL_CREDENTIALS_KEY, which Sibyl cannot change. Nothing was rotated.
1. Make a key: openssl rand -base64 32
2. Restart every web process and worker with SIBYL_CREDENTIALS_KEY=NEW,OLD
3. With the same value, run: sibyl rotatekey --everywhere
4. Restart them with SIBYL_CREDENTIALS_KEY=NEW"""
OWN_FILES = """Another machine may have a credentials.key of its own, so nothing was rotated.
If every process reads this very file, add --everywhere. Otherwise use SIBYL_CREDENTIALS_KEY."""


class Command(SibylCommand):
    help = "Encrypt venue keys and second factors under a new key. It is safe on a running server."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--everywhere",
            action="store_true",
            help="every running process has this SIBYL_CREDENTIALS_KEY, or reads this key file",
        )

    def handle(self, *args: Any, everywhere: bool, **options: Any) -> None:
        if settings.SIBYL_CREDENTIALS_KEYS:
            if not everywhere or len(set(current_keys())) < 2:
                raise CommandError(STEPS)
            resealed = reseal()
            advice = "Only the first key in SIBYL_CREDENTIALS_KEY is needed now."
        elif connection.vendor != "sqlite" and not everywhere:
            raise CommandError(OWN_FILES)
        else:
            try:
                resealed = rotate_key_file()
            except OSError as error:
                raise CommandError(f"{error}. The stored keys still work. Run it again.") from None
            advice = f"The key is in {settings.SIBYL_CREDENTIALS_FILE}. No restart is needed."
        self.stdout.write(
            f"Accounts encrypted under the new key: {resealed.accounts}. "
            f"Second factors: {resealed.second_factors}. {advice}"
        )
