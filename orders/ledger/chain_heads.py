"""Send the audit trail's newest hash out once a day, where nobody with the database can change it.

The event that carries it also holds the ledger's newest hash, so one hash vouches for both.
"""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from orders.models import Entry
from sibyl.core import chain
from sibyl.core.audit import SIBYL, record
from sibyl.core.locks import write_lock
from sibyl.core.models import Alert, AuditEvent, ChainHead

KIND, EVERY = "audit_head", timedelta(days=1)


def announce_if_due() -> None:
    if settings.SIBYL_ALERT_URLS and _due().exists():
        with write_lock():
            if _due().update(announced_at=timezone.now()):
                _announce()


def _due() -> QuerySet[ChainHead]:
    now = timezone.now()
    is_due = Q(announced_at=None) | ~Q(announced_at__range=(now - EVERY, now + EVERY))
    return ChainHead.objects.filter(is_due, name=AuditEvent._meta.label)


def _announce() -> None:
    event = record(
        KIND,
        actor=SIBYL,
        subject="The audit trail and the ledger",
        reason="Keep this message. `sibyl verify --head HASH` shows that both still lead to it.",
        after={"ledger": chain.newest_hash(Entry)},
    )
    Alert.objects.create(event=event, title=f"The newest hash is {event.hash}")


def faults(head: str | None = None) -> Iterator[str]:
    """What was changed or removed in either chain. With `head`, also if that hash is gone."""
    yield from chain.faults_in(AuditEvent)
    yield from chain.faults_in(Entry)
    events = AuditEvent.objects.order_by("-pk")
    vouching = events.filter(hash=head).first() if head else None
    if head and vouching is None:
        yield f"Chain: no audit event has the hash {head}. The trail was rewritten or cut short."
    for event in filter(None, {vouching, events.filter(kind=KIND).first()}):
        if (newest := event.after.get("ledger")) and not Entry.objects.filter(hash=newest).exists():
            yield f"Chain: the ledger no longer leads to the hash in audit event {event.pk}."
