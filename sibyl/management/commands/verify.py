from typing import Any

from django.core.management import CommandError

import orders.books
import paper.books
import riskguard.books
from sibyl.core.locks import snapshot
from sibyl.management.base import SibylCommand


class Command(SibylCommand):
    help = "Check wallets, holds, budgets and positions against their ledgers, at any time."

    def handle(self, *args: Any, **options: Any) -> None:
        faults = 0
        with snapshot():
            for books in (paper.books, riskguard.books, orders.books):
                try:
                    found = books.discrepancies()
                except ArithmeticError:
                    found = [f"An amount in the tables of {books.__package__} is not a number."]
                for fault in found:
                    self.stdout.write(fault)
                    faults += 1
        if faults:
            raise CommandError(f"The books do not add up. Differences: {faults}.")
        self.stdout.write("Wallets, holds, budgets and orders agree with their ledgers.")
