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
    """The one row that tells this install's client ids from another's."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)

    def __str__(self) -> str:
        return str(self.id)


class AuditEvent(models.Model):
    at = models.DateTimeField(default=timezone.now, db_index=True)
    kind = models.CharField(max_length=40)
    actor = models.CharField(max_length=150)
    subject = models.TextField()
    reason = models.TextField(blank=True)
    before = models.JSONField(encoder=PlainEncoder, default=dict)
    after = models.JSONField(encoder=PlainEncoder, default=dict)

    def __str__(self) -> str:
        return f"{self.kind}: {self.subject}"
