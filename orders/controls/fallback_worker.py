"""Run kills in the web process whenever no worker's heartbeat is seen."""

import logging
import threading
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Max
from django.utils import timezone

from orders.controls import clock, kill_worker
from orders.execution.timeouts import apply_timeouts
from orders.imports import worker as import_worker
from orders.models import Import, Kill
from orders.plans import protection, watcher
from orders.tracking import heartbeat, poller
from sibyl.core import alerts
from sibyl.core.jobs import Runner, run_step

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
DISCOVERY_AWAITED = timedelta(hours=1)


def run_essential_steps(runner: Runner) -> bool:
    """Run the steps that a kill depends on, for the worker or in its place.

    Return whether all that cancel and track orders succeeded.
    """
    succeeded = [
        runner.tick(kill_worker.JOB),
        run_step("timeouts", apply_timeouts),
        runner.tick(poller.JOB),
        # What a canceled entry has bought still needs its stop.
        runner.tick(watcher.JOB),
    ]
    run_step("overdue kills", kill_worker.alert_if_overdue)
    run_step("unprotected holdings", protection.alert_if_unprotected)
    runner.tick(alerts.JOB)
    runner.tick(clock.JOB)
    return all(succeeded)


def _awaits_discovery() -> bool:
    """Whether a recent kill cannot say that it is clear until discovery has read an account."""
    recent = Kill.objects.filter(confirmed_at__gt=timezone.now() - DISCOVERY_AWAITED)
    at = recent.aggregate(at=Max("confirmed_at"))["at"]
    running = Import.objects.filter(kind=Import.Kind.DISCOVERY, next_run_at__isnull=False)
    return bool(at) and running.exclude(read_up_to__gte=at).exists()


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
        """Run one round. Return whether any kill may still need work."""
        self._asked.clear()
        try:
            is_unfinished, awaits_discovery = (
                kill_worker.unfinished_targets().exists(),
                _awaits_discovery(),
            )
            if not (is_unfinished or awaits_discovery):
                return False
            assert self._asked_at
            if is_unfinished and not heartbeat.worker_has_kill(self._asked_at):
                run_essential_steps(runner)
            if awaits_discovery and heartbeat.tracking_is_late():
                runner.tick(import_worker.JOB)
        except Exception:
            logger.exception("The fallback worker failed")
        finally:
            connection.close()
        return True


fallback_worker = FallbackWorker()
