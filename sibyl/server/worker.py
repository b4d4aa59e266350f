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
        """Wait for the checks in flight."""
        state.should_stop = 0
        if self._worker.is_alive():
            # It notices at its next message. Without Redis none comes, and no tick is running.
            self._worker.join(NOTICE_SECONDS)
        finish_work_in_flight()

    def _work(self) -> None:
        try:
            alone = {"without_heartbeat": True, "without_mingle": True, "without_gossip": True}
            app.WorkController(use_eventloop=False, **alone).start()
        finally:
            if state.should_stop is None:
                # Better no server than one that takes orders and follows none.
                self.has_died = True
                os.kill(os.getpid(), signal.SIGTERM)
