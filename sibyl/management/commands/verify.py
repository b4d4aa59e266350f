from typing import Any

from django.core.management import CommandError

import orders.ledger.verify
import paper.verify
import riskguard.usage.verify
from sibyl.core.locks import snapshot
from sibyl.management.base import SibylCommand


class Command(SibylCommand):
    help = "Check wallets, holds, budgets and positions against their ledgers, at any time."

    def handle(self, *args: Any, **options: Any) -> None:
        faults = 0
        with snapshot():
            for books in (paper.verify, riskguard.usage.verify, orders.ledger.verify):
                try:
                    found = books.discrepancies()
                except ArithmeticError:
                    app = books.__name__.partition(".")[0]
                    found = [f"An amount in the tables of {app} is not a number."]
                for fault in found:
                    self.stdout.write(fault)
                    faults += 1
        if faults:
            raise CommandError(f"The books do not add up. Differences: {faults}.")
        self.stdout.write("Wallets, holds, budgets and orders agree with their ledgers.")
