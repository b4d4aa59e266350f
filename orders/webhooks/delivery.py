"""Deliver each webhook's events one after another, each until the receiver has accepted it."""

import json
import logging
from datetime import timedelta
from functools import partial
from http import HTTPStatus
from time import monotonic

from django.db.models import Q, QuerySet
from django.utils import timezone

from orders.api.event_data import data_of
from orders.lifecycle.event_reader import EventReader, audience_of
from orders.webhooks.sending import post
from sibyl.access.models import Webhook, WebhookDelivery
from sibyl.access.webhooks import signing_key, switch_off
from sibyl.core import events, leases, sql
from sibyl.core.audit import SIBYL
from sibyl.core.errors import Gone, Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import quick_write
from sibyl.core.models import Event, Install
from sibyl.core.schemas import ApiEncoder
from sibyl.core.waiting import Round
from sibyl.core.waits import backoff

logger = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=2), timedelta(hours=1)
RETRIED_FOR = timedelta(days=1)
# A turn starts no delivery after this long, so that the server can stop.
TURN_SECONDS = 3
LOCK = "webhooks"


def _find_work() -> list[Work]:
    due = _due().filter(cursor__lt=sql.latest_event_id()).values_list("pk", flat=True)
    # Each is a group of its own, so a receiver that hangs holds up no other.
    return [Work(str(pk), str(pk), partial(_deliver_next, pk)) for pk in due]


JOB = Job("webhooks", _find_work)


def _due() -> QuerySet[Webhook]:
    now = timezone.now()
    # A time beyond the longest wait was set before the clock was put back.
    is_due = Q(next_attempt_at__lte=now) | Q(next_attempt_at__gt=now + 2 * LONGEST_WAIT)
    return Webhook.objects.filter(is_due)


def _deliver_next(webhook_id: int) -> None:
    ends_at, still_due = monotonic() + TURN_SECONDS, _due().filter(pk=webhook_id)
    while (webhook := still_due.first()) and monotonic() < ends_at:
        round = Round()
        audience = audience_of(webhook.user_id, round)
        if not (audience.is_officer or audience.modes):
            return switch_off(webhook, f"{webhook.user} is inactive or has no role.", actor=SIBYL)
        try:
            reader = EventReader(webhook.user_id, webhook.cursor, webhook.types)
            found = reader.read(round, most=1)
        except Gone:
            why = "Events that it had yet to get have been dropped."
            return switch_off(webhook, why, actor=SIBYL, alert=True)
        if found and not _deliver(webhook, found[0], round):
            return None
        with quick_write(LOCK):
            Webhook.objects.filter(pk=webhook.pk, cursor=webhook.cursor).update(
                cursor=reader.cursor
            )
        if not (reader.is_behind(round) and leases.renew()):
            return None
    return None


def _deliver(webhook: Webhook, event: Event, round: Round) -> bool:
    """Return whether the webhook is done with this event."""
    try:
        if not (data := data_of(event, round)):
            return True
        shown = {"id": event.pk, "type": event.type, "timestamp": event.at, "at": event.at}
        body = json.dumps(shown | {"data": data}, cls=ApiEncoder).encode()
        message_id = f"msg_{Install.objects.get().pk.hex[:8]}_{webhook.pk}_{event.pk}"
        status = post(webhook.url, signing_key(webhook), message_id, body)
        outcome = f"HTTP {status}." + " Sibyl follows no redirect." * (300 <= status < 400)
    except Problem as problem:
        status, outcome = 0, problem.detail
    except Exception:
        logger.exception("Sending event %s to webhook %s failed", event.pk, webhook.pk)
        status, outcome = 0, "Sibyl failed to send it."
    delivery = _note_attempt(webhook, event, outcome, is_delivered=200 <= status < 300)
    if status == HTTPStatus.GONE:
        switch_off(webhook, "The receiver answered 410 Gone.", actor=SIBYL, alert=True)
    elif delivery.failing_since and timezone.now() - delivery.failing_since >= RETRIED_FOR:
        switch_off(webhook, f"A delivery failed for a day. {outcome}", actor=SIBYL, alert=True)
    return delivery.is_delivered


def _note_attempt(
    webhook: Webhook, event: Event, outcome: str, *, is_delivered: bool
) -> WebhookDelivery:
    with quick_write(LOCK):
        now, key = timezone.now(), {"webhook_id": webhook.pk, "event_id": event.pk}
        delivery = sql.row_where(WebhookDelivery, **key) or WebhookDelivery(**key)
        delivery.type, delivery.tried_at, delivery.outcome = event.type, now, outcome[:200]
        delivery.is_delivered = is_delivered
        delivery.failing_since = None if is_delivered else delivery.failing_since or now
        if not is_delivered:
            still_on = Webhook.objects.filter(pk=webhook.pk, next_attempt_at__isnull=False)
            still_on.update(
                next_attempt_at=now + backoff(FIRST_RETRY, delivery.attempts, LONGEST_WAIT)
            )
        delivery.attempts += 1
        delivery.save()
    return delivery


def _drop_expired() -> timedelta:
    old = WebhookDelivery.objects.filter(tried_at__lt=timezone.now() - events.KEPT_FOR)
    if ids := list(old.values_list("pk", flat=True)[: events.BATCH * 5]):
        with quick_write(LOCK):
            WebhookDelivery.objects.filter(pk__in=ids).delete()
    return events.drop_expired()


EXPIRY = Job("old events", lambda: [Work("all", "all", _drop_expired)])
