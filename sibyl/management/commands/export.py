import io
import sys
from datetime import date
from typing import Any, TextIO, cast

from django.core.management import CommandError, CommandParser

from orders.models import Ledger
from orders.reconciliation.permission import require_books
from orders.reports.exports import FORMATS, export
from orders.reports.statements import FIRST_DAY, LAST_DAY
from sibyl.access.models import Account, Mode
from sibyl.management.base import SibylCommand


class Command(SibylCommand):
    help = "Print the ledger's entries for a tax tool, or as a Beancount file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
        parser.add_argument(
            "--account", metavar="ID", type=str.lower, help="without it, all live accounts"
        )
        for option, name in (("--from", "first"), ("--to", "last")):
            parser.add_argument(option, dest=name, metavar="DATE", help=f"the {name} day")

    def handle(self, *args: Any, account: str | None, **options: Any) -> None:
        first, last = _day(options["first"]) or FIRST_DAY, _day(options["last"]) or LAST_DAY
        ledgers = Ledger.objects.exclude(account=None).order_by("account", "trader")
        if account:
            if (found := Account.objects.filter(pk=account).first()) is None:
                raise CommandError(f"There is no account named “{account}”.")
            if not found.is_demo:
                require_books(found)
            ledgers = ledgers.filter(account=found)
        else:
            # Real money is never mixed with any other.
            modes = set(ledgers.exclude(opened_at=None).values_list("account__mode", flat=True))
            mode = next((each for each in Mode.values if each in modes), Mode.LIVE.value)
            ledgers = ledgers.filter(account__mode=mode)
            if modes - {mode} or mode != Mode.LIVE:
                self.stderr.style_func = None
                self.stderr.write(f"These are the {mode} accounts. For another, use --account.")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        self.stdout.ending = ""
        export(options["format"], ledgers, first, last, cast(TextIO, self.stdout))


def _day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text.strip()) if text else None
    except ValueError:
        raise CommandError(f"“{text}” is not a date such as 2026-01-31.") from None
