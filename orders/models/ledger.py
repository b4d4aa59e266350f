"""Fills, and the positions that they add up to."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from orders.models.orders import Order, Side
from sibyl.access.models import Account, User
from sibyl.core.amounts import plain, readable
from sibyl.core.fields import AmountField
from sibyl.core.models import PlainEncoder
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


class Fill(models.Model):
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    # None while Sibyl does not know the order.
    order = models.ForeignKey(Order, models.PROTECT, null=True, related_name="fills")
    symbol = models.CharField("market", max_length=MAX_SYMBOL_LENGTH)
    exchange_order_id = models.CharField(max_length=100)
    exchange_fill_id = models.CharField(max_length=100)
    side = models.CharField(max_length=4, choices=Side)
    quantity = AmountField()
    price = AmountField()
    # None when the venue reported no fee, which is not the same as a fee of zero.
    fee = AmountField(null=True)
    fee_asset = models.CharField(max_length=MAX_SYMBOL_LENGTH, blank=True)
    executed_at = models.DateTimeField(null=True)
    # Its place in a position's history: when it was executed or, failing that, booked.
    counted_at = models.DateTimeField(default=timezone.now)
    is_posted = models.BooleanField(default=False)
    # What its quote asset was taken to be worth when it was posted, if that is known.
    rate = AmountField(null=True)

    class Meta:
        ordering = ["-counted_at", "-id"]
        indexes = [
            models.Index(fields=["account", "counted_at"]),
            models.Index(
                fields=["account", "counted_at"], condition=Q(is_posted=False), name="fills_to_post"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "symbol", "exchange_order_id", "exchange_fill_id"],
                name="each_fill_once",
            )
        ]

    def __str__(self) -> str:
        return f"{self.side.upper()} {plain(self.quantity)} {self.symbol} at {readable(self.price)}"


class Position(models.Model):
    """A trader's position in one asset on one account. Its latest posting has the figures."""

    # None for orders placed outside Sibyl.
    trader = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    # These two fields decide whether the asset's price is refreshed.
    is_held = models.BooleanField(default=False)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "account",
                Coalesce("trader", models.Value(0), output_field=models.BigIntegerField()),
                "asset",
                name="one_position_per_asset",
            )
        ]

    def __str__(self) -> str:
        return f"{self.asset} of {self.trader or 'nobody here'} on {self.account_id}"


class Posting(models.Model):
    """A snapshot of a position after one fill, so that its state at any time is one row.

    The amounts are those of `orders.ledger.average_cost.Holding`.
    """

    position = models.ForeignKey(Position, models.PROTECT, related_name="+", db_index=False)
    fill = models.ForeignKey(Fill, models.PROTECT, related_name="postings")
    at = models.DateTimeField()
    quantity = AmountField()
    cost = AmountField(null=True)
    cash = AmountField()
    sold_unseen = AmountField()
    fees_unseen = AmountField()
    unpriced = models.PositiveIntegerField()
    fills_without_fee = models.PositiveIntegerField()
    fees = models.JSONField(encoder=PlainEncoder)

    class Meta:
        indexes = [models.Index(fields=["position", "at", "id"])]

    def __str__(self) -> str:
        return f"{self.position} at {self.at}"


class Mark(models.Model):
    """An asset's latest mark price on an account, in its profile's currency."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    tried_at = models.DateTimeField()
    price = AmountField(null=True)
    priced_at = models.DateTimeField(null=True)
    # The price that was read nearest to the start of that day.
    day_start = models.DateTimeField(null=True)
    opening = AmountField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "asset"], name="one_mark_per_asset")
        ]

    def __str__(self) -> str:
        return f"{self.asset} on {self.account_id}"
