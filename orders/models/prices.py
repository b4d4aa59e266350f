"""The prices that holdings are valued at, in the currency of each account's profile."""

from django.db import models

from sibyl.access.models import Account
from sibyl.core.fields import AmountField
from sibyl.core.models import PlainEncoder
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


class Mark(models.Model):
    """An asset's latest price on an account."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    tried_at = models.DateTimeField()
    price = AmountField(null=True)
    priced_at = models.DateTimeField(null=True)
    # The price that was read nearest to the start of that day.
    day_start = models.DateTimeField(null=True)
    opening = AmountField(null=True)
    # False while neither the venue nor an officer has any way to price it.
    has_market = models.BooleanField(default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "asset"], name="one_mark_per_asset")
        ]

    def __str__(self) -> str:
        return f"{self.asset} on {self.account_id}"


class DailyPrice(models.Model):
    """An asset's opening price on one day of the account's profile, and the last one read in it."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    day = models.DateField()
    ends_at = models.DateTimeField()
    opening = AmountField()
    closing = AmountField()
    # A price about every quarter of an hour, by Unix time. It is emptied after a week.
    samples = models.JSONField(encoder=PlainEncoder, default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "day", "asset"], name="one_price_a_day")
        ]

    def __str__(self) -> str:
        return f"{self.asset} on {self.account_id}, {self.day}"


class StablecoinQuote(models.Model):
    """What a stablecoin was last worth in dollars at one venue."""

    venue = models.CharField(max_length=40)
    mode = models.CharField(max_length=5)
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    price = AmountField()
    # Otherwise it is against another stablecoin.
    is_against_usd = models.BooleanField()
    read_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["venue", "asset"], name="one_quote_per_stablecoin")
        ]

    def __str__(self) -> str:
        return f"{self.asset} at {self.venue}"
