import re
from collections.abc import Iterable

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]*")


def as_text(cells: Iterable[str]) -> list[str]:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    return [
        f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell
        for cell in cells
    ]
