from typing import Any

from django.core.management import CommandParser

from sibyl.access.tokens import DEFAULT_DAYS, MAX_DAYS, issue_token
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
        parser.add_argument(
            "--days",
            type=int,
            default=DEFAULT_DAYS,
            help=f"how long it works, {MAX_DAYS} at most (default: {DEFAULT_DAYS})",
        )
        parser.add_argument("--name", dest="label", default="", help="what it is for")

    def handle(self, *args: Any, name: str, scope: list[str], **options: Any) -> None:
        user, scopes = user_named(name), comma_list(scope or ["read"])
        self.stdout.write(
            issue_token(user, scopes, actor=SHELL, name=options["label"], days=options["days"])
        )
