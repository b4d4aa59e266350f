"""Newest-first pagination without a row count, which would slow down as history grows."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)

LAST_PAGE = 2000


def newest_page(
    every: QuerySet[M], parts: Sequence[QuerySet[M]], by: str, number: str | None, size: int
) -> "Page[Any]":
    """Return one page of the merged `parts`. An index should provide each part's order.

    The page's rows are then fetched from `every` by primary key.
    """
    asked = int(number) if number and number.isdecimal() and len(number) < 9 else 1
    wanted = min(max(asked, 1), LAST_PAGE)
    most = wanted * size + 1
    keys = [part.order_by(f"-{by}", "-pk").values_list(by, "pk")[:most] for part in parts]
    newest = sorted(chain(*keys), reverse=True)[:most]
    page: Page[Any] = Paginator([pk for _, pk in newest], size).get_page(wanted)
    rows = every.order_by().in_bulk(page.object_list)
    page.object_list = [rows[pk] for pk in page.object_list if pk in rows]
    return page
