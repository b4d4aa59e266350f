import uuid
from typing import Any

from django.db import models

from riskguard.engine.facts import Baseline
from riskguard.models.limits import Profile
from sibyl.access.models import Account, Mode, User
from sibyl.core.amounts import ZERO, plain
from sibyl.core.compressed_json import CompressedJSONField
from sibyl.core.fields import AmountField
from sibyl.core.models import PlainEncoder
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


class OfTrader(models.Model):
    """Budgets, baselines and strikes are kept per trader, profile and mode."""

    profile = models.ForeignKey(Profile, models.PROTECT, related_name="+", db_index=False)
    mode = models.CharField(max_length=5, choices=Mode)
    trader = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        abstract = True


class Running(models.Model):
    """Cumulative sums of a trader's admitted orders. Subtracting two gives a period's sums."""

    running_orders = models.PositiveBigIntegerField(default=0)
    running_total = AmountField(default=ZERO)
    running_squares = AmountField(default=ZERO)

    class Meta:
        abstract = True

    @property
    def running(self) -> Baseline:
        return Baseline(self.running_orders, self.running_total, self.running_squares)

    @running.setter
    def running(self, sums: Baseline) -> None:
        self.running_orders, self.running_total, self.running_squares = (
            sums.orders,
            sums.total,
            sums.squares,
        )


class TraderUsage(OfTrader, Running):
    day_start = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trader", "profile", "mode"], name="one_book_each")
        ]

    def __str__(self) -> str:
        return f"{self.trader} under {self.profile_id} ({self.mode})"


class Strike(OfTrader):
    """Kept until it is too old to count, or a freeze on the trader is lifted."""

    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Strike for {self.trader} at {self.at}"


class InMarket(OfTrader):
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    symbol = models.CharField("market", max_length=MAX_SYMBOL_LENGTH)

    class Meta:
        abstract = True


class DayTotal(InMarket):
    """Daily usage per trader, account and market, so a new cap can count today's earlier orders."""

    day_start = models.DateTimeField()
    # Today's totals are selected by this field, so changing the day's start time loses no order.
    charged_at = models.DateTimeField()
    orders = models.PositiveIntegerField(default=0)
    value = AmountField(default=ZERO)
    # The part of `value` that comes from exits sent with an API token.
    token_exit_value = AmountField(default=ZERO)
    # `value` broken down by hour, counted from the start of the day.
    by_hour = models.JSONField(encoder=PlainEncoder, default=dict)

    class Meta:
        indexes = [
            # A covering index for the sums of today's usage.
            models.Index(
                fields=[
                    *("profile", "mode", "day_start", "trader", "account", "symbol"),
                    *("charged_at", "orders", "value", "token_exit_value"),
                ],
                name="usage_today",
            )
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["profile", "mode", "day_start", "trader", "account", "symbol"],
                name="one_total_per_day_and_market",
            )
        ]

    def __str__(self) -> str:
        return f"{self.trader} in {self.symbol} from {self.day_start:%Y-%m-%d %H:%M}"


class Decision(InMarket, Running):
    """The gate's decision on one order, allowed or refused, with all the facts that it used."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    at = models.DateTimeField(db_index=True)
    side = models.CharField(max_length=4)
    quantity = AmountField()
    price = AmountField(null=True)
    trigger_price = AmountField(null=True)
    market_key = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    exchange = models.CharField(max_length=50, blank=True)
    client_order_id = models.CharField(max_length=100, blank=True)
    value = AmountField(null=True)
    # The amount charged to the daily value. For a replacement, it is less than `value`.
    charge = AmountField(default=ZERO)
    # The amount charged to `max_daily_exit_value`.
    token_exit_charge = AmountField(default=ZERO)
    allowed = models.BooleanField()
    reason = models.CharField(max_length=60, blank=True)
    message = models.TextField(blank=True)
    strike = models.BooleanField(default=False)
    checks = CompressedJSONField()
    facts = CompressedJSONField()
    charged_to = models.ForeignKey(DayTotal, models.PROTECT, null=True, related_name="decisions")
    released_at = models.DateTimeField(null=True)
    # For a plan's child: the plan's decision. A child is charged nothing, and counts nowhere.
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        indexes = [
            # This index alone serves the rate limit counts and rules out nearly all duplicates.
            models.Index(
                fields=[
                    "trader",
                    "profile",
                    "mode",
                    "at",
                    "running_orders",
                    "quantity",
                    "price",
                    "allowed",
                    "parent",
                ],
                condition=models.Q(allowed=True, parent=None),
                name="admissions",
            ),
            models.Index(fields=["at"], condition=models.Q(allowed=False), name="refusals"),
            models.Index(fields=["reason"], condition=models.Q(allowed=False), name="reasons"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(allowed=True, charged_to__isnull=False, value__isnull=False)
                | models.Q(allowed=True, charged_to=None, parent__isnull=False)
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
            "value": self.value,
            "needs_approval": self.needs_approval,
            "strike": self.strike,
            "is_exit": self.is_exit,
            "estimated_price": self.facts.get("estimated_price"),
            "slippage_percent": self.facts.get("slippage_percent"),
        }

    @property
    def is_exit(self) -> bool:
        # Decisions stored by release 0.1.0 lack this key.
        return bool(self.facts.get("is_exit"))

    @property
    def is_token_exit(self) -> bool:
        return self.is_exit and not self.facts["order"]["by_person"]

    @property
    def needs_approval(self) -> bool:
        """Whether an officer must approve the order first. If so, the decision is never stored."""
        return self.allowed and self.facts["approval_above"] is not None


class AmendmentCharge(models.Model):
    """Value that an amendment at the venue added to an order, charged to the day Sibyl saw it."""

    decision = models.ForeignKey(Decision, models.PROTECT, related_name="amendment_charges")
    charged_to = models.ForeignKey(DayTotal, models.PROTECT, related_name="+", db_index=False)
    value = AmountField()

    def __str__(self) -> str:
        return f"{plain(self.value)} more for {self.decision}"
