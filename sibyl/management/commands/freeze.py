from typing import Any

from django.core.management import CommandParser

from riskguard.policy.freezes import impose
from sibyl.access.users import SHELL
from sibyl.management.base import SibylCommand


class Command(SibylCommand):
    help = "Halt new orders for everyone, at once. It cancels nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--reason", required=True)

    def handle(self, *args: Any, reason: str, **options: Any) -> None:
        frozen = impose(author=SHELL, reason=reason)
        self.stdout.write(f"{frozen}: “{frozen.reason}”. A risk officer lifts it in the admin.")
