"""One thread that serves every request which waits for events.

It polls the database, which works alike on SQLite and PostgreSQL and with any number of processes.
While nothing happens that is one read of an index in each round, however many wait.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection
from django.http import HttpResponse

from sibyl.core.responses import error_response
from sibyl.core.waiting import Round, Waiter

logger = logging.getLogger(__name__)

ROUND_SECONDS = 0.02
# Waiters share the processor with orders. Once they have used this much time beyond their share,
# rounds come less often, so that each carries more events.
SHARE, BURST_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 0.05, 0.4
# About what a part costs outside this thread. An answered long poll is soon asked again.
PART_SECONDS, ANSWER_SECONDS = 0.0001, 0.002

Part = bytes | HttpResponse


class Hub:
    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self._is_stopping = is_stopping
        self._waiting: dict[Waiter, asyncio.Future[Part]] = {}
        self._lock, self._is_running = threading.Lock(), False

    async def next_part(self, waiter: Waiter) -> Part:
        """A waiter is polled only during this call, so a slow client has nothing queued for it."""
        part: asyncio.Future[Part] = asyncio.get_running_loop().create_future()
        with self._lock:
            self._waiting[waiter] = part
            if not self._is_running:
                threading.Thread(target=self._run, name="hub", daemon=True).start()
                self._is_running = True
        try:
            return await part
        finally:
            with self._lock:
                self._waiting.pop(waiter, None)

    def _run(self) -> None:
        owed, pause = 0.0, ROUND_SECONDS
        try:
            while waiting := self._waiters_after(pause):
                started = time.thread_time()
                parts = self._serve(waiting)
                # Only a round that delivers something counts.
                owed += (time.thread_time() - started) * bool(parts) + sum(map(_cost_of, parts))
                pause = min(
                    max((owed - BURST_SECONDS) / SHARE, ROUND_SECONDS), LONGEST_PAUSE_SECONDS
                )
                owed = min(max(owed - pause * SHARE, 0), BURST_SECONDS)
        finally:
            connection.close()

    def _waiters_after(self, pause: float) -> list[Waiter]:
        time.sleep(pause)
        with self._lock:
            self._is_running = bool(self._waiting)
            return list(self._waiting)

    def _serve(self, waiting: list[Waiter]) -> list[Part]:
        round = Round(is_last=self._is_stopping())
        ready: dict[Waiter, Part] = {}
        for place, waiter in enumerate(waiting):
            try:
                if (part := waiter.poll(round)) is not None:
                    ready[waiter] = part
            except Exception as error:
                logger.exception("Serving a request that waits for events failed")
                # Without the database, each of the others would only wait and fail too.
                is_outage = isinstance(error, InterfaceError | OperationalError)
                ready |= dict.fromkeys(waiting[place:] if is_outage else [waiter], _failure())
                connection.close()
                if is_outage:
                    break
        with self._lock:
            found = [(self._waiting.pop(each, None), part) for each, part in ready.items()]
        if parts := [(future, part) for future, part in found if future]:
            parts[0][0].get_loop().call_soon_threadsafe(_hand_over, parts)
        return list(ready.values())


def _cost_of(part: Part) -> float:
    return PART_SECONDS if isinstance(part, bytes) else ANSWER_SECONDS


def _hand_over(parts: list[tuple[asyncio.Future[Part], Part]]) -> None:
    for future, part in parts:
        if not future.done():
            future.set_result(part)


def _failure() -> HttpResponse:
    return error_response(500, "server_error", "Sibyl failed. Repeating the request is safe.")
