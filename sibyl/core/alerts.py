"""Deliver queued alerts through Apprise, in the background so that no order waits for them."""

import hashlib
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet
from django.utils import timezone

from sibyl.core.connections import release_connection
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import quick_write
from sibyl.core.models import Alert
from sibyl.core.waits import backoff

FIRST_RETRY = timedelta(seconds=1)
LONGEST_WAIT = timedelta(minutes=1)
# How long a worker's claim on an alert lasts. If the worker dies, the alert is then retried.
CLAIM = timedelta(minutes=1)
BATCH = 50


def check_destinations() -> None:
    for number, url in enumerate(settings.SIBYL_ALERT_URLS, 1):
        if not _notifier(url):
            raise ImproperlyConfigured(f"Apprise cannot use URL {number} in SIBYL_ALERT_URLS.")


def _find_work() -> list[Work]:
    return [Work("all", "all", _deliver_due)] if _due().exists() else []


# Each alert is claimed by its own row, so that a dead worker holds up only the one that it had.
JOB = Job("alerts", _find_work, needs_lease=False)


def _due() -> QuerySet[Alert]:
    return Alert.objects.filter(next_attempt_at__lte=timezone.now())


def _deliver_due() -> None:
    # Try a failing destination only once per batch, so that it does not delay the others. Send the
    # least-tried alerts first, so that one that always fails cannot starve the rest.
    down: set[str] = set()
    for alert in _due().select_related("event").order_by("attempts", "id")[:BATCH]:
        with quick_write("alerts"):
            claimed = _due().filter(pk=alert.pk).update(next_attempt_at=timezone.now() + CLAIM)
        if claimed:
            alert.refresh_from_db()
            _deliver(alert, down)


def _deliver(alert: Alert, down: set[str]) -> None:
    event, urls = alert.event, settings.SIBYL_ALERT_URLS
    body = f"{event.subject}\n{event.reason}\nBy {event.actor}, {event.at:%Y-%m-%d %H:%M:%S} UTC"
    waiting, was_tried = 0, False
    for url in urls:
        digest = hashlib.sha256(f"{settings.SECRET_KEY}{url}".encode()).hexdigest()[:16]
        if digest in alert.delivered_to:
            continue
        was_tried |= url not in down
        release_connection()
        # As text, so that a trader's words are escaped for services that take markup.
        if url not in down and _notifier(url).notify(body, f"Sibyl: {alert}", "warning", "text"):
            alert.delivered_to.append(digest)
        else:
            down.add(url)
            waiting += 1
    if not urls and alert.attempts:
        # An earlier attempt had destinations. Keep the alert through a restart without the setting.
        alert.next_attempt_at = timezone.now() + LONGEST_WAIT
    elif waiting:
        alert.attempts += was_tried
        wait = backoff(FIRST_RETRY, alert.attempts, LONGEST_WAIT)
        alert.next_attempt_at = timezone.now() + wait
        alert.outcome = f"{waiting} of {len(urls)} destinations did not take it. Retrying."
    else:
        alert.attempts, alert.next_attempt_at = alert.attempts + bool(urls), None
        alert.outcome = "Delivered." if urls else "Not sent: SIBYL_ALERT_URLS is not set."
    with quick_write("alerts"):
        alert.save()


def _notifier(url: str) -> Any:
    # Apprise is slow to import, and many installs set no destination.
    import apprise

    return apprise.Apprise([url])
