"""Newest-first pagination without a row count, which would slow down as history grows."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain
from operator import or_
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet

from sibyl.core.statements import planned_for_their_values

M = TypeVar("M", bound=Model)

LAST_PAGE = 2000
# Merging reads every earlier row's key, so further down a list the database skips them.
MOST_KEYS_TO_MERGE = 2000


def newest_page(
    every: QuerySet[M], parts: Sequence[QuerySet[M]], by: str, number: str | None, size: int
) -> "Page[Any]":
    """Return one page of the merged `parts`. An index should provide each part's order.

    The page's rows are then fetched from `every` by primary key.
    """
    asked = int(number) if number and number.isdecimal() and len(number) < 9 else 1
    wanted = min(max(asked, 1), LAST_PAGE)
    ids = _newest_ids(parts, by, most=wanted * size + 1)
    page: Page[Any] = Paginator(ids, size).get_page(wanted)
    page.object_list = _rows_with(every, page.object_list)
    return page


def newest_rows(every: QuerySet[M], parts: Sequence[QuerySet[M]], by: str, rows: slice) -> list[M]:
    """As `newest_page`, for an offset and a limit."""
    if parts and rows.stop > MOST_KEYS_TO_MERGE:
        ids = reduce(or_, parts).order_by(f"-{by}", "-pk").values_list("pk", flat=True)
        return _rows_with(every, ids[rows])
    return _rows_with(every, _newest_ids(parts, by, most=rows.stop)[rows])


def _newest_ids(parts: Sequence[QuerySet[M]], by: str, most: int) -> list[Any]:
    keys = [part.order_by(f"-{by}", "-pk").values_list(by, "pk")[:most] for part in parts]
    with planned_for_their_values():
        return [pk for _, pk in sorted(chain(*keys), reverse=True)[:most]]


def _rows_with(every: QuerySet[M], ids: Iterable[Any]) -> list[M]:
    rows = every.order_by().in_bulk(ids := list(ids))
    return [rows[pk] for pk in ids if pk in rows]
