"""Run kills in the web process whenever no worker's heartbeat is seen."""

import logging
import threading
from datetime import datetime

from django.db import connection
from django.utils import timezone

from orders.controls import clock, kill_worker
from orders.execution.timeouts import apply_timeouts
from orders.tracking import heartbeat, poller
from sibyl.core import alerts
from sibyl.core.jobs import Runner, run_step

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5


def run_essential_steps(runner: Runner) -> bool:
    """Run the steps that a kill depends on, for the worker or in its place.

    Return whether all that cancel and track orders succeeded.
    """
    succeeded = [
        runner.tick(kill_worker.JOB),
        run_step("timeouts", apply_timeouts),
        runner.tick(poller.JOB),
    ]
    run_step("overdue kills", kill_worker.alert_if_overdue)
    runner.tick(alerts.JOB)
    runner.tick(clock.JOB)
    return all(succeeded)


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
        runner = Runner()
        while self._asked.wait():
            while self._tick(runner):
                self._asked.wait(TICK_SECONDS)

    def _tick(self, runner: Runner) -> bool:
        """Run one round. Return whether any kill may still be unfinished."""
        self._asked.clear()
        try:
            if not kill_worker.unfinished_targets().exists():
                return False
            assert self._asked_at
            if not heartbeat.worker_has_kill(self._asked_at):
                run_essential_steps(runner)
        except Exception:
            logger.exception("The fallback worker failed")
        finally:
            connection.close()
        return True


fallback_worker = FallbackWorker()
