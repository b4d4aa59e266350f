import uuid
from typing import Any

from django.db import models

from riskguard.models.limits import Profile
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import ZERO, plain
from sibyl.core.fields import AmountField
from sibyl.core.models import PlainEncoder
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


class Booked(models.Model):
    """Names the budgets that a row belongs to."""

    profile = models.ForeignKey(Profile, models.PROTECT, related_name="+", db_index=False)
    mode = models.CharField(max_length=5, choices=Mode)
    trader = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    symbol = models.CharField("market", max_length=MAX_SYMBOL_LENGTH)

    class Meta:
        abstract = True


class DayTotal(Booked):
    """A running total, fine enough that a cap set at noon can count the morning's orders."""

    day_start = models.DateTimeField()
    # Today's totals are found by this, so moving the start of the day forgets no order.
    charged_at = models.DateTimeField()
    orders = models.PositiveIntegerField(default=0)
    value = AmountField(default=ZERO)

    class Meta:
        indexes = [models.Index(fields=["profile", "mode", "charged_at"])]
        constraints = [
            models.UniqueConstraint(
                fields=["profile", "mode", "day_start", "trader", "account", "symbol"],
                name="one_total_per_day_and_market",
            )
        ]

    def __str__(self) -> str:
        return f"{self.trader} in {self.symbol} from {self.day_start:%Y-%m-%d %H:%M}"


class Decision(Booked):
    """One admission, allowed or refused, with everything that it was judged on."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    at = models.DateTimeField(db_index=True)
    side = models.CharField(max_length=4)
    quantity = AmountField()
    price = AmountField(null=True)
    value = AmountField(null=True)
    allowed = models.BooleanField()
    reason = models.CharField(max_length=60, blank=True)
    message = models.TextField(blank=True)
    checks = models.JSONField(encoder=PlainEncoder)
    facts = models.JSONField(encoder=PlainEncoder)
    charged_to = models.ForeignKey(DayTotal, models.PROTECT, null=True, related_name="decisions")
    released_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["trader", "at"])]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(allowed=True, charged_to__isnull=False, value__isnull=False)
                | models.Q(allowed=False, charged_to=None, released_at=None),
                name="only_admitted_orders_are_charged",
            )
        ]

    def __str__(self) -> str:
        order = f"{self.side.upper()} {plain(self.quantity)} {self.symbol}"
        return f"{order}: {self.reason or 'allowed'}"

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "allowed": self.allowed,
            "reason": self.reason or None,
            "message": self.message or None,
            "checks": self.checks,
        }
