from typing import Any

from django.core.management import CommandError, CommandParser

from sibyl.access.users import ROLES, add_user
from sibyl.management.base import SibylCommand, comma_list, password_link


class Command(SibylCommand):
    help = (
        "Add a user, or clear one's password, second factor, lockout and sessions, "
        "and print a one-time link."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--role",
            action="append",
            default=[],
            help="trader or officer; give it twice for both (default for a new user: trader)",
        )
        parser.add_argument(
            "--superuser", action="store_true", help="may also edit users and groups in the admin"
        )

    def handle(self, *args: Any, name: str, role: list[str], **options: Any) -> None:
        roles = comma_list(role)
        if not set(roles) <= set(ROLES):
            raise CommandError(f"Choose roles among: {', '.join(ROLES)}.")
        user = add_user(name, roles, superuser=options["superuser"])
        self.stdout.write(f"Set a password for the user “{user}” (the link works once, for a day):")
        self.stdout.write(f"  {password_link(user)}")
