"""Run kills in the web process whenever no worker's heartbeat is seen."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from django.utils import timezone

from orders.controls import kill_worker
from orders.execution.timeouts import apply_timeouts
from orders.tracking import heartbeat, poller
from sibyl.core import alerts
from sibyl.core.jobs import as_job

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5


class FallbackWorker:
    def __init__(self) -> None:
        self._asked, self._starting = threading.Event(), threading.Lock()
        self._asked_at: datetime | None = None

    def start(self) -> None:
        """Work in a background thread until every kill has finished."""
        with self._starting:
            is_first, self._asked_at = self._asked_at is None, timezone.now()
            self._asked.set()
            if is_first:
                threading.Thread(target=self._run, name="fallback", daemon=True).start()

    def _run(self) -> None:
        threads = ThreadPoolExecutor(kill_worker.THREADS, thread_name_prefix="fallback")
        while self._asked.wait():
            while self._tick(threads):
                self._asked.wait(TICK_SECONDS)

    def _tick(self, threads: ThreadPoolExecutor) -> bool:
        """Run one round. Return whether any kill may still be unfinished."""
        self._asked.clear()
        with as_job(logger, "The fallback worker"):
            if not kill_worker.unfinished_targets().exists():
                return False
            assert self._asked_at
            if not heartbeat.worker_has_kill(self._asked_at):
                kill_worker.tick(threads)
                apply_timeouts()
                poller.tick(threads)
                alerts.tick(threads)
        return True


fallback_worker = FallbackWorker()
