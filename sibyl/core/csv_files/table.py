"""Finding the table in a file: its separator, its header and its rows."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from sibyl.core.errors import Invalid

SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 100
LONGEST_LINE = 100_000
# What people write in a cell that has no value.
EMPTY = ("", "-", "na", "n/a", "null", "none")


def unreadable(line: int, cause: str) -> Invalid:
    return Invalid("unreadable_file", f"Line {line}: {cause}")


@dataclass(frozen=True)
class Columns:
    """The columns that Sibyl reads in one kind of file."""

    required: Sequence[str]
    optional: Sequence[str]
    # Other names for them, in small letters and without separators.
    aliases: Mapping[str, str]

    @property
    def known(self) -> set[str]:
        return {*self.required, *self.optional}

    def name_of(self, cell: str) -> str:
        """`Last Price`, `last-price` and `lastPrice` are all `last_price`."""
        squashed = re.sub(r"[\W_]", "", cell).lower()
        same = (name for name in self.known if name.replace("_", "") == squashed)
        return next(same, self.aliases.get(squashed, squashed))


@dataclass
class Table:
    separator: str
    header: list[str]
    # The index of each column that Sibyl reads.
    positions: dict[str, int]
    # Each row's line number and cells, as many as the header has.
    rows: Iterator[tuple[int, list[str]]]

    def cell(self, cells: list[str], column: str) -> str:
        return cells[self.positions[column]].strip()[:200]


def read_table(file: TextIO, columns: Columns) -> Table:
    lines = _lines(file)
    closest: list[str] = []
    for number, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER), 1):
        for separator in SEPARATORS:
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            every_name = [columns.name_of(cell) for cell in header]
            names = [name for name in every_name if name in columns.known]
            if set(columns.required) <= set(names):
                if twice := next((name for name in names if names.count(name) > 1), None):
                    raise unreadable(number, f"there are two columns named {twice}.")
                positions = {name: every_name.index(name) for name in names}
                return Table(separator, header, positions, _rows(lines, separator, header, number))
            closest = max(closest, names, key=len)
    missing = ", ".join(name for name in columns.required if name not in closest)
    raise Invalid("unreadable_file", f"The file has no header row with the columns: {missing}.")


def _lines(file: TextIO) -> Iterator[str]:
    number = 0
    try:
        while line := file.readline(LONGEST_LINE + 1):
            number += 1
            if len(line) > LONGEST_LINE:
                raise unreadable(number, f"it is over {LONGEST_LINE:,} characters long.")
            yield line
    except UnicodeDecodeError:
        detail = "The file is not UTF-8 text. Save it as “CSV UTF-8”."
        raise Invalid("unreadable_file", detail) from None


def _rows(
    lines: Iterator[str], separator: str, header: list[str], header_line: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = header_line + 1
    try:
        for cells in reader:
            if len(cells) > len(header) and any(cell.strip() for cell in cells):
                cause = f"it has more cells than the header. Quote any value with “{separator}”."
                raise unreadable(number, cause)
            # Skip blank rows, and the repeated headers of concatenated files.
            if any(cell.strip() for cell in cells) and cells != header:
                yield number, (cells + [""] * len(header))[: len(header)]
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        raise unreadable(number, f"its quotes do not pair up ({error}).") from None
