from typing import Any

from django.core.management import CommandParser

from sibyl.access.tokens import issue_token
from sibyl.access.users import SHELL, user_named
from sibyl.management.base import SibylCommand, comma_list


class Command(SibylCommand):
    help = "Print a new bearer token for a user. It is never shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--scope",
            action="append",
            default=[],
            help="any of read,preview,confirm,risk (default: read)",
        )

    def handle(self, *args: Any, name: str, scope: list[str], **options: Any) -> None:
        self.stdout.write(issue_token(user_named(name), comma_list(scope or ["read"]), actor=SHELL))
