"""Write a period's entries for other programs."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import NamedTuple, TextIO

from orders.models import Ledger
from orders.reports.exports import beancount, koinly
from orders.reports.exports.extract import Extract
from orders.reports.statements import check_period
from sibyl.core.locks import snapshot


class Format(NamedTuple):
    write: Callable[[Sequence[Extract], TextIO], None]
    extension: str


FORMATS = {"koinly": Format(koinly.write, "csv"), "beancount": Format(beancount.write, "beancount")}


def export(layout: str, ledgers: Iterable[Ledger], first: date, last: date, to: TextIO) -> None:
    check_period(first, last)
    with snapshot():
        FORMATS[layout].write([Extract(ledger, first, last) for ledger in ledgers], to)
