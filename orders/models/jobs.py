"""Rows through which workers share and resume their work."""

from datetime import timedelta

from django.db import models

from sibyl.access.models import Account, Token


class RateLimitBucket(models.Model):
    """The state of one rate limit at a venue, or the lock and last nonce of one API key."""

    key = models.CharField(primary_key=True, max_length=100)
    spent_until = models.DateTimeField()
    paused_until = models.DateTimeField()
    seen_at = models.DateTimeField()
    last_pause = models.DurationField(default=timedelta(0))
    nonce = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.key


class Import(models.Model):
    """An account's discovery, or its import of past fills, and the page that it has reached."""

    class Kind(models.TextChoices):
        DISCOVERY = "discovery"
        HISTORY = "history"

    account = models.ForeignKey(Account, models.PROTECT, related_name="imports")
    kind = models.CharField(max_length=10, choices=Kind)
    # None while it is switched off or finished.
    next_run_at = models.DateTimeField(null=True, db_index=True)
    # Changes whenever a worker starts on the row or it is restarted, so that a stale worker writes
    # nothing.
    holder = models.UUIDField(null=True)
    since = models.DateTimeField()
    until = models.DateTimeField()
    more_markets = models.JSONField(default=list)
    # Each step names what to list, and in which market. Empty until the steps are planned.
    steps = models.JSONField(default=list)
    steps_done = models.PositiveIntegerField(default=0)
    cursor = models.JSONField(null=True)
    pages = models.PositiveIntegerField(default=0)
    orders_added = models.PositiveIntegerField(default=0)
    fills_added = models.PositiveIntegerField(default=0)
    # What the last round could not import.
    rows_left_out = models.PositiveIntegerField(default=0)
    markets_left_out = models.JSONField(default=list)
    # The start time of the last completed round.
    read_up_to = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)
    last_error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "kind"], name="one_import_of_a_kind")
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} of {self.account_id}"

    @property
    def is_on(self) -> bool:
        return self.next_run_at is not None


class Heartbeat(models.Model):
    """The one row that says when a tracker last ran."""

    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Heartbeat at {self.at}"


class RestoreHold(models.Model):
    """An account that sends nothing until a restored database has been compared with its venue."""

    account = models.OneToOneField(Account, models.PROTECT, primary_key=True, related_name="+")
    # Orders sent from this time on may be missing.
    since = models.DateTimeField()

    class Meta:
        verbose_name = "account to compare"
        verbose_name_plural = "accounts to compare"

    def __str__(self) -> str:
        return self.account_id


class Latency(models.Model):
    """One bucket of the histogram of how long a venue's requests have taken."""

    venue = models.CharField(max_length=40)
    # "send" for an order or a cancel, and otherwise "read".
    kind = models.CharField(max_length=4)
    bucket = models.PositiveSmallIntegerField()
    requests = models.PositiveBigIntegerField(default=0)
    microseconds = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["venue", "kind", "bucket"], name="each_bucket_once")
        ]

    def __str__(self) -> str:
        return f"{self.venue} {self.kind} {self.bucket}"


class PreviewCount(models.Model):
    """How many previews a token has asked for in one day (UTC), refused ones included."""

    token = models.OneToOneField(Token, models.CASCADE, primary_key=True, related_name="+")
    day = models.DateField()
    previews = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"Previews of token {self.token_id}"
