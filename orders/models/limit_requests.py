"""Requests for a limit increase."""

from datetime import timedelta

from django.db import models
from django.urls import reverse
from django.utils import timezone

from orders.models.orders import Order
from sibyl.access.models import User
from sibyl.core.models import PlainEncoder


class LimitRequest(models.Model):
    """A trader's request for the exception that a refused order would need."""

    LIFETIME = timedelta(days=1)

    class State(models.TextChoices):
        WAITING = "waiting"
        GRANTED = "granted"
        DECLINED = "declined"

    class EndReason(models.TextChoices):
        """Why a granted exception no longer holds."""

        EXPIRED = "expired"
        REMOVED_OR_CHANGED = "removed_or_changed"

    order = models.OneToOneField(Order, models.PROTECT, related_name="limit_request")
    reason = models.CharField(max_length=500)
    # Limit fields and their values: as asked for, and once it is granted, as granted.
    limits = models.JSONField(encoder=PlainEncoder)
    created_at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=8, choices=State, default=State.WAITING, db_index=True)
    officer = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    answer = models.CharField(max_length=500, blank=True)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.order.trader}'s limit request for {self.order}"

    def get_absolute_url(self) -> str:
        return reverse("limit-request", args=[self.order_id])

    @property
    def is_waiting(self) -> bool:
        return self.state == self.State.WAITING and timezone.now() < self.created_at + self.LIFETIME
