"""Plans: brackets, TWAPs and icebergs, which are confirmed once and then place ordinary orders."""

import uuid
from decimal import Decimal

from django.db import models
from django.db.models import Q
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from orders.models.orders import Side, slippage_bps
from riskguard.models import Decision
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO, average_price, plain
from sibyl.core.fields import AmountField
from sibyl.core.models import PlainEncoder
from sibyl.core.symbols import MAX_SYMBOL_LENGTH, base_of, quote_of


class Kind(models.TextChoices):
    BRACKET = "bracket"
    TWAP = "twap", "TWAP"
    ICEBERG = "iceberg"


class PlanStatus(models.TextChoices):
    PREVIEW = "preview"
    LAPSED = "lapsed"
    BLOCKED = "blocked"
    AWAITING_APPROVAL = "awaiting_approval", "Awaiting approval"
    WORKING = "working"
    PAUSED = "paused"
    COMPLETED = "completed"
    EXPIRED = "expired"
    CANCELED = "canceled"


# It waits for a person, and lapses without one.
PLAN_UNDER_REVIEW = (PlanStatus.PREVIEW, PlanStatus.AWAITING_APPROVAL)
# Nobody confirmed it.
PLAN_DRAFT = (PlanStatus.PREVIEW, PlanStatus.LAPSED)
# Only with these can it send an order.
RUNNING = (PlanStatus.WORKING, PlanStatus.PAUSED)
# It is admitted, and has yet to see its last child end. An index serves this.
UNDER_WAY = Q(next_step_at__isnull=False, ended_at=None)
# It has used up its draft.
TAKEN = Q(started_at__isnull=False) | Q(status=PlanStatus.AWAITING_APPROVAL)
# A close sends this under the lock, with `plan_id` and `user`, to have that plan canceled.
plan_is_in_the_way = Signal()


class Plan(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trader = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    idempotency_key = models.CharField(max_length=100)
    status = models.CharField(max_length=20, choices=PlanStatus, default=PlanStatus.PREVIEW)
    # What it is waiting for, or how it ended.
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    updated_at = models.DateTimeField(default=timezone.now)

    # Its terms.
    kind = models.CharField(max_length=7, choices=Kind)
    symbol = models.CharField("market", max_length=MAX_SYMBOL_LENGTH)
    side = models.CharField(max_length=4, choices=Side)
    quantity = AmountField()
    limit_price = AmountField(null=True)
    take_profit = AmountField("take-profit", null=True)
    stop_loss = AmountField("stop-loss", null=True)
    trail_percent = AmountField(null=True)
    duration_seconds = models.PositiveIntegerField(null=True)
    slices = models.PositiveIntegerField(null=True)
    visible_quantity = AmountField(null=True)

    # What its review found.
    has_default_limit = models.BooleanField(default=False)
    # The type of its stop at the venue. Empty if Sibyl watches the stop, or there is none.
    stop_type = models.CharField(max_length=12, blank=True)
    # How far beyond the bid, the ask or a trigger it sets a limit that is meant to fill at once.
    reach_percent = AmountField(default=ZERO)
    reviewed_price = AmountField(null=True)
    price_step = AmountField(null=True)
    quantity_step = AmountField(null=True)
    # The least that one order could be for.
    min_quantity = AmountField(null=True)
    confirmation = models.CharField(max_length=200)
    expires_at = models.DateTimeField()
    risk = models.JSONField(encoder=PlainEncoder, null=True)
    # The draft that this is a fresh review of.
    first_draft = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    # The id of an order's first draft, if the ticket made that draft into this plan.
    order_draft = models.UUIDField(null=True)
    # The name of the token that drafted it, until its trader dismisses it from the inbox.
    drafted_by = models.CharField(max_length=60, null=True)  # noqa: DJ001

    # Its admission.
    by_person = models.BooleanField(default=False)
    approver = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    decision = models.OneToOneField(Decision, models.PROTECT, null=True, related_name="+")
    started_at = models.DateTimeField(null=True)
    # The midpoint at that time.
    start_price = AmountField(null=True)

    # Its progress, which the runner adds up from its children. A cost is None if it is not known.
    filled = AmountField(default=ZERO)
    cost = AmountField(null=True, default=ZERO)
    # Of a bracket's exits.
    sold = AmountField(default=ZERO)
    proceeds = AmountField(null=True, default=ZERO)
    # What it has yet to sell, and what it no longer sells as its trader's position has shrunk.
    holding = AmountField(default=ZERO)
    shrunk_by = AmountField(default=ZERO)
    highest_bid = AmountField(null=True)
    # The stop has been hit, so the rest is sold whatever the price does next.
    is_stopped_out = models.BooleanField("stopped out", default=False)
    unprotected_since = models.DateTimeField(null=True)
    is_alerted = models.BooleanField(default=False)

    # What people have done to it.
    resumed_at = models.DateTimeField(null=True)
    # It comes from a backup, so it sends nothing at all until it is resumed.
    is_restored = models.BooleanField("restored", default=False)
    # This kill cancels its children. If it keeps stops, a bracket goes on with its stop alone.
    kill = models.ForeignKey("Kill", models.PROTECT, null=True, related_name="+", db_index=False)
    canceled_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", db_index=False
    )
    # When its last child had ended, and what it never sent went back to the budget.
    ended_at = models.DateTimeField(null=True)

    # The runner takes its next step at this time, or once the bid reaches either price.
    next_step_at = models.DateTimeField(null=True)
    wake_above = AmountField(null=True)
    wake_below = AmountField(null=True)
    # It rises with each change to the plan, a child or the position. A step that was worked out
    # from an earlier one is dropped.
    revision = models.PositiveBigIntegerField(default=0)
    # For each kind of attempt that failed last time: how often, when, and why.
    failures = models.JSONField(encoder=PlainEncoder, default=dict)

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["status"]),
            models.Index(fields=["trader", "created_at"]),
            models.Index(
                fields=["account", "next_step_at"],
                condition=Q(next_step_at__isnull=False),
                name="plans_to_run",
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["trader", "idempotency_key"], name="one_plan_per_key"),
            models.CheckConstraint(
                condition=~Q(approver=models.F("trader")), name="plan_approved_by_another"
            ),
            models.CheckConstraint(
                condition=~Q(status__in=[each.value for each in RUNNING])
                | Q(decision__isnull=False),
                name="runs_only_after_a_decision",
            ),
        ]

    def __str__(self) -> str:
        amount = f"{plain(self.quantity)} {self.symbol}"
        if self.kind == Kind.BRACKET and not self.has_entry:
            return f"Bracket on {amount}"
        return f"{self.get_kind_display()} {self.side.upper()} {amount}"

    def get_absolute_url(self) -> str:
        return reverse("plan", args=[self.pk])

    @property
    def slippage_bps(self) -> Decimal | None:
        return slippage_bps(self.side, self.average_price, self.start_price)

    @property
    def base(self) -> str:
        return base_of(self.symbol)

    @property
    def quote(self) -> str:
        return quote_of(self.symbol)

    @property
    def has_entry(self) -> bool:
        return self.kind == Kind.BRACKET and self.side == Side.BUY

    @property
    def has_stop(self) -> bool:
        return bool(self.stop_loss or self.trail_percent)

    @property
    def is_running(self) -> bool:
        return self.status in RUNNING

    @property
    def is_under_way(self) -> bool:
        return bool(self.started_at) and not self.ended_at

    @property
    def sells_a_position(self) -> bool:
        """Otherwise it buys, or sells coins of the house too."""
        return self.kind == Kind.BRACKET or bool(self.risk and self.risk["is_exit"])

    @property
    def average_price(self) -> Decimal | None:
        return average_price(self.cost, self.filled)

    @property
    def exit_price(self) -> Decimal | None:
        return average_price(self.proceeds, self.sold)


class PlanEvent(models.Model):
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    # The plan's status once this had happened.
    status = models.CharField(max_length=20, choices=PlanStatus)
    message = models.TextField()
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.message


class PlanCancellation(models.Model):
    """A review of canceling a plan."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="cancellations")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    confirmation = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Cancellation of {self.plan}"
