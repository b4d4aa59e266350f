"""Read the quotes that the worker streams, and tell it which markets are in use."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.utils import timezone

from orders.models import StreamedQuote
from orders.venues import pacing
from orders.venues.base import Quote
from sibyl.core import sql
from sibyl.core.locks import quick_write

# A subscription can go silent while its connection still answers pings, and a worker can die. So
# only a market's own recent tick shows that its stream is alive.
FRESH_FOR = timedelta(seconds=4)
BAND_FRESH_FOR = timedelta(seconds=60)
# A market is streamed for this long after it was last asked for.
WANTED_FOR, NOTED_EVERY = timedelta(minutes=20), timedelta(minutes=2)


def lock_of(venue: str) -> str:
    return f"quotes:{venue}"


def ask_for(venue: str, symbol: str) -> Quote | None:
    row = sql.row_where(StreamedQuote, venue=venue, symbol=symbol)
    field = "held_at" if pacing.is_in_the_background() else "wanted_at"
    if not (row and _is_within(getattr(row, field), NOTED_EVERY)):
        with suppress(DatabaseError), quick_write(lock_of(venue)):
            noted = {field: timezone.now()}
            StreamedQuote.objects.update_or_create(venue=venue, symbol=symbol, defaults=noted)
    return _if_fresh(row) if row else None


def rows_in_use() -> QuerySet[StreamedQuote]:
    since = timezone.now() - WANTED_FOR
    return StreamedQuote.objects.filter(Q(wanted_at__gt=since) | Q(held_at__gt=since))


def venues_in_use() -> set[str]:
    return set(rows_in_use().values_list("venue", flat=True).distinct())


def fresh_quotes(venue: str) -> dict[str, Quote]:
    quotes = map(_if_fresh, sql.rows_where(StreamedQuote, venue=venue))
    return {quote.symbol: quote for quote in quotes if quote}


def _if_fresh(row: StreamedQuote) -> Quote | None:
    if not (row.at and row.bid and row.ask and _is_within(row.at, FRESH_FOR)):
        return None
    band_price = row.band_price if _is_within(row.band_read_at, BAND_FRESH_FOR) else None
    return Quote(row.symbol, row.bid, row.ask, row.at, band_price=band_price)


def _is_within(at: datetime | None, span: timedelta) -> bool:
    return at is not None and abs(timezone.now() - at) < span
