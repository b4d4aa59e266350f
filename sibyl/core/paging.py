"""Pages of the newest rows. Counting every row would take longer as history grows."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import BigAutoField, Model, QuerySet

M = TypeVar("M", bound=Model)

LAST_PAGE = 2000


def newest_page(
    every: QuerySet[M], parts: Sequence[QuerySet[M]], by: str, number: str | None, size: int
) -> "Page[Any]":
    """A page of several queries together, each of which an index should give in order.

    Its rows are then read from `every`, by their keys alone.
    """
    wanted = min(int(number), LAST_PAGE) if number and number.isdecimal() and len(number) < 9 else 1
    most = max(wanted, 1) * size + (wanted < LAST_PAGE)
    keys = [
        part.order_by(f"-{by}", *_tie_break(part)).values_list(by, "pk")[:most] for part in parts
    ]
    newest = sorted(chain(*keys), key=lambda key: key[0], reverse=True)[:most]
    page: Page[Any] = Paginator([pk for _, pk in newest], size).get_page(wanted)
    rows = every.order_by().in_bulk(page.object_list)
    page.object_list = [rows[pk] for pk in page.object_list if pk in rows]
    return page


def _tie_break(part: QuerySet[M]) -> list[str]:
    """Numbered rows, such as fills, often share a time. Orders do not."""
    return ["-pk"] if isinstance(part.model._meta.pk, BigAutoField) else []
