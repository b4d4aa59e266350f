"""Celery's worker and beat as threads of this process."""

import os
import signal
import threading

from celery.beat import EmbeddedService
from celery.worker import state

from sibyl.celery import app, job_threads, tracker_threads


class EmbeddedWorker:
    def __init__(self) -> None:
        self.has_died = False
        self._worker = threading.Thread(target=self._work, name="worker", daemon=True)
        self._beat = EmbeddedService(app, thread=True, scheduler_cls="celery.beat:Scheduler")

    def start(self) -> None:
        self._worker.start()
        self._beat.start()

    def stop(self) -> None:
        """Wait for the checks in flight."""
        state.should_stop = 0
        if self._worker.is_alive():
            # The worker notices at its next message, so beat stops after it.
            self._worker.join()
            self._beat.stop()
        for threads in (tracker_threads, job_threads):
            threads.shutdown(cancel_futures=True)

    def _work(self) -> None:
        try:
            app.WorkController(
                pool_cls="solo", without_heartbeat=True, without_mingle=True, without_gossip=True
            ).start()
        finally:
            if state.should_stop is None:
                # Better no server than one that takes orders and follows none.
                self.has_died = True
                os.kill(os.getpid(), signal.SIGTERM)
