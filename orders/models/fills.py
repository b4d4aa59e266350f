"""The fills that venues have reported."""

from django.db import models
from django.utils import timezone

from orders.models.orders import Order, Side
from sibyl.access.models import Account
from sibyl.core.amounts import plain, readable
from sibyl.core.fields import AmountField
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

    class Meta:
        ordering = ["-counted_at", "-id"]
        indexes = [
            models.Index(fields=["account", "counted_at"]),
            models.Index(fields=["counted_at"], name="fills_in_order"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "symbol", "exchange_order_id", "exchange_fill_id"],
                name="each_fill_once",
            )
        ]

    def __str__(self) -> str:
        return f"{self.side.upper()} {plain(self.quantity)} {self.symbol} at {readable(self.price)}"
