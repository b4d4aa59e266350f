from collections.abc import Iterator
from typing import Any

from django.core.management import CommandError, CommandParser

from sibyl.access.lockouts import stored_name
from sibyl.access.models import User
from sibyl.access.second_factor import device_of
from sibyl.access.users import ROLES, add_user
from sibyl.core.locks import write_lock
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
            "--superuser", action="store_true", help="may also invite users and manage them"
        )

    def handle(self, *args: Any, name: str, role: list[str], **options: Any) -> None:
        roles = comma_list(role)
        if not set(roles) <= set(ROLES):
            raise CommandError(f"Choose roles among: {', '.join(ROLES)}.")
        with write_lock():
            earlier = User.objects.filter(username=stored_name(name)).first()
            had_second_factor = bool(earlier and device_of(earlier))
            user = add_user(name, roles, superuser=options["superuser"])
        for line in _what_changed(earlier, user, had_second_factor):
            self.stdout.write(line)
        self.stdout.write(f"Set a password for the user “{user}” (the link works once, for a day):")
        self.stdout.write(f"  {password_link(user)}")


def _what_changed(earlier: User | None, user: User, had_second_factor: bool) -> Iterator[str]:
    if earlier is None:
        yield f"Added {user} as {user.roles_in_words}."
        return
    yield f"{user} exists already. Their password, sessions and any lockout are cleared."
    if had_second_factor:
        yield "Their second factor and recovery codes are removed."
    if earlier.roles != user.roles:
        yield f"They were {earlier.roles_in_words}, and are now {user.roles_in_words}."
    if not earlier.is_active:
        yield "They were inactive, and are active again. Their old tokens are revoked."
    elif working := sum(token.works for token in user.tokens.all()):
        yield f"Tokens of theirs that still work: {working}."
