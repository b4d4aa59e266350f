"""Opening costs as a CSV file."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import TextIO

from orders.reconciliation.opening_costs import Row
from sibyl.access.models import User
from sibyl.access.users import user_named
from sibyl.core.amounts import not_negative, plain, positive
from sibyl.core.csv_files.numbers import NumberReader, bare, decimal_mark_in
from sibyl.core.csv_files.table import EMPTY, Columns, read_table, unreadable
from sibyl.core.errors import Invalid
from sibyl.core.symbols import parse_asset

MAX_ROWS = 500
REQUIRED = ("asset", "quantity", "cost")
ALIASES = {"coin": "asset", "qty": "quantity", "owner": "trader", "totalcost": "cost"}


@dataclass(frozen=True)
class CostsFile:
    rows: list[Row]
    # The headings of the columns that mean nothing to Sibyl.
    unread: list[str]


def read_costs(file: TextIO, currency: str, decimal_mark: str | None) -> CostsFile:
    aliases = ALIASES | {f"{name}{currency.lower()}": "cost" for name in ("cost", "totalcost")}
    table = read_table(file, Columns(REQUIRED, ("trader",), aliases))
    lines = [
        (line, {column: table.cell(cells, column) for column in table.positions})
        for line, cells in islice(table.rows, MAX_ROWS + 1)
    ]
    if not 0 < len(lines) <= MAX_ROWS:
        raise Invalid("unreadable_file", f"The file must have from 1 to {MAX_ROWS} rows.")
    marks = {
        decimal_mark_in(bare(cells[column], unit))
        for _, cells in lines
        for column, unit in (("quantity", cells["asset"].upper()), ("cost", currency))
    }
    option, advice = "the decimal mark that you chose", "choose the file's decimal mark"
    numbers = NumberReader(decimal_mark, option, advice, table.separator, lambda: marks)
    read = table.positions.values()
    return CostsFile(
        [_row(line, cells, numbers, currency) for line, cells in lines],
        [name for at, name in enumerate(table.header) if at not in read and name.strip()],
    )


def _row(line: int, cells: dict[str, str], numbers: NumberReader, currency: str) -> Row:
    cost: Decimal | None = None
    trader: User | None = None
    try:
        asset = parse_asset(cells[column := "asset"])
        quantity = positive(numbers.read(cells[column := "quantity"], asset))
        if cells[column := "cost"].lower() not in EMPTY:
            cost = not_negative(numbers.read(cells[column], currency))
        if cells.get(column := "trader"):
            trader = user_named(cells[column])
    except (ValueError, Invalid) as error:
        found = f"“{cells[column]}”. {error}" if cells[column] else "empty."
        raise unreadable(line, f"{column} is {found}") from None
    return Row(asset, quantity, cost, trader)


def as_csv(rows: Iterable[Row]) -> str:
    """What `read_costs` reads back as the same rows, with a point as the decimal mark."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*REQUIRED, "trader"])
    for row in rows:
        cost = "" if row.cost is None else plain(row.cost)
        writer.writerow([row.asset, plain(row.quantity), cost, row.trader or ""])
    return text.getvalue()
