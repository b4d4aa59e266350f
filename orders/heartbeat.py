"""Whether any tracker is running."""

from datetime import datetime, timedelta

from django.utils import timezone

from orders.models import Heartbeat
from sibyl.core.locks import quick_write

EVERY = timedelta(seconds=3)
LATE_AFTER = timedelta(seconds=15)


def beat() -> None:
    if not _beat_within(EVERY):
        with quick_write():
            Heartbeat(pk=1, at=timezone.now()).save()


def tracking_is_late() -> bool:
    return not _beat_within(LATE_AFTER)


def has_beaten_since(moment: datetime) -> bool:
    """Whether a worker has run since then, and has not missed a beat."""
    now = timezone.now()
    return Heartbeat.objects.filter(at__gt=max(moment, now - 2 * EVERY), at__lte=now).exists()


def _beat_within(span: timedelta) -> bool:
    now = timezone.now()
    return Heartbeat.objects.filter(at__range=(now - span, now + span)).exists()
