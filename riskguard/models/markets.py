from django.db import models

from sibyl.access.models import Mode
from sibyl.core.amounts import readable
from sibyl.core.fields import AmountField


class MarketList(models.Model):
    """The markets that a venue last listed, so that checking a scope never waits for a venue."""

    venue = models.CharField(primary_key=True, max_length=40)
    symbols = models.JSONField(default=list)
    # None until they are first read, and for Demo, whose markets never change.
    read_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"The markets of {self.venue}"


class Depeg(models.Model):
    """A stablecoin that is off its peg, and its price in dollars. The row goes when it is back."""

    asset = models.CharField(max_length=20)
    mode = models.CharField(max_length=5, choices=Mode)
    price = AmountField()

    class Meta:
        constraints = [models.UniqueConstraint("asset", "mode", name="one_depeg_per_asset")]

    def __str__(self) -> str:
        return f"{self.asset} at {readable(self.price)} USD"
