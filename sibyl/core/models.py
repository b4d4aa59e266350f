import uuid
from decimal import Decimal
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from sibyl.core.amounts import plain


class PlainEncoder(DjangoJSONEncoder):
    """Writes amounts as plain decimal strings."""

    def default(self, o: Any) -> Any:
        return plain(o) if isinstance(o, Decimal) else super().default(o)


class Install(models.Model):
    """A single row, whose id distinguishes this install's client order ids from another's."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    restored_at = models.DateTimeField(null=True, blank=True)
    # What happened from this time until the restore may be missing.
    missing_since = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return str(self.id)


class Chained(models.Model):
    """Append-only: triggers refuse to change or delete a row. Add rows with `chain.append`."""

    hash = models.CharField(max_length=64, editable=False)

    class Meta:
        abstract = True


class ChainHead(models.Model):
    """The newest hash in a chained table, which shows if its last rows were removed."""

    name = models.CharField(primary_key=True, max_length=40)
    hash = models.CharField(max_length=64)
    # When it last went out with the alerts.
    announced_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class AuditEvent(Chained):
    at = models.DateTimeField(default=timezone.now, db_index=True)
    kind = models.CharField(max_length=40)
    actor = models.CharField(max_length=150)
    subject = models.TextField()
    reason = models.TextField(blank=True)
    before = models.JSONField(encoder=PlainEncoder, default=dict)
    after = models.JSONField(encoder=PlainEncoder, default=dict)

    def __str__(self) -> str:
        return f"{self.kind}: {self.subject}"


class Alert(models.Model):
    """A queued notification of an audit event, retried until every destination has received it."""

    event = models.OneToOneField(AuditEvent, models.PROTECT, related_name="alert")
    title = models.CharField(max_length=200)
    # None once there is nothing left to try.
    next_attempt_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    attempts = models.PositiveIntegerField(default=0)
    # Digests of the destinations, whose URLs hold secrets.
    delivered_to = models.JSONField(default=list)
    outcome = models.CharField(max_length=200, default="Waiting.")

    def __str__(self) -> str:
        return self.title


class EventType(models.TextChoices):
    DRAFT_CREATED = "draft.created", "draft.created"
    ORDER_UPDATED = "order.updated", "order.updated"
    APPROVAL_REQUESTED = "approval.requested", "approval.requested"
    FILL_CREATED = "fill.created", "fill.created"
    PLAN_UPDATED = "plan.updated", "plan.updated"
    FREEZE_CREATED = "freeze.created", "freeze.created"
    FREEZE_LIFTED = "freeze.lifted", "freeze.lifted"
    KILL_UPDATED = "kill.updated", "kill.updated"
    BREAK_OPENED = "break.opened", "break.opened"


class Event(models.Model):
    """A change that programs, pages and webhooks are told of. See `sibyl.core.events`."""

    at = models.DateTimeField(default=timezone.now)
    type = models.CharField(max_length=20)
    # The primary key of the order, fill, plan, freeze, kill or break.
    subject = models.CharField(max_length=36)
    # These decide who may see it.
    account_id = models.CharField(max_length=40, blank=True)
    trader_id = models.BigIntegerField(null=True)
    # What the subject's changeable fields held just after the change.
    state = models.JSONField(encoder=PlainEncoder, default=dict)

    def __str__(self) -> str:
        return f"Event {self.pk}, {self.type}"


class Lease(models.Model):
    """Keeps two workers off one piece of work, and holds the pause before its next turn."""

    key = models.CharField(primary_key=True, max_length=100)
    holder = models.UUIDField(null=True)
    free_at = models.DateTimeField()
    turns = models.PositiveBigIntegerField(default=0)
    # How many turns in a row ended in an unexpected error.
    failures = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.key


class CacheVersion(models.Model):
    """The one row that `sibyl.core.cache` checks. While it is missing, nothing is cached."""

    version = models.CharField(max_length=36)

    def __str__(self) -> str:
        return self.version
