"""The only periodic task. The database says what is due, so lost or extra ticks are harmless."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import django
import django.conf
from celery import Celery, signals
from django.db import InterfaceError, OperationalError, close_old_connections

# `celery -A sibyl` starts here. Not setdefault: a shell may hold another project's settings.
if not django.conf.settings.configured:
    os.environ["DJANGO_SETTINGS_MODULE"] = "sibyl.settings"
    django.setup()

from orders.controls import kill_worker, market_lists
from orders.execution.timeouts import apply_timeouts
from orders.imports import worker as import_worker
from orders.ledger import marks, snapshots
from orders.tracking import heartbeat, poller
from sibyl.core import alerts

logger = logging.getLogger(__name__)

app = Celery("sibyl")
app.config_from_object("django.conf:settings", namespace="CELERY")

tracker_threads = ThreadPoolExecutor(poller.THREADS, thread_name_prefix="tracker")
# Threads of their own, so that imports and alerts never hold up tracking.
job_threads = ThreadPoolExecutor(4, thread_name_prefix="jobs")
kill_threads = ThreadPoolExecutor(kill_worker.THREADS, thread_name_prefix="kills")
price_threads = ThreadPoolExecutor(8, thread_name_prefix="prices")


def track() -> None:
    # Replace broken connections, so that the worker recovers from a database outage.
    close_old_connections()
    succeeded = [
        run_step("kills", lambda: kill_worker.tick(kill_threads)),
        run_step("timeouts", apply_timeouts),
        run_step("tracking", lambda: poller.tick(tracker_threads)),
    ]
    # Pages and the fallback worker take the heartbeat to mean that these three are running.
    if all(succeeded):
        run_step("heartbeat", _beat)
    run_step("alerts", lambda: alerts.tick(job_threads))
    run_step("imports", lambda: import_worker.tick(job_threads))
    run_step("prices", lambda: marks.tick(price_threads))
    run_step("market lists", lambda: market_lists.tick(price_threads))
    run_step("positions", snapshots.post_backlog)


def run_step(name: str, step: Callable[[], object]) -> bool:
    """Run a step and return whether it succeeded, so that later steps run even if it fails."""
    try:
        step()
    except (InterfaceError, OperationalError):
        # The database is down or busy, so each later step would only wait and fail too.
        raise
    except Exception:
        logger.exception("The worker's step for %s failed", name)
        return False
    return True


def _beat() -> None:
    heartbeat.beat(at_every_tick=kill_worker.unfinished_targets().exists())


def finish_work_in_flight(**kwargs: Any) -> None:
    for threads in (kill_threads, tracker_threads, job_threads, price_threads):
        threads.shutdown(cancel_futures=True)


def keep_djangos_logging(**kwargs: Any) -> None:
    """With any receiver on this signal, Celery leaves the loggers alone."""


app.task(track, name="track")
signals.worker_shutdown.connect(finish_work_in_flight)
signals.setup_logging.connect(keep_djangos_logging)
