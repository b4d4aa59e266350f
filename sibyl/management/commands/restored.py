from datetime import UTC, datetime
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from orders.accounts.restore import mark_restored
from sibyl.management.base import SibylCommand


class Command(SibylCommand):
    help = "Freeze a database restored by other means than `sibyl backup`, before it is served."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--taken-at", required=True, help="when the copy began, such as 2026-03-10T02:00Z"
        )

    def handle(self, *args: Any, taken_at: str, **options: Any) -> None:
        try:
            moment = datetime.fromisoformat(taken_at)
        except ValueError:
            moment = None
        if moment is None or moment.tzinfo is None or moment > timezone.now():
            raise CommandError("Give a past time with its zone, such as 2026-03-10T02:00Z.")
        mark_restored(moment.astimezone(UTC))
        self.stdout.write("Trading is frozen for everyone. Start Sibyl, and compare the accounts.")
