"""Make background work due again after the clock was put back.

Each schedule has a longest wait. A time beyond that was set while the clock was fast.
"""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from orders.controls.kill_worker import unfinished_targets
from orders.imports import worker as import_worker
from orders.models import Import, Kill, PollingState
from orders.tracking import fetch_fills, schedule
from sibyl.access.models import Account
from sibyl.core import alerts
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import write_lock
from sibyl.core.models import Alert

# Longer than any wait that does not follow a failure, and than the skew between two servers.
USUAL_WAIT = timedelta(minutes=1)


def _too_far_ahead() -> list[tuple["QuerySet[Any]", str]]:
    """The rows that are scheduled too far ahead, each with the name of the time to reset."""
    now, accounts = timezone.now(), Account.objects.order_by()
    soon = now + USUAL_WAIT
    polled = PollingState.objects.filter(account__in=accounts)
    longest = Q(failed_at__gt=soon) | Q(next_check_at__gt=soon + schedule.LONGEST_WAIT)
    checks = polled.filter(Q(failures=0) | longest, next_check_at__gt=soon)
    longest = Q(fills_due_at__gt=soon + fetch_fills.LONGEST_WAIT)
    fills = polled.filter(Q(fill_imports=0) | longest, fills_due_at__gt=soon)
    longest = Q(next_run_at__gt=soon + import_worker.LONGEST_WAIT)
    imports = Import.objects.filter(Q(failures=0) | longest, next_run_at__gt=soon)
    # The kill job sees to the targets that have an error, as they may be waiting out a ban.
    cancels = unfinished_targets().filter(next_try_at__gt=soon, last_error="")
    return [
        (checks, "next_check_at"),
        (fills, "fills_due_at"),
        (imports, "next_run_at"),
        (cancels, "next_try_at"),
        (unfinished_targets().filter(next_read_at__gt=soon), "next_read_at"),
        (Kill.objects.filter(alert_at__gt=soon + USUAL_WAIT), "alert_at"),
        (Alert.objects.filter(next_attempt_at__gt=soon + alerts.LONGEST_WAIT), "next_attempt_at"),
    ]


def reset_future_times() -> None:
    for rows, field in _too_far_ahead():
        if rows.exists():
            with write_lock():
                rows.update(**{field: timezone.now()})


def _run() -> timedelta:
    reset_future_times()
    return timedelta(seconds=5)


JOB = Job("clock", lambda: [Work("all", "all", _run)])
