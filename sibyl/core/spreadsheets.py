import csv
import io
import re
from collections.abc import Iterable, Iterator

from django.http import StreamingHttpResponse

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]*")


def as_text(cells: Iterable[str]) -> list[str]:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    return [
        f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
        for cell in cells
    ]


def csv_download(name: str, header: list[str], rows: Iterable[list[str]]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(_lines(header, rows), "text/csv; charset=utf-8", headers=headers)


def _lines(header: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    """A generator, so that closing the response drops `rows`, and closes any cursor behind them."""
    # The byte-order mark tells Excel that this is UTF-8.
    yield "\N{BYTE ORDER MARK}" + _line(header)
    yield from map(_line, rows)


def _line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(as_text(cells))
    return line.getvalue()
