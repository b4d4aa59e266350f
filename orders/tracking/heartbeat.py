"""Whether any tracker is running."""

from datetime import datetime, timedelta

from django.utils import timezone

from orders.models import Heartbeat
from sibyl.core.locks import quick_write

EVERY = timedelta(seconds=3)
LATE_AFTER = timedelta(seconds=15)
MISSED_TICKS = timedelta(seconds=2)


def beat(*, at_every_tick: bool = False) -> None:
    if at_every_tick or not _beat_within(EVERY):
        with quick_write("heartbeat"):
            Heartbeat(pk=1, at=timezone.now()).save()


def tracking_is_late() -> bool:
    return not _beat_within(LATE_AFTER)


def worker_has_kill(confirmed_at: datetime) -> bool:
    """Whether a worker is running the kill, or may be about to.

    During a kill, a worker writes its heartbeat at every tick.
    """
    is_new = abs(timezone.now() - confirmed_at) < MISSED_TICKS
    return _beat_within(EVERY + MISSED_TICKS if is_new else MISSED_TICKS)


def _beat_within(span: timedelta) -> bool:
    now = timezone.now()
    return Heartbeat.objects.filter(at__range=(now - span, now + span)).exists()
