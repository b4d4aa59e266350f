"""The state of each stream from a venue, and what the streams keep up to date."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from sibyl.access.models import Account
from sibyl.core.fields import AmountField
from sibyl.core.models import PlainEncoder
from sibyl.core.symbols import MAX_SYMBOL_LENGTH

# A worker that has not been seen for this long has lost its stream's lease.
SEEN_WITHIN = timedelta(seconds=45)


class Stream(models.Model):
    """An account's stream of orders and balances, or a venue's stream of quotes."""

    class State(models.TextChoices):
        # The venue has accepted the login and the subscriptions.
        LIVE = "live"
        DOWN = "down"
        REFUSED = "refused"
        # No market is in use, so there is nothing to subscribe to.
        IDLE = "idle"

    key = models.CharField(primary_key=True, max_length=60)
    state = models.CharField(max_length=7, choices=State)
    # Why it is down or was refused.
    detail = models.TextField(blank=True)
    seen_at = models.DateTimeField(default=timezone.now)
    live_since = models.DateTimeField(null=True)
    # How many connections in a row have failed, or ended early.
    failures = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(null=True)
    # A digest of the stored keys that it last used. New keys are tried at once.
    keys_used = models.CharField(max_length=16, blank=True)
    # An order in which a poll has found a change that the stream has yet to announce.
    unannounced = models.UUIDField(null=True)
    # How often that announcement never came.
    misses = models.PositiveIntegerField(default=0)
    missed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.key

    @staticmethod
    def key_of_orders(account_id: str) -> str:
        return f"orders:{account_id}"

    @staticmethod
    def key_of_quotes(venue: str) -> str:
        return f"quotes:{venue}"

    @property
    def is_live(self) -> bool:
        return self.state == self.State.LIVE and abs(timezone.now() - self.seen_at) < SEEN_WITHIN


class StreamedQuote(models.Model):
    """A market in use, and the latest quote that its venue's stream gave."""

    venue = models.CharField(max_length=40)
    symbol = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    # When a page or an order last needed its price, and when the valuation of a holding did.
    wanted_at = models.DateTimeField(null=True)
    held_at = models.DateTimeField(null=True)
    bid = AmountField(null=True)
    ask = AmountField(null=True)
    at = models.DateTimeField(null=True)
    band_price = AmountField(null=True)
    band_read_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["venue", "symbol"], name="one_quote_per_market")
        ]

    def __str__(self) -> str:
        return f"{self.symbol} at {self.venue}"


class StoredFunds(models.Model):
    """An account's latest balances."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    # By asset: the free, the used and the total amount.
    funds = models.JSONField(encoder=PlainEncoder, default=dict)
    asked_at = models.DateTimeField(null=True)
    keys_used = models.CharField(max_length=16, blank=True)
    # When the account's stream told of a change that no reading has yet followed.
    changed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Funds of {self.account_id}"
