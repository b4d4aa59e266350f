"""What bots and signals store beside their orders."""

from django.db import models
from django.utils import timezone

from orders.models.orders import Order
from sibyl.access.models import Account, User


class CancelRequest(models.Model):
    """A bot's wish to cancel an order. It stands until the bot has been told that it has ended."""

    order = models.OneToOneField(Order, models.PROTECT, primary_key=True, related_name="+")
    tries = models.PositiveIntegerField(default=0)
    tried_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Request to cancel order {self.order_id}"


class Signal(models.Model):
    """A secret URL that can only create drafts, for one trader on one account."""

    trader = models.ForeignKey(User, models.PROTECT, related_name="+")
    account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    name = models.CharField(max_length=60)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Signal {self.pk} of {self.trader} on {self.account_id}"


class SignalDelivery(models.Model):
    signal = models.ForeignKey(Signal, models.CASCADE, related_name="deliveries")
    at = models.DateTimeField(default=timezone.now)
    note = models.TextField(blank=True)
    # It has one of these once it has been handled.
    draft = models.ForeignKey(Order, models.PROTECT, null=True, related_name="+", db_index=False)
    error = models.TextField(blank=True)
    is_dismissed = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Delivery {self.pk} of signal {self.signal_id}"
