"""Times in a file that may write dates in any common way."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import partial

from dateutil import parser

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})\b,?")
_YEAR_FIRST = re.compile(r"\d{4}")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_CLOCK = re.compile(r"\d:\d\d|\dT\d{4}")
# dateutil reads "GMT+2" as POSIX does, which is two hours behind.
_NAMED_OFFSET = re.compile(r"(GMT|UTC) ?(?=[+-])", re.IGNORECASE)
_HOW = "Write a date and a time, such as 2026-03-10 09:15:00."


def date_order_in(text: str) -> str | None:
    """Return "dmy" or "mdy" if this date can be read only one way, or else None."""
    match = _YEAR_LAST.match(text)
    if match is None or (int(match[1]) > 12) == (int(match[3]) > 12):
        return None
    return "dmy" if int(match[1]) > 12 else "mdy"


def read_time(text: str, zone: tzinfo, date_order: Callable[[], str | None]) -> datetime:
    """Parse a time into UTC. `date_order` is called only for an ambiguous date."""
    if text.isdecimal() and len(text) in (10, 13):
        return _EPOCH + timedelta(milliseconds=int(text.ljust(13, "0")))
    if _SERIAL.fullmatch(text):
        raise ValueError(f"That is a spreadsheet's day number: format the column as a date. {_HOW}")
    if len(text) > 100 or not _CLOCK.search(text):
        raise ValueError(_HOW)
    if match := _YEAR_LAST.match(text):
        text = _year_first(match, date_order) + text[match.end() :]
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _read_loosely(text, zone)
    if not 1970 <= moment.year < 3000:
        raise ValueError(_HOW)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f"The clocks in {zone} changed then. Add the offset, such as +01:00.")
    return moment.astimezone(UTC)


def _year_first(match: re.Match[str], date_order: Callable[[], str | None]) -> str:
    first, mark, second, year = int(match[1]), match[2], int(match[3]), match[4]
    if len(year) == 2 and mark == "-":
        raise ValueError("The year could come first or last. Write it with four digits.")
    # Dates written with dots always have the day first.
    order = "dmy" if first == second or mark == "." else date_order_in(match[0]) or date_order()
    if order is None:
        raise ValueError(
            f"It could be day {first} of month {second}, or day {second} of month {first}. "
            "Write the year first, or pass --dates dmy or --dates mdy."
        )
    day, month = (first, second) if order == "dmy" else (second, first)
    return f"{year if len(year) == 4 else '20' + year}-{month:02}-{day:02}"


def _read_loosely(text: str, zone: tzinfo) -> datetime:
    if not (_YEAR_FIRST.match(text) or _MONTH_NAME.search(text)):
        raise ValueError(_HOW)
    read = partial(parser.parse, _NAMED_OFFSET.sub("", text), tzinfos=partial(_zone_named, zone))
    try:
        # dateutil fills missing parts from a default, so parse with two defaults and compare.
        one, other = (read(default=datetime(n, n, n)) for n in (1, 3))  # noqa: DTZ001
    except (ValueError, OverflowError):
        raise ValueError(_HOW) from None
    if one != other:
        raise ValueError(_HOW)
    return one


def _zone_named(zone: tzinfo, name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    # An abbreviation such as IST stands for several zones, so only the profile's own is read.
    if name is None:
        return None
    year = datetime.now(zone).year
    for season in (datetime(year, month, 1, tzinfo=zone) for month in (1, 7)):
        if season.tzname() == name:
            return timezone(season.utcoffset() or timedelta())
    raise ValueError(name)
