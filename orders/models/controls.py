"""Kills, and the orders that each must cancel."""

import uuid

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from orders.models.orders import Cancellation, Order
from riskguard.models import Freeze, Level
from riskguard.models.scoped import Scoped
from sibyl.access.models import Mode, User
from sibyl.core.amounts import ZERO
from sibyl.core.fields import AmountField


class Kill(Scoped):
    """A review of canceling every order in a scope.

    Once confirmed, it is the record of the kill.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    author = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    mode = models.CharField(max_length=5, choices=Mode, blank=True)
    # Empty when a trader cancels their own orders, which freezes nothing.
    level = models.CharField(max_length=12, choices=Level, blank=True)
    reason = models.CharField(max_length=500, blank=True)
    include_stops = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    confirmed_at = models.DateTimeField(null=True, db_index=True)
    freeze = models.ForeignKey(Freeze, models.PROTECT, null=True, related_name="+")
    # When to alert the officers if it is unfinished. None once that is done.
    alert_at = models.DateTimeField(null=True)
    stopped_at = models.DateTimeField(null=True)
    stopped_by = models.CharField(max_length=150, blank=True)
    # How many live orders and unread accounts it had at its last event.
    outstanding = models.PositiveIntegerField(default=0, db_index=True)

    def __str__(self) -> str:
        whose = f"{self.trader}'s" if self.trader else "all"
        return " ".join(filter(None, [whose, self.mode, f"orders{self.where}"]))

    def get_absolute_url(self) -> str:
        return reverse("kill", args=[self.pk])

    @property
    def confirmation(self) -> str:
        verb = "FREEZE AND CANCEL" if self.level else "CANCEL ALL MINE"
        return verb + " WITH STOPS" * self.include_stops


class KillTarget(models.Model):
    """An order that was, or may have been, live when a kill was confirmed."""

    kill = models.ForeignKey(Kill, models.PROTECT, related_name="targets", db_index=False)
    order = models.ForeignKey(Order, models.PROTECT, related_name="+")
    filled_before = AmountField(default=ZERO)
    # The latest cancel.
    attempt = models.ForeignKey(
        Cancellation, models.PROTECT, null=True, related_name="+", db_index=False
    )
    # The earliest time for its next cancel. None once the order has ended, or the kill is stopped.
    next_try_at = models.DateTimeField(null=True)
    # When to read the order. After an attempt, no other is made until a read has cleared this.
    next_read_at = models.DateTimeField(null=True)
    # How many cancels and reads have not ended the order. Each doubles the back-off.
    tries = models.PositiveIntegerField(default=0)
    last_error = models.TextField(blank=True)
    # A batch with this order failed, perhaps because of it, so its next cancels go alone.
    goes_alone = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(
                fields=["next_try_at"], condition=Q(next_try_at__isnull=False), name="targets_left"
            )
        ]
        constraints = [models.UniqueConstraint(fields=["kill", "order"], name="each_target_once")]

    def __str__(self) -> str:
        return str(self.order)
