"""Koinly's universal CSV layout, which other tax tools import too."""

import csv
import heapq
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import repeat
from typing import TextIO

from orders.ledger.holding import worth_of
from orders.models import Entry
from orders.reports.exports.extract import Extract, describe
from sibyl.core.amounts import plain
from sibyl.core.spreadsheets import as_text

Kind = Entry.Kind
AMOUNTS = ("Sent", "Received", "Fee", "Net Worth")
HEADER = [
    "Date",
    *(f"{name} {part}" for name in AMOUNTS for part in ("Amount", "Currency")),
    *("Label", "Description", "TxHash"),
]
LABELS = {Kind.INCOME.value: "income", Kind.EXPENSE.value: "cost"}
Amounts = dict[str, tuple[Decimal | None, str]]


def write(extracts: Sequence[Extract], to: TextIO) -> None:
    writer = csv.writer(to, lineterminator="\n")
    writer.writerow(HEADER)
    entries = (zip(each.entries(), repeat(each)) for each in extracts)
    for entry, extract in heapq.merge(*entries, key=lambda pair: (pair[0].at, pair[0].pk)):
        # A tax tool knows no owners.
        if entry.quantity and entry.kind != Kind.ASSIGNMENT:
            writer.writerows(map(as_text, _rows(entry, extract)))


def _rows(entry: Entry, extract: Extract) -> Iterator[list[str]]:
    amounts: Amounts = {"Net Worth": (_worth(entry), extract.rules.currency)}
    sides = ((entry.quantity, entry.asset), (entry.quote_quantity, entry.quote_asset))
    for quantity, asset in sides:
        if quantity:
            amounts["Received" if quantity > 0 else "Sent"] = (quantity, asset)
    if entry.fee and entry.fee > 0:
        amounts["Fee"] = (entry.fee, entry.fee_asset)
    words = f"{describe(entry)} ({extract.ledger}, entry {entry.pk})"
    yield _row(entry, amounts, LABELS.get(entry.kind, ""), words)
    if entry.fee and entry.fee < 0:
        rebate: Amounts = {"Received": (entry.fee, entry.fee_asset)}
        yield _row(entry, rebate, "income", f"Fee rebate on: {words}")


def _worth(entry: Entry) -> Decimal | None:
    """A tax tool takes this as the cost of what comes in, so that is left empty if not known."""
    if entry.quote_quantity is not None:
        return worth_of(entry.quote_quantity, entry.rate)
    if entry.quantity > 0 and (entry.cost is not None or entry.kind != Kind.INCOME):
        return entry.cost
    return worth_of(entry.quantity, entry.rate)


def _row(entry: Entry, amounts: Amounts, label: str, description: str) -> list[str]:
    row = [f"{entry.at:%Y-%m-%d %H:%M:%S} UTC"]
    for name in AMOUNTS:
        amount, asset = amounts.get(name, (None, ""))
        row += ("", "") if amount is None else (plain(amount.copy_abs()), asset)
    return [*row, label, description, ""]
