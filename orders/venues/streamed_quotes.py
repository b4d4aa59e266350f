"""Read the quotes that the worker streams, and tell it which markets are in use."""

from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.utils import timezone

from orders.models import StreamedQuote
from orders.venues import pacing
from orders.venues.base import Venue
from orders.venues.types import Quote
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


def stored_band_price(venue: str, symbol: str) -> Decimal | None:
    row = sql.row_where(StreamedQuote, venue=venue, symbol=symbol)
    return _band_price_in(row) if row else None


def read_band_price(venue: Venue, venue_id: str, symbol: str) -> Decimal | None:
    """Read the price that a market's band is set around, and store it for the next orders."""
    asked_at = timezone.now()
    if price := venue.band_price(symbol) if venue.has_band(symbol) else None:
        store_band_price(venue_id, symbol, price, asked_at)
    return price


def store_band_price(venue: str, symbol: str, price: Decimal | None, asked_at: datetime) -> None:
    with suppress(DatabaseError), quick_write(lock_of(venue)):
        read = {"band_price": price, "band_read_at": asked_at}
        StreamedQuote.objects.update_or_create(venue=venue, symbol=symbol, defaults=read)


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
    return Quote(row.symbol, row.bid, row.ask, row.at, band_price=_band_price_in(row))


def _band_price_in(row: StreamedQuote) -> Decimal | None:
    return row.band_price if _is_within(row.band_read_at, BAND_FRESH_FOR) else None


def _is_within(at: datetime | None, span: timedelta) -> bool:
    return at is not None and abs(timezone.now() - at) < span
