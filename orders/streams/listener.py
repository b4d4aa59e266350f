"""The life of one connection: open it, note its state, and say when to try again after it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import timedelta
from queue import Empty
from time import monotonic
from typing import TYPE_CHECKING, ClassVar

from django.db import connection
from django.utils import timezone

from orders.models import Stream
from orders.venues import dialect_of, venue_for
from orders.venues.causes import Cause
from orders.venues.ccxt_base import CcxtVenue
from orders.venues.pacing import Caller, calling_as
from orders.venues.streams.dialect import Closed, Signal, Subscribed
from sibyl.access.directory import directory
from sibyl.access.models import Account
from sibyl.core import leases, sql
from sibyl.core.connections import release_connection
from sibyl.core.errors import Problem
from sibyl.core.jobs import stopping
from sibyl.core.locks import quick_write
from sibyl.core.waits import backoff

if TYPE_CHECKING:
    from orders.venues.streams.socket import Socket

FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=1), timedelta(minutes=1)
# Venues lock a key out after repeated refusals, and that would stop its orders too.
AFTER_A_REFUSAL = timedelta(minutes=15)
REFUSALS = (Cause.BAD_KEY.code, Cause.NO_PERMISSION.code)
AFTER_A_RATE_LIMIT = timedelta(minutes=5)
# A connection that lasted this long was no failure.
STEADY = timedelta(minutes=1)
SUBSCRIBE_SECONDS = 20
# How often a listener looks for a reason to end, and how often it shows that it is alive.
CHECK_SECONDS, HEARTBEAT_SECONDS = 3, 12
IDLE_PAUSE = timedelta(seconds=2)
MAX_SIGNALS = 5_000

# An end that Sibyl chose, and that is no fault.
PLANNED = Closed("")
UNCONFIRMED = Closed("The venue did not confirm the subscription.")


def is_due(stream: Stream | None, account: Account) -> bool:
    if stream is None or stream.retry_at is None or stream.keys_used != account.keys_digest:
        return True
    # A longer wait than any was set before the clock was put back.
    return not timedelta(0) < stream.retry_at - timezone.now() <= AFTER_A_REFUSAL


class Listener(ABC):
    """It runs as one turn of a job, so its lease keeps other workers off the stream."""

    is_private: ClassVar[bool]

    def __init__(self, key: str, account: Account) -> None:
        self.key, self.account, self.is_live = key, account, False
        self.symbols: Sequence[str] = ()

    @abstractmethod
    def markets_in_use(self) -> list[str] | None:
        """What to subscribe to, the most needed first. None if one subscription covers all."""

    @abstractmethod
    def handle(self, socket: "Socket", signals: list[Signal]) -> float:
        """Act on any signals, and return the most seconds to wait for more."""

    def on_live(self) -> None:
        return

    def on_failure(self) -> None:
        return

    def check(self) -> Closed | None:
        """A reason to end the connection, if there is one."""
        now = directory().find_account(self.account.pk)
        if not (now and dialect_of(now) and now.keys_digest == self.account.keys_digest):
            return PLANNED
        in_use = self._listed_markets()
        return None if in_use is None or (in_use and {*in_use} <= {*self.symbols}) else PLANNED

    def run(self) -> timedelta | None:
        if not is_due(sql.row_where(Stream, key=self.key), self.account):
            return None
        try:
            with calling_as(Caller(is_background=True)):
                if (symbols := self._listed_markets()) == []:
                    self.note(state=Stream.State.IDLE, detail="")
                    return IDLE_PAUSE
                self.symbols = symbols or ()
                socket = self._venue().listen(self.symbols, is_private=self.is_private)
            with closing(socket):
                ending = self._listen(socket)
        except Problem as problem:
            ending = Closed(problem.detail, is_refusal=problem.code in REFUSALS)
        except Exception:
            self._note_end(Closed("Sibyl failed to follow it."))
            raise
        self._note_end(ending)
        return None

    def note(self, **values: object) -> None:
        with quick_write(self.key):
            Stream.objects.update_or_create(
                key=self.key, defaults=values | {"seen_at": timezone.now()}
            )

    def _venue(self) -> CcxtVenue:
        venue = venue_for(self.account, None)
        assert isinstance(venue, CcxtVenue)
        return venue

    def _listed_markets(self) -> list[str] | None:
        if not (in_use := self.markets_in_use()):
            return in_use
        listed = self._venue().markets()
        return [symbol for symbol in in_use if symbol in listed]

    def _listen(self, socket: "Socket") -> Closed:
        started = checked_at = beat_at = monotonic()
        seconds = 0.0
        while not stopping.is_set():
            signals = _next_signals(socket, seconds)
            if any(isinstance(signal, Subscribed) for signal in signals):
                self.is_live = True
                fresh = {"live_since": timezone.now(), "unannounced": None, "detail": ""}
                self.note(state=Stream.State.LIVE, keys_used=self.account.keys_digest, **fresh)
                self.on_live()
            seconds = self.handle(socket, signals)
            if closed := next((each for each in signals if isinstance(each, Closed)), None):
                return closed
            if not self.is_live and monotonic() - started > SUBSCRIBE_SECONDS:
                return UNCONFIRMED
            if monotonic() - beat_at >= HEARTBEAT_SECONDS:
                if not leases.renew():
                    return PLANNED
                beat_at = monotonic()
                if self.is_live:
                    self.note()
            if monotonic() - checked_at >= CHECK_SECONDS:
                if ending := self.check():
                    return ending
                checked_at = monotonic()
                # Most accounts are quiet, and each open connection takes files and memory.
                connection.close()
        return PLANNED

    def _note_end(self, ending: Closed) -> None:
        if not leases.renew():
            return  # Another worker has the stream now.
        stream, now = sql.row_where(Stream, key=self.key), timezone.now()
        was_steady = stream and stream.live_since and now - stream.live_since > STEADY
        failures = stream.failures if stream and not was_steady else 0
        wait = backoff(FIRST_RETRY, failures, LONGEST_WAIT)
        if ending.is_refusal or ending.is_rate_limit:
            wait = AFTER_A_REFUSAL if ending.is_refusal else AFTER_A_RATE_LIMIT
        self.note(
            state=Stream.State.REFUSED if ending.is_refusal else Stream.State.DOWN,
            detail=ending.why,
            live_since=None,
            failures=failures + (ending is not PLANNED),
            retry_at=None if ending is PLANNED else now + wait,
            keys_used=self.account.keys_digest,
        )
        if ending is not PLANNED:
            self.on_failure()


def _next_signals(socket: "Socket", seconds: float) -> list[Signal]:
    signals: list[Signal] = []
    release_connection()
    with suppress(Empty):
        signals.append(socket.signals.get(timeout=seconds))
        while len(signals) < MAX_SIGNALS:
            signals.append(socket.signals.get_nowait())
    return signals
