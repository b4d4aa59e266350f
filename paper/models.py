from decimal import Decimal

from django.db import models
from django.db.models.lookups import GreaterThanOrEqual
from django.utils import timezone

from paper.listings import FEE_RATE
from sibyl.access.models import User
from sibyl.core.amounts import exact, plain
from sibyl.core.fields import AmountField, roughly
from sibyl.core.symbols import MAX_SYMBOL_LENGTH, base_of, quote_of


class Wallet(models.Model):
    """A trader's total of one asset. Without a row, the total is the opening balance."""

    trader = models.ForeignKey(User, models.PROTECT, related_name="+")
    asset = models.CharField(max_length=20)
    total = AmountField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trader", "asset"], name="one_wallet_per_asset"),
            models.CheckConstraint(
                condition=GreaterThanOrEqual(roughly("total"), 0), name="wallet_not_overdrawn"
            ),
        ]

    def __str__(self) -> str:
        return f"{plain(self.total)} {self.asset}"


class PaperOrder(models.Model):
    """Demo's own record of an order, as an exchange would keep one."""

    class State(models.TextChoices):
        OPEN = "open"
        FILLED = "filled"
        CANCELED = "canceled"
        EXPIRED = "expired"

    trader = models.ForeignKey(User, models.PROTECT, related_name="+")
    client_id = models.CharField(max_length=36, unique=True)
    symbol = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    side = models.CharField(max_length=4)
    quantity = AmountField()
    limit_price = AmountField(null=True)
    trigger_price = AmountField(null=True)
    triggered_at = models.DateTimeField(null=True)
    state = models.CharField(max_length=8, choices=State, default=State.OPEN)
    fill_price = AmountField(null=True)
    fee = AmountField(null=True)
    filled_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.side.upper()} {plain(self.quantity)} {self.symbol}"

    @exact
    def needs(self, price: Decimal | None = None) -> tuple[str, Decimal]:
        """Return the asset and amount that the order spends at this price, or holds while open."""
        if self.side == "sell":
            return base_of(self.symbol), self.quantity
        price = price or self.limit_price or self.trigger_price
        assert price, "A market order never rests."
        return quote_of(self.symbol), self.quantity * price * (1 + FEE_RATE)


class Hold(models.Model):
    """Funds set aside for a resting order."""

    order = models.OneToOneField(PaperOrder, models.PROTECT, related_name="hold")
    trader = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    asset = models.CharField(max_length=20)
    amount = AmountField()
    created_at = models.DateTimeField(default=timezone.now)
    released_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "paper hold"
        indexes = [models.Index(fields=["trader", "released_at"])]

    def __str__(self) -> str:
        return f"{plain(self.amount)} {self.asset} for {self.order}"


class PinnedPrice(models.Model):
    symbol = models.CharField("market", max_length=MAX_SYMBOL_LENGTH, unique=True)
    bid = AmountField()
    ask = AmountField()

    def __str__(self) -> str:
        return f"{self.symbol} at {plain(self.bid)} / {plain(self.ask)}"
