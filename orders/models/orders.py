import pickle
import uuid
from decimal import Decimal
from typing import Any

from django.db import models
from django.db.models import Q
from django.db.models.lookups import GreaterThan, GreaterThanOrEqual, LessThanOrEqual
from django.urls import reverse
from django.utils import timezone

from orders.models.statuses import (
    CANCELABLE,
    FINAL,
    UNDER_REVIEW,
    UNLOCATED,
    UNSENT,
    WORKING,
    CancelState,
    Status,
)
from riskguard.models import Decision
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import (
    ZERO,
    average_price,
    basis_points,
    divide_down,
    exact,
    plain,
    readable,
)
from sibyl.core.compressed_json import CompressedJSONField
from sibyl.core.fields import AmountField, roughly
from sibyl.core.order_types import STOPS, WITH_A_LIMIT
from sibyl.core.symbols import MAX_SYMBOL_LENGTH, base_of, quote_of


class Side(models.TextChoices):
    BUY = "buy"
    SELL = "sell"


class OrderType(models.TextChoices):
    MARKET = "market"
    LIMIT = "limit"
    STOP_MARKET = "stop_market", "Stop-market"
    STOP_LIMIT = "stop_limit", "Stop-limit"
    # Only an imported order can be of a type that Sibyl does not send.
    OTHER = "other"


class TimeInForce(models.TextChoices):
    GTC = "GTC", "good until canceled"
    IOC = "IOC", "immediate or cancel"
    FOK = "FOK", "fill or kill"


# A bot's idempotency key is this, its account, a colon and its own client id.
BOT_KEY = "sibyl-binance:"
SENT_OR_ABOUT_TO_BE = Q(status=Status.AWAITING_CANCEL) | Q(submitted_at__isnull=False)


def _set_only_for(field: str, types: tuple[str, ...]) -> Q:
    of_type, is_set = (
        Q(order_type__in=list(types)),
        Q(**{f"{field}__isnull": False}),
    )
    return of_type & is_set | ~of_type & ~is_set | Q(origin=Origin.IMPORTED)


def index_where_set(name: str, *fields: str) -> models.Index:
    """A partial index of the few orders whose last field is set, so other orders cost nothing."""
    return models.Index(fields=fields, condition=Q(**{f"{fields[-1]}__isnull": False}), name=name)


@exact
def slippage_bps(side: str, price: Decimal | None, benchmark: Decimal | None) -> Decimal | None:
    """By how many basis points a price is worse than the benchmark. Below zero, it is better."""
    if not (price and benchmark):
        return None
    return basis_points((price - benchmark) * (1 if side == Side.BUY else -1), benchmark)


class Origin(models.TextChoices):
    LOCAL = "local"
    IMPORTED = "imported"


class Role(models.TextChoices):
    """What a plan's child is for."""

    ENTRY = "entry"
    SLICE = "slice"
    TAKE_PROFIT = "take_profit", "Take-profit"
    STOP = "stop"
    # An IOC that carries out a stop which the venue does not.
    STOP_SALE = "stop_sale", "Sale at the stop"


class Order(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # None for an imported order.
    trader = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    origin = models.CharField(max_length=8, choices=Origin, default=Origin.LOCAL)
    # Sibyl sent it, but this database, a restored one, learnt of it only from the venue.
    is_adopted = models.BooleanField("adopted", default=False)
    idempotency_key = models.CharField(max_length=100)
    status = models.CharField(max_length=20, choices=Status, default=Status.PREVIEW)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    updated_at = models.DateTimeField(default=timezone.now)

    # Its `orderId`, if it came through the Binance-compatible endpoint.
    bot_order_id = models.PositiveBigIntegerField(null=True)

    # For a plan's child. Its idempotency key is made from the plan and its number.
    plan = models.ForeignKey(
        "Plan", models.PROTECT, null=True, related_name="children", db_index=False
    )
    sequence = models.PositiveIntegerField(null=True)
    role = models.CharField(max_length=12, choices=Role, blank=True)

    # What was reviewed.
    symbol = models.CharField("market", max_length=MAX_SYMBOL_LENGTH)
    side = models.CharField(max_length=4, choices=Side)
    order_type = models.CharField(max_length=12, choices=OrderType)
    quantity = AmountField()
    # If its size was given as one of these, its review worked out the quantity.
    quote_amount = AmountField(null=True)
    percent = AmountField(null=True)
    limit_price = AmountField(null=True)
    trigger_price = AmountField(null=True)
    time_in_force = models.CharField(max_length=3, choices=TimeInForce, default=TimeInForce.GTC)
    post_only = models.BooleanField("post-only", default=False)
    # A replacement's quantity is this total, less what the old order has filled.
    replaces = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="replacements", db_index=False
    )
    # For a close, it is the whole position.
    total_quantity = AmountField(null=True)
    cancels_at_review = models.PositiveIntegerField(null=True)
    # For the close of a position: the ids of the orders and plans that it cancels first.
    cancels_first = models.JSONField(null=True)
    # The name of the token that drafted it, for as long as the inbox may show it.
    drafted_by = models.CharField(max_length=60, null=True)  # noqa: DJ001
    # The order that this one is a fresh review of.
    first_draft = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="+", db_index=False
    )
    reviewed_price = AmountField(null=True)
    price_step = AmountField(null=True)
    quantity_step = AmountField(null=True)
    confirmation = models.CharField(max_length=200)
    expires_at = models.DateTimeField()
    # The gate's advice, until its decision replaces it.
    risk = CompressedJSONField(null=True)
    failed_confirmations = models.PositiveIntegerField(default=0)
    # Whether the phrase was typed, and whether in the browser. The gate reuses these at approval.
    is_confirmed = models.BooleanField(default=False)
    by_person = models.BooleanField(default=False)
    approver = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)

    # What was sent.
    decision = models.OneToOneField(Decision, models.PROTECT, null=True, related_name="+")
    client_order_id = models.CharField(max_length=36, null=True, unique=True)  # noqa: DJ001
    submitted_at = models.DateTimeField(null=True)
    # The midpoint at its admission.
    arrival_price = AmountField(null=True)

    # What the venue showed. None is "not known".
    exchange_order_id = models.CharField(max_length=100, null=True)  # noqa: DJ001
    filled = AmountField(null=True)
    cost = AmountField(null=True)
    is_triggered = models.BooleanField("triggered", default=False)
    observed_at = models.DateTimeField(null=True)
    cancel_state = models.CharField(max_length=10, choices=CancelState, blank=True)

    _remembered: dict[str, Any] | None = None

    class Meta:
        verbose_name = "order intent"
        ordering = ["-created_at"]
        indexes = [
            # A covering index for the count of unfinished orders.
            models.Index(
                fields=["status", "account", "origin", "trader", "symbol", "side", "plan"]
            ),
            models.Index(fields=["trader", "created_at", "plan"]),
            models.Index(fields=["account", "exchange_order_id"]),
            models.Index(fields=["account", "created_at"]),
            models.Index(fields=["trader", "account", "created_at"]),
            index_where_set("replacements", "replaces"),
            index_where_set("fresh_reviews", "first_draft"),
            index_where_set("inbox", "trader", "created_at", "drafted_by"),
            models.Index(
                fields=["created_at"], condition=Q(origin=Origin.IMPORTED), name="imported_orders"
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["trader", "idempotency_key"], name="one_order_per_key"),
            models.UniqueConstraint(
                fields=["plan", "sequence"], condition=Q(plan__isnull=False), name="each_child_once"
            ),
            models.UniqueConstraint(
                fields=["bot_order_id"],
                condition=Q(bot_order_id__isnull=False),
                name="each_bot_order_id_once",
            ),
            models.UniqueConstraint(
                fields=["replaces"],
                condition=SENT_OR_ABOUT_TO_BE,
                name="one_replacement_each",
            ),
            models.CheckConstraint(
                condition=~Q(approver=models.F("trader")), name="approved_by_another"
            ),
            models.CheckConstraint(condition=Q(status__in=Status.values), name="known_status"),
            models.CheckConstraint(
                condition=_set_only_for("limit_price", WITH_A_LIMIT),
                name="only_limits_have_a_price",
            ),
            models.CheckConstraint(
                condition=_set_only_for("trigger_price", STOPS), name="only_stops_have_a_trigger"
            ),
            models.CheckConstraint(
                condition=GreaterThan(roughly("quantity"), 0), name="quantity_above_zero"
            ),
            models.CheckConstraint(
                condition=Q(GreaterThanOrEqual(roughly("filled"), 0))
                & Q(LessThanOrEqual(roughly("filled"), roughly("quantity"))),
                name="filled_within_quantity",
            ),
            models.CheckConstraint(
                condition=Q(status__in=sorted(status.value for status in UNSENT))
                | Q(decision__isnull=False, client_order_id__isnull=False)
                | Q(exchange_order_id__isnull=False)
                & (Q(origin=Origin.IMPORTED) | Q(is_adopted=True)),
                name="sent_only_after_a_decision",
            ),
        ]

    def __str__(self) -> str:
        unpriced = "market" if self.order_type == OrderType.STOP_MARKET else self.order_type
        price = unpriced if self.limit_price is None else readable(self.limit_price)
        stop = f", stop {readable(self.trigger_price)}" if self.trigger_price else ""
        option = f", {self.limit_option.replace('_', '-')}" if self.limit_option else ""
        return f"{self.side.upper()} {plain(self.quantity)} {self.symbol} at {price}{stop}{option}"

    def get_absolute_url(self) -> str:
        return reverse("order", args=[self.pk])

    def remember_values(self) -> None:
        """Call this just after reading the order, so that `save_changes` can tell what changed."""
        # A deep copy, so that an edit inside the JSON counts too. `deepcopy` is ten times slower.
        self._remembered = vars(self) | {"risk": pickle.loads(pickle.dumps(self.risk))}

    def save_changes(self) -> None:
        """Save the fields that differ from those remembered, or else all of them.

        Each column that is left out spares its indexes, which shortens the commit.
        """
        # They are used once only, as this save may be rolled back.
        was, self._remembered = self._remembered, None
        names = [field.attname for field in self._meta.fields if not field.primary_key]
        sql.save_fields(self, *(n for n in names if not was or getattr(self, n) != was[n]))

    @property
    def ticket_terms(self) -> dict[str, str]:
        terms = {
            "account": self.account_id,
            "symbol": self.symbol,
            "side": self.side,
            "order_type": self.order_type,
            "quantity": plain(self.total_quantity or self.quantity),
            "limit_price": plain(self.limit_price) if self.limit_price else "",
            "trigger_price": plain(self.trigger_price) if self.trigger_price else "",
            "limit_option": self.limit_option,
        }
        for size in ("quote_amount", "percent"):
            if value := getattr(self, size):
                terms |= {"quantity": "", size: plain(value)}
        return {name: value for name, value in terms.items() if value}

    @property
    def ticket_url(self) -> str:
        """The URL of a prefilled ticket or, for a replacement, of the old order's change form."""
        if self.replaces_id:
            return reverse("change", args=[self.replaces_id], query=self.ticket_terms)
        return reverse("ticket", query=self.ticket_terms)

    @property
    def limit_option(self) -> str:
        """One of post_only, IOC and FOK, or empty for a plain good-until-canceled order."""
        if self.post_only:
            return "post_only"
        return "" if self.time_in_force == TimeInForce.GTC else self.time_in_force

    @property
    def warnings(self) -> list[str]:
        """Warnings from the review, which do not block the order."""
        if self.status in UNDER_REVIEW and (unsold := self._position_beyond(self.quantity)):
            return [
                f"{readable(unsold)} {self.base} of the position stays, as it is not free at the "
                "venue. An order that was placed elsewhere may lock it."
            ]
        book, limit = self.reviewed_price, self.limit_price
        if not (book and limit and self.status in UNDER_REVIEW):
            return []
        is_buy = self.side == Side.BUY
        where = f"the {'ask' if is_buy else 'bid'} of {readable(book)}"
        if trigger := self.trigger_price:
            if self.would_take(trigger):
                return []
            return [
                f"The limit of {readable(limit)} is {'below' if is_buy else 'above'} the trigger "
                f"of {readable(trigger)}. When the stop fires it will not fill, unless the price "
                "turns back, so it does not protect you."
            ]
        if self.post_only and self.would_take(book):
            then = (
                "Sibyl will not send it"
                if self.replaces_id
                else "the venue will refuse or cancel it"
            )
            return [f"This post-only order would take liquidity at {where}, so {then}."]
        if not (self.rests or self.would_take(book)):
            return [f"The limit does not reach {where}, so this order is likely to end unfilled."]
        if self.rests and self.account.is_demo and self.would_take(book) and limit != book:
            return [
                f"The limit is beyond {where}, and Demo fills this order at its limit. "
                "For the market's price, choose IOC or a market order."
            ]
        return []

    @property
    def is_close(self) -> bool:
        return self.cancels_first is not None

    @property
    def left_unsold(self) -> Decimal:
        """What a close that has ended at the venue left of its position."""
        return self._position_beyond(self.filled or ZERO) if self.status in FINAL else ZERO

    @exact
    def _position_beyond(self, quantity: Decimal) -> Decimal:
        if not (self.is_close and self.total_quantity and self.quantity_step):
            return ZERO
        return divide_down(
            max(self.total_quantity - quantity, ZERO), Decimal(1), self.quantity_step
        )

    def would_take(self, book: Decimal) -> bool:
        limit = self.limit_price or book
        return limit >= book if self.side == Side.BUY else limit <= book

    @property
    def base(self) -> str:
        return base_of(self.symbol)

    @property
    def quote(self) -> str:
        return quote_of(self.symbol)

    @property
    @exact
    def notional(self) -> Decimal | None:
        price = self.limit_price or self.trigger_price or self.reviewed_price
        return None if price is None else self.quantity * price

    @property
    @exact
    def expected_cost(self) -> Decimal | None:
        """For a market order, at the average price that the gate estimated from the book."""
        price = self.risk and self.risk.get("estimated_price")
        return self.quantity * Decimal(price) if price else self.notional

    @property
    @exact
    def remaining(self) -> Decimal | None:
        return None if self.filled is None else self.quantity - self.filled

    @property
    def average_price(self) -> Decimal | None:
        return average_price(self.cost, self.filled)

    @property
    def slippage_bps(self) -> Decimal | None:
        return slippage_bps(self.side, self.average_price, self.arrival_price)

    @property
    def author(self) -> User:
        assert self.trader, "Only an imported order has no trader."
        return self.trader

    @property
    def is_working(self) -> bool:
        return self.status in WORKING

    @property
    def is_protective_stop(self) -> bool:
        return self.side == Side.SELL and (self.order_type in STOPS or self.role == Role.STOP_SALE)

    @property
    def can_be_read(self) -> bool:
        return self.exchange_order_id is not None or self.status in UNLOCATED

    @property
    def can_be_canceled(self) -> bool:
        return self.origin == Origin.LOCAL and self.status in CANCELABLE

    @property
    def rests(self) -> bool:
        return self.order_type != OrderType.MARKET and self.time_in_force == TimeInForce.GTC

    @property
    def can_be_replaced(self) -> bool:
        """By its trader. Only its plan replaces a child."""
        is_open = self.origin == Origin.LOCAL and self.status == Status.OPEN
        return self.rests and is_open and not (self.has_fired or self.plan_id)

    @property
    def has_fired(self) -> bool:
        return self.order_type in STOPS and (self.is_triggered or bool(self.filled))


class OrderEvent(models.Model):
    order = models.ForeignKey(Order, models.PROTECT, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    # The order's status once this had happened.
    status = models.CharField(max_length=20, choices=Status)
    message = models.TextField()
    actor = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        ordering = ["id"]
        verbose_name = "event"

    def __str__(self) -> str:
        return self.message


class Cancellation(models.Model):
    """A cancel review, and the one attempt that it allows."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    order = models.ForeignKey(Order, models.PROTECT, related_name="cancellations")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    exchange_order_id = models.CharField(max_length=100)
    filled = AmountField(null=True)
    remaining = AmountField(null=True)
    observed_at = models.DateTimeField(null=True)
    is_stale = models.BooleanField("stale")
    confirmation = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    # Empty until it is confirmed.
    state = models.CharField(max_length=10, choices=CancelState, blank=True, db_index=True)
    submitted_at = models.DateTimeField(null=True)
    # What the venue's acknowledgment said had filled, if it said.
    filled_in_reply = AmountField(null=True)
    # The order's plan asked for it. A cancel by anyone else ends the plan.
    by_plan = models.BooleanField(default=False)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"Cancellation of {self.order}"
