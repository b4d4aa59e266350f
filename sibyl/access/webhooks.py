"""Add webhooks, and switch them on and off. `orders.webhooks` delivers to them."""

import base64
import secrets
from collections.abc import Collection

from django.utils import timezone

from sibyl.access import destinations
from sibyl.access.encryption import current_keys, encrypt, unseal
from sibyl.access.models import User, Webhook
from sibyl.core import sql
from sibyl.core.audit import SIBYL, record
from sibyl.core.errors import Conflict, Gone
from sibyl.core.events import events_after
from sibyl.core.locks import write_lock

SECRET_BYTES = 32


def add_webhook(
    *, officer: User, user: User, url: str, types: Collection[str] = ()
) -> tuple[Webhook, str]:
    """Return the webhook, which gets the events from now on, and its signing secret."""
    destinations.check_url(url := url.strip())
    _require_active(user)
    key = secrets.token_bytes(SECRET_BYTES)
    with write_lock():
        webhook = Webhook.objects.create(
            user=user,
            url=url,
            types=sorted(types),
            sealed_secret=encrypt(key),
            enabled_by=officer.username,
            cursor=sql.latest_event_id(),
        )
        alert = f"{officer} added a webhook for {user}"
        after = {"types": webhook.types}
        record("webhook_added", actor=officer, subject=webhook, after=after, alert=alert)
    return webhook, f"whsec_{base64.b64encode(key).decode()}"


def signing_key(webhook: Webhook) -> bytes:
    if (key := unseal(webhook.sealed_secret, current_keys())) is None:
        raise Conflict("no_credentials", "This server's credentials key does not open its secret.")
    return key


def switch_on(webhook: Webhook, *, officer: User) -> bool:
    """Resume at once, from where it stopped. Return False if those events have been dropped."""
    with write_lock():
        webhook.refresh_from_db()
        _require_active(webhook.user)
        is_whole = True
        try:
            events_after(webhook.cursor, 1)
        except Gone:
            is_whole, webhook.cursor = False, sql.latest_event_id()
        webhook.next_attempt_at, webhook.why_off = timezone.now(), ""
        webhook.enabled_by = officer.username
        webhook.save()
        webhook.deliveries.filter(event_id__gt=webhook.cursor).update(failing_since=None)
        record("webhook_switched", actor=officer, subject=webhook, after={"enabled": True})
    return is_whole


def switch_off(webhook: Webhook, why: str, *, actor: object, alert: bool = False) -> None:
    with write_lock():
        still_on = Webhook.objects.filter(pk=webhook.pk, next_attempt_at__isnull=False)
        if still_on.update(next_attempt_at=None, why_off=why[:200]):
            title = f"A webhook of {webhook.user} was switched off" if alert else None
            after = {"enabled": False}
            record(
                "webhook_switched",
                actor=actor,
                subject=webhook,
                reason=why,
                after=after,
                alert=title,
            )


def switch_off_all(why: str) -> None:
    for webhook in Webhook.objects.all():
        switch_off(webhook, why, actor=SIBYL)


def _require_active(user: User) -> None:
    if not (user.is_active and (user.is_trader or user.is_officer)):
        detail = f"{user} is inactive or has no role, so a webhook would get nothing."
        raise Conflict("user_inactive", detail, field="user")
