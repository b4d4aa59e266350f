"""Celery's worker and beat as threads of this process."""

import os
import signal
import threading

from celery.beat import EmbeddedService
from celery.worker import state

from sibyl.celery import app, finish_work_in_flight

NOTICE_SECONDS = 3


class EmbeddedWorker:
    def __init__(self) -> None:
        self.has_died = False
        # Django's checks would load every page and schema into this process too.
        os.environ["CELERY_SKIP_CHECKS"] = "1"
        self._worker = threading.Thread(target=self._work, name="worker", daemon=True)
        # Embedded, beat ignores the setting, and would keep its schedule in files.
        scheduler = app.conf.beat_scheduler
        self._beat = EmbeddedService(app, thread=True, scheduler_cls=scheduler)

    def start(self) -> None:
        self._worker.start()
        self._beat.start()

    def stop(self) -> None:
        """Stop the worker, and wait for its running jobs to finish."""
        state.should_stop = 0
        if self._worker.is_alive():
            # The worker sees the flag at its next message. If Redis is down, no message arrives,
            # but no tick is running either, so the wait can time out.
            self._worker.join(NOTICE_SECONDS)
        finish_work_in_flight()

    def _work(self) -> None:
        try:
            alone = {"without_heartbeat": True, "without_mingle": True, "without_gossip": True}
            app.WorkController(use_eventloop=False, **alone).start()
        finally:
            if state.should_stop is None:
                # Stop the server too, so that it does not take orders that nothing tracks.
                self.has_died = True
                os.kill(os.getpid(), signal.SIGTERM)
