"""A venue's stream of quotes, for the markets in use. It stores them for every process to read."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet
from django.utils import timezone

from orders.models import Stream, StreamedQuote
from orders.streams.listener import Listener, is_due
from orders.venues import dialect_of, venue_for
from orders.venues.pacing import Caller, calling_as
from orders.venues.parsing import above_zero, moment
from orders.venues.streamed_quotes import (
    BAND_FRESH_FOR,
    FRESH_FOR,
    WANTED_FOR,
    lock_of,
    read_band_price,
    rows_in_use,
    store_band_price,
    venues_in_use,
)
from orders.venues.streams.dialect import Signal, Tick
from sibyl.access.directory import directory
from sibyl.access.models import Account
from sibyl.core import sql
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import quick_write

if TYPE_CHECKING:
    from orders.venues.streams.socket import Socket

WRITE_SECONDS = 0.1
# At each venue, and of those the most that are only held. The quotes of any others are read.
MAX_MARKETS, MAX_HELD = 100, 20
BANDS_A_TURN = 5


def _account_at_each_venue() -> dict[str, Account]:
    """Any account will do: it only lends its venue's list of markets."""
    return {
        account.venue: account
        for account in directory().accounts()
        if (dialect := dialect_of(account)) and dialect.has_quotes
    }


def _find_streams() -> list[Work]:
    if not (accounts := _account_at_each_venue()):
        return []
    venues = accounts.keys() & venues_in_use()
    return [
        Work(venue, venue, QuoteListener(accounts[venue]).run)
        for venue in sorted(venues)
        if is_due(sql.row_where(Stream, key=Stream.key_of_quotes(venue)), accounts[venue])
    ]


JOB = Job("quote streams", _find_streams)


class QuoteListener(Listener):
    is_private = False

    def __init__(self, account: Account) -> None:
        super().__init__(Stream.key_of_quotes(account.venue), account)
        self._rows: dict[str, StreamedQuote] | None = None
        self._written_at = 0.0

    def markets_in_use(self) -> list[str]:
        """Those that it has already come first, so that many markets do not make it reconnect."""
        since = timezone.now() - WANTED_FOR
        rows = rows_in_use().filter(venue=self.account.venue).values_list("symbol", "wanted_at")
        in_turn = sorted(rows, key=lambda row: (row[0] not in self.symbols, row[0]))
        wanted = [symbol for symbol, at in in_turn if at and at > since]
        held = [symbol for symbol, _ in in_turn if symbol not in wanted]
        return [*wanted, *held[:MAX_HELD]][:MAX_MARKETS]

    def handle(self, socket: "Socket", signals: list[Signal]) -> float:
        if (left := self._written_at + WRITE_SECONDS - monotonic()) > 0:
            return left
        if self._rows is None:
            rows = StreamedQuote.objects.filter(venue=self.account.venue, symbol__in=self.symbols)
            self._rows = {socket.name_in_ticks(row.symbol): row for row in rows}
        changed = [
            _updated(row, tick, arrived_at)
            for tick, arrived_at in socket.take_ticks()
            if (row := self._rows.get(tick.market_id))
        ]
        if changed:
            with quick_write(lock_of(self.account.venue)):
                sql.save_all(changed, "bid", "ask", "at")
        self._written_at = monotonic()
        return WRITE_SECONDS

    def on_failure(self) -> None:
        with quick_write(lock_of(self.account.venue)):
            StreamedQuote.objects.filter(venue=self.account.venue, at__isnull=False).update(at=None)


def _updated(row: StreamedQuote, tick: Tick, arrived_at: datetime) -> StreamedQuote:
    """A tick that is empty, crossed or unreadable leaves the market without a streamed quote."""
    row.bid = row.ask = row.at = None
    with suppress(ValueError, ArithmeticError, TypeError):
        bid, ask = above_zero(tick.bid), above_zero(tick.ask)
        if bid and ask and bid <= ask:
            # A stream that has fallen behind shows it in the venue's own times.
            row.bid, row.ask, row.at = bid, ask, min(arrived_at, _time_of(tick.at) or arrived_at)
    return row


def _time_of(stated: Any) -> datetime | None:
    if stated is None:
        return None
    return moment(int(stated)) if str(stated).isdecimal() else datetime.fromisoformat(stated)


def _lacking_a_band(venue: str) -> QuerySet[StreamedQuote]:
    now, half = timezone.now(), BAND_FRESH_FOR / 2
    traded = StreamedQuote.objects.filter(venue=venue, wanted_at__gt=now - WANTED_FOR)
    return traded.filter(at__gt=now - FRESH_FOR).exclude(
        band_read_at__range=(now - half, now + half)
    )


def _find_bands() -> list[Work]:
    return [
        Work(venue, venue, partial(_read_bands, account))
        for venue, account in _account_at_each_venue().items()
        if _lacking_a_band(venue).exists()
    ]


BANDS_JOB = Job("price bands", _find_bands)


def _read_bands(account: Account) -> timedelta | None:
    """No stream gives the price that a band is set around, and an order would have to read it."""
    venue = venue_for(account, None)
    try:
        for row in _lacking_a_band(account.venue)[:BANDS_A_TURN]:
            with calling_as(Caller(is_background=True)):
                if not read_band_price(venue, account.venue, row.symbol):
                    # So that it is not asked for again at once.
                    store_band_price(account.venue, row.symbol, None, timezone.now())
    except Problem:
        return BAND_FRESH_FOR
    return None
