import os
import sys
from getpass import getpass
from typing import Any

from django.core.management import CommandError, CommandParser

from orders.accounts.manage import add_account, check_new_account, replace_keys
from orders.venues import EXCHANGES, venue_class
from riskguard.policy.selectors import profile_named
from sibyl.access.accounts import account_among
from sibyl.access.credentials import Credentials
from sibyl.access.models import DEMO, EXTERNAL, Account
from sibyl.access.users import SHELL
from sibyl.management.base import SibylCommand, comma_list


class Command(SibylCommand):
    help = (
        "Connect an exchange account. Its keys come from SIBYL_API_KEY, SIBYL_API_SECRET and "
        "SIBYL_API_PASSPHRASE, or are asked for."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id")
        parser.add_argument(
            "--venue",
            type=str.lower,
            help=f"{', '.join(EXCHANGES)}; {EXTERNAL}; any other ccxt id, read-only",
        )
        parser.add_argument("--member", action="extend", nargs="+", default=[], metavar="NAME")
        parser.add_argument("--profile", default="crypto")
        parser.add_argument(
            "--replace-keys", action="store_true", help="give an existing account new keys"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        account_id, venue, members = options["id"], options["venue"], comma_list(options["member"])
        if options["replace_keys"]:
            if venue or members:
                raise CommandError("--replace-keys changes only the keys. Leave out the rest.")
            account = account_among(Account.objects.exclude(venue__in=[DEMO, EXTERNAL]), account_id)
            replace_keys(account=account, credentials=_credentials(account.venue), actor=SHELL)
            self.stdout.write(f"The keys of {account} are replaced.")
            return
        if not (venue and members):
            raise CommandError("A new account needs --venue and --member.")
        is_gate_only = check_new_account(account_id, venue, members).is_gate_only
        profile = profile_named(options["profile"])
        account = add_account(
            account_id=account_id,
            venue=venue,
            members=members,
            profile=profile.name,
            credentials=None if is_gate_only else _credentials(venue),
            actor=SHELL,
        )
        self.stdout.write(f"Added {account}, a {account.mode} account under the profile {profile}.")
        if venue in EXCHANGES:
            self.stdout.write("Orders reach it only while SIBYL_ALLOW_LIVE_TRADING=true.")
        elif not is_gate_only:
            self.stdout.write("Sibyl only reads it, and sends it no orders.")


def _credentials(venue: str) -> Credentials:
    passphrase = os.environ.get("SIBYL_API_PASSPHRASE", "")
    needs_one = venue_class(venue).needs_passphrase
    return Credentials(
        key=_secret("SIBYL_API_KEY", "API key"),
        secret=_secret("SIBYL_API_SECRET", "API secret"),
        passphrase=_secret("SIBYL_API_PASSPHRASE", "API passphrase") if needs_one else passphrase,
    )


def _secret(variable: str, label: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value and sys.stdin.isatty():
        value = getpass(f"{label} (not shown): ").strip()
    if not value:
        raise CommandError(f"The {label} is missing. Set {variable}, or run this in a terminal.")
    return value
