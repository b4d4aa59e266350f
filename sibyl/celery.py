"""The only periodic task. The database says what is due, so lost or extra ticks are harmless."""

import os
import sys
from typing import Any

import django
import django.conf
from celery import Celery, signals
from django.db import close_old_connections

# `celery -A sibyl` starts here. Not setdefault: a shell may hold another project's settings.
if not django.conf.settings.configured:
    os.environ["DJANGO_SETTINGS_MODULE"] = "sibyl.settings"
    django.setup()

from orders.bots import cancels
from orders.controls import kill_switch, kill_worker, market_lists
from orders.controls.fallback_worker import run_essential_steps
from orders.imports import worker as import_worker
from orders.ledger import chain_heads, marks, pegs, posting, transfers
from orders.plans import watcher
from orders.plans.confirm import lapse_reviews
from orders.reconciliation import compare
from orders.streams import accounts, balances, quotes
from orders.tracking import heartbeat, paused_on_demo, wake_ups
from orders.webhooks import delivery
from sibyl.core.jobs import Runner, run_step, stopping
from sibyl.core.memory import collect_garbage_little_and_often

app = Celery("sibyl")
app.config_from_object("django.conf:settings", namespace="CELERY")

runner = Runner()
JOBS = (
    wake_ups.JOB,
    watcher.watch_job_for(runner),
    watcher.PRICES_JOB,
    cancels.JOB,
    paused_on_demo.JOB,
    accounts.job_for(runner),
    quotes.JOB,
    quotes.BANDS_JOB,
    balances.JOB,
    delivery.JOB,
    import_worker.JOB,
    compare.JOB,
    posting.JOB,
    marks.JOB,
    pegs.JOB,
    market_lists.JOB,
    delivery.EXPIRY,
)


def track() -> None:
    # Replace broken connections, so that the worker recovers from a database outage.
    close_old_connections()
    # Pages and the fallback worker take the heartbeat to mean that these steps are running.
    if run_essential_steps(runner):
        run_step("heartbeat", _beat)
    for job in JOBS:
        runner.tick(job)
    run_step("kills' progress", kill_switch.announce_progress)
    run_step("plans' reviews", lapse_reviews)
    run_step("transfers", transfers.correct_arrivals)
    run_step("chain head", chain_heads.announce_if_due)


def _beat() -> None:
    heartbeat.beat(at_every_tick=kill_worker.unfinished_targets().exists())


def finish_work_in_flight(**kwargs: Any) -> None:
    stopping.set()
    runner.stop()


def tune_the_interpreter(**kwargs: Any) -> None:
    # While one thread parses a long list, another waits this long after each of its queries.
    sys.setswitchinterval(0.001)
    collect_garbage_little_and_often()


def keep_djangos_logging(**kwargs: Any) -> None:
    """With any receiver on this signal, Celery leaves the loggers alone."""


app.task(track, name="track")
signals.worker_init.connect(tune_the_interpreter)
signals.worker_shutdown.connect(finish_work_in_flight)
signals.setup_logging.connect(keep_djangos_logging)
