"""From a table's rows to orders."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from pydantic import TypeAdapter, ValidationError

from riskguard.engine.facts import Order, Prices, Rules
from riskguard.gate.external_order import OutsideOrder
from riskguard.replay.csv.times import date_order_in, read_time
from sibyl.core.csv_files.numbers import NumberReader, bare, decimal_mark_in
from sibyl.core.csv_files.table import EMPTY, Columns, Table, read_table, unreadable
from sibyl.core.errors import Invalid

COLUMNS = Columns(
    required=("time", "trader", "symbol", "side", "quantity", "last_price"),
    optional=tuple(OutsideOrder.model_fields),
    # If these were ignored, a limit or stop order would look like a market order.
    aliases={"limitprice": "price", "limit": "price", "stopprice": "trigger_price"},
)
# No real account can have this id, so account-specific limit rows never apply.
ACCOUNT = "(replay)"
NUMBERS = frozenset(
    [
        "quantity",
        "last_price",
        "price",
        "trigger_price",
        "lower_circuit",
        "upper_circuit",
        "freeze_quantity",
        "margin",
    ]
)
_truth = TypeAdapter(bool)


def read_truth(text: str) -> bool:
    try:
        return _truth.validate_python(text)
    except ValidationError:
        raise ValueError("Write true or false.") from None


def open_text(path: Path) -> TextIO:
    try:
        return path.open(encoding="utf-8-sig", newline="")
    except OSError as error:
        raise Invalid("unreadable_file", f"{path} cannot be read: {error.strerror}.") from None


@dataclass
class OrderFile:
    path: Path
    table: Table
    rules: Rules
    # The user's --decimal and --dates options, if given.
    decimal_mark: str | None = None
    date_order: str | None = None

    def __iter__(self) -> Iterator[tuple[list[str], Order, Prices, datetime]]:
        latest = None
        for line, cells in self.table.rows:
            values = self._values(line, cells)
            at, trader = values.pop("time"), values.pop("trader")
            if latest and at < latest:
                raise unreadable(line, "it is earlier than the row above. Sort the file by time.")
            latest = at
            try:
                order = OutsideOrder.model_validate(values)
            except ValidationError as error:
                fault = error.errors()[0]
                where = "".join(
                    f"{name} is “{self.table.cell(cells, str(name))}”. " for name in fault["loc"]
                )
                cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
                raise unreadable(line, f"{where}{cause}.") from None
            yield cells, *order.as_facts(trader, ACCOUNT, at), at

    def _values(self, line: int, cells: list[str]) -> dict[str, Any]:
        values: dict[str, Any] = {"confirmed": True, "last_price": None}
        for column in self.table.positions:
            text = self.table.cell(cells, column)
            if not text or (text.lower() in EMPTY and column not in ("trader", "symbol")):
                # An empty last price is not a file error: the gate refuses that order itself.
                if column in COLUMNS.required and column != "last_price":
                    raise unreadable(line, f"{column} is empty.")
                continue
            try:
                values[column] = self._value(column, text)
            except ValueError as error:
                raise unreadable(line, f"{column} is “{text}”. {error}") from None
        return values

    def _value(self, column: str, text: str) -> Any:
        if column in NUMBERS:
            return self._numbers.read(text, self.rules.currency)
        if column == "time":
            if self.date_order and date_order_in(text) not in (None, self.date_order):
                raise ValueError("That contradicts --dates.")
            return read_time(text, self.rules.zone, self._order_of_dates)
        if column == "confirmed":
            return read_truth(text)
        return text.lower()

    @cached_property
    def _numbers(self) -> NumberReader:
        advice, separator = "pass --decimal point or --decimal comma", self.table.separator
        return NumberReader(self.decimal_mark, "--decimal", advice, separator, lambda: self._habits)

    def _order_of_dates(self) -> str | None:
        orders = self._habits & {"dmy", "mdy"}
        return self.date_order or (orders.pop() if len(orders) == 1 else None)

    @cached_property
    def _habits(self) -> set[str | None]:
        """The decimal marks and date orders found anywhere in the file, which this reads again."""
        habits: set[str | None] = set()
        if not self.path.is_file():
            return habits
        numbers = NUMBERS.intersection(self.table.positions)
        with open_text(self.path) as file:
            for _, cells in read_table(file, COLUMNS).rows:
                habits.add(date_order_in(self.table.cell(cells, "time")))
                texts = (
                    bare(self.table.cell(cells, column), self.rules.currency) for column in numbers
                )
                habits.update(map(decimal_mark_in, texts))
        return habits
