import csv
import io
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from riskguard import plugins
from riskguard.admin.forms import TRIABLE
from riskguard.engine.limit_table import LIMIT_FIELDS
from riskguard.engine.replay import Replay
from riskguard.models import Profile
from riskguard.policy import selectors
from riskguard.replay.csv.orders import COLUMNS, OrderFile, open_text, read_truth
from riskguard.replay.overrides import Overrides
from sibyl.core.csv_files.table import read_table
from sibyl.core.spreadsheets import as_text
from sibyl.management.base import SibylCommand

ADDED = ["verdict", "message"]
SETTABLE = [*TRIABLE, "max_open_orders", "day_starts_at", "time_zone"]
MARKS = {"point": ".", "comma": ","}


class Command(SibylCommand):
    help = "Run a CSV of past orders through the checks, and print it with each verdict."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--profile", required=True)
        parser.add_argument(
            "--set",
            action="extend",
            nargs="+",
            default=[],
            metavar="FIELD=VALUE",
            help="try another default, such as max_order_value=25000",
        )
        parser.add_argument("--decimal", choices=MARKS, help="how to read a number such as 1,500")
        parser.add_argument(
            "--dates", choices=["dmy", "mdy"], help="how to read a date such as 1/2/2026"
        )

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        profile = selectors.profile_named(options["profile"])
        tried = {_try_default(profile, setting) for setting in options["set"]}
        profile.clean()
        rules = selectors.rules_of(profile)
        rows = selectors.every_row(profile)
        replay = Replay(profile.limits, rules, rows, plugins.chain())
        overrides = Overrides(profile.limits, rows, [f for f in LIMIT_FIELDS if f in tried])
        verdicts: Counter[str] = Counter()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        output = csv.writer(self.stdout, lineterminator="\n")

        with open_text(file) as text:
            table = read_table(text, COLUMNS)
            orders = OrderFile(file, table, rules, MARKS.get(options["decimal"]), options["dates"])
            # A file that was replayed before gets new verdicts in place of the old.
            names = [COLUMNS.name_of(name) for name in table.header]
            kept = [n for n, name in enumerate(names) if not ("verdict" in names and name in ADDED)]
            output.writerow(as_text([*(table.header[n] for n in kept), *ADDED]))
            for cells, order, prices, at in tqdm(orders, unit=" orders", disable=None, leave=False):
                overrides.watch(order, at)
                refusal = replay.admit(order, prices, at).refusal
                added = [refusal.reason or "", refusal.message] if refusal else ["allowed", ""]
                verdicts[added[0]] += 1
                output.writerow(as_text([*(cells[n] for n in kept), *added]))

        self.stderr.style_func = None
        self.stderr.write(f"{verdicts.total():,} orders under {profile}")
        for verdict, count in verdicts.most_common():
            self.stderr.write(f"  {verdict}: {count:,}")
        for sentence in overrides.sentences():
            self.stderr.write(sentence)
        if unread := [table.header[n] for n in kept if n not in table.positions.values()]:
            self.stderr.write(f"Columns passed through, and not judged: {', '.join(unread)}")


def _try_default(profile: Profile, setting: str) -> str:
    """Set a field of the unsaved profile, and return its name."""
    name, has_value, text = (part.strip() for part in setting.partition("="))
    name = name.lower().replace("-", "_")
    if not (has_value and text) or name not in SETTABLE:
        raise CommandError(f"--set takes FIELD=VALUE, with a field among: {', '.join(SETTABLE)}.")
    field: Any = Profile._meta.get_field(name)
    try:
        if field.get_internal_type() == "BooleanField":
            value = read_truth(text)
        else:
            value = field.formfield().clean("" if text.lower() == "none" else text)
            field.run_validators(value)
    except ValueError as error:
        raise CommandError(f"--set {setting}: {error}") from None
    except ValidationError as error:
        raise CommandError(f"--set {setting}: {' '.join(error.messages)}") from None
    setattr(profile, name, value)
    return name
