"""The only periodic task. The database says what is due, so lost or extra ticks are harmless."""

import os
from typing import Any

import django
import django.conf
from celery import Celery, signals
from django.db import close_old_connections

# `celery -A sibyl` starts here. Not setdefault: a shell may hold another project's settings.
if not django.conf.settings.configured:
    os.environ["DJANGO_SETTINGS_MODULE"] = "sibyl.settings"
    django.setup()

from orders.controls import kill_worker, market_lists
from orders.controls.fallback_worker import run_essential_steps
from orders.imports import worker as import_worker
from orders.ledger import marks, snapshots
from orders.tracking import heartbeat
from sibyl.core.jobs import Runner, run_step

app = Celery("sibyl")
app.config_from_object("django.conf:settings", namespace="CELERY")

runner = Runner()


def track() -> None:
    # Replace broken connections, so that the worker recovers from a database outage.
    close_old_connections()
    # Pages and the fallback worker take the heartbeat to mean that these steps are running.
    if run_essential_steps(runner):
        run_step("heartbeat", _beat)
    for job in (import_worker.JOB, marks.JOB, market_lists.JOB):
        runner.tick(job)
    run_step("positions", snapshots.post_backlog)


def _beat() -> None:
    heartbeat.beat(at_every_tick=kill_worker.unfinished_targets().exists())


def finish_work_in_flight(**kwargs: Any) -> None:
    runner.stop()


def keep_djangos_logging(**kwargs: Any) -> None:
    """With any receiver on this signal, Celery leaves the loggers alone."""


app.task(track, name="track")
signals.worker_shutdown.connect(finish_work_in_flight)
signals.setup_logging.connect(keep_djangos_logging)
