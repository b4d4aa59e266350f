import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from django.core.management import CommandError, CommandParser

import orders.ledger.verify
import paper.verify
import riskguard.usage.verify
from orders.ledger import chain_heads
from sibyl.access.encryption import warning_of_unreadable_secrets
from sibyl.core import chain
from sibyl.core.locks import snapshot
from sibyl.core.models import AuditEvent
from sibyl.management.base import SibylCommand


class Command(SibylCommand):
    help = "Check the audit chain, and derive wallets, budgets and positions again, at any time."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--head", metavar="HASH", help="also check that the audit trail leads to this hash"
        )

    def handle(self, *args: Any, head: str | None, **options: Any) -> None:
        if head is not None and not re.fullmatch("[0-9a-f]{64}", head := head.strip().lower()):
            raise CommandError("--head takes a whole hash: 64 digits and letters from a to f.")
        checks: list[tuple[str, Callable[[], Iterable[str]]]] = [
            ("the ledger", partial(chain_heads.faults, head)),
            ("paper", paper.verify.discrepancies),
            ("riskguard", riskguard.usage.verify.discrepancies),
            ("orders", orders.ledger.verify.discrepancies),
        ]
        if warning := warning_of_unreadable_secrets():
            self.stderr.write(warning)
        faults = 0
        with snapshot():
            for tables, find_faults in checks:
                try:
                    found = list(find_faults())
                except ArithmeticError:
                    found = [f"An amount in the tables of {tables} is not a number."]
                for fault in found:
                    self.stdout.write(fault)
                    faults += 1
            newest = chain.newest_hash(AuditEvent)
        if faults:
            raise CommandError(f"The books do not add up. Differences: {faults}.")
        self.stdout.write("Wallets, holds, budgets and orders agree with their ledgers.")
        self.stdout.write(f"The audit trail is whole. Its newest hash is {newest or 'none yet'}.")
