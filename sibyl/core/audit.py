"""The audit trail."""

from contextlib import nullcontext
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Model
from django.dispatch import Signal
from django.forms.models import model_to_dict
from django.utils import timezone

from sibyl.core import chain
from sibyl.core.locks import holds_write_lock, write_lock
from sibyl.core.models import Alert, AuditEvent

# The actor of what Sibyl does by itself.
SIBYL = "(sibyl)"

# Sent with `event` once the transaction has committed. A receiver that raises changes nothing.
event_recorded = Signal()


def record(
    kind: str,
    *,
    actor: object,
    subject: object,
    reason: str = "",
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
    alert: str | None = None,
) -> AuditEvent:
    """Add an audit event in the caller's transaction. `alert` also queues an alert so titled."""
    event = AuditEvent(
        kind=kind,
        actor=str(actor),
        subject=str(subject),
        reason=reason,
        before=before or {},
        after=after or {},
    )
    with nullcontext() if holds_write_lock() else write_lock():
        chain.append([event])
        if alert:
            Alert.objects.create(event=event, title=alert[:200])
        transaction.on_commit(lambda: event_recorded.send_robust(AuditEvent, event=event))
    return event


def link_to(path: str) -> str:
    """Return a link to append to an alert, or "" if SIBYL_URL is not set."""
    return f" {settings.SIBYL_URL}{path}" if settings.SIBYL_URL else ""


def stored_values(instance: Model) -> dict[str, Any]:
    """The editable fields as the database has them now; empty for a row that is not there."""
    stored = type(instance)._default_manager.filter(pk=instance.pk).first()
    if stored is None:
        return {}
    return {
        name: [str(item) for item in value] if isinstance(value, list) else value
        for name, value in model_to_dict(stored, exclude=["password"]).items()
    }


def record_change(kind: str, instance: Model, *, before: dict[str, Any], **details: Any) -> None:
    """Record a row's values before and after, if they differ."""
    after = stored_values(instance)
    if after != before:
        record(kind, subject=instance, before=before, after=after, **details)


def unless_raised_within(gap: timedelta, title: str) -> str | None:
    """The title for `record`'s alert, or None if that alert has just been raised."""
    lately = Alert.objects.filter(title=title, event__at__gt=timezone.now() - gap)
    return None if lately.exists() else title
