from datetime import time
from decimal import Decimal
from zoneinfo import available_timezones

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from riskguard.engine.limits import Kind, kind_of
from riskguard.models.limit_fields import NOT_NEGATIVE, LimitFields, add_limit_fields
from riskguard.models.scoped import Scoped, scope_columns
from sibyl.access.models import Account
from sibyl.core.fields import AmountField, validate_positive

PROFILE_NAME = RegexValidator(r"^[a-z0-9-]+\Z", "Use lower-case letters, digits and hyphens.")
ASSET = RegexValidator(r"^[A-Z0-9]+\Z", "Name the asset in capitals, such as USD.")


def validate_zone(name: str) -> None:
    if name not in available_timezones():
        raise ValidationError("Name a time zone, such as UTC or Europe/London.")


class Profile(LimitFields):
    """The default limits and the rules of a set of accounts."""

    name = models.CharField(primary_key=True, max_length=40, validators=[PROFILE_NAME])
    currency = models.CharField(max_length=10, default="USD", validators=[ASSET])
    duplicates_ignore_price = models.BooleanField(default=False)
    band_through_percent = AmountField(
        default=Decimal(2),
        validators=[NOT_NEGATIVE],
        help_text="How far a buy's limit may lie above the ask, or a sell's below the bid.",
    )
    band_away_percent = AmountField(
        default=Decimal(50),
        validators=[NOT_NEGATIVE],
        help_text="How far a buy's limit may lie below the ask, or a sell's above the bid.",
    )
    option_band_percent = AmountField(
        null=True, blank=True, validators=[NOT_NEGATIVE], help_text="Replaces both, for options."
    )
    day_starts_at = models.TimeField(default=time(0))
    time_zone = models.CharField(max_length=64, default="UTC", validators=[validate_zone])
    quiet_from = models.TimeField(null=True, blank=True)
    quiet_until = models.TimeField(null=True, blank=True)
    session_opens = models.TimeField(null=True, blank=True)
    session_closes = models.TimeField(null=True, blank=True)
    closed_on_weekends = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        for first, last in (("quiet_from", "quiet_until"), ("session_opens", "session_closes")):
            start, end = getattr(self, first), getattr(self, last)
            if (start is None) != (end is None) or (start is not None and start == end):
                raise ValidationError({last: "Give two different times, or neither."})


class Assignment(models.Model):
    """Which profile an account trades under. An account without one cannot trade."""

    account = models.OneToOneField(
        Account, models.PROTECT, primary_key=True, related_name="assignment"
    )
    profile = models.ForeignKey(Profile, models.PROTECT, related_name="assignments")

    class Meta:
        verbose_name = "account profile"

    def __str__(self) -> str:
        return f"{self.account_id} under {self.profile_id}"


class Rate(models.Model):
    profile = models.ForeignKey(Profile, models.PROTECT, related_name="rates")
    asset = models.CharField(max_length=20, validators=[ASSET])
    rate = AmountField(
        validators=[validate_positive],
        help_text="What one unit is worth in the profile's currency. It replaces one to one for "
        "USD, USDT and USDC; for other assets it applies when the venue has no price.",
    )

    class Meta:
        constraints = [models.UniqueConstraint("profile", "asset", name="one_rate_per_asset")]

    def __str__(self) -> str:
        return f"Rate of {self.asset} under {self.profile_id}"


class Limit(Scoped, LimitFields):
    profile = models.ForeignKey(Profile, models.PROTECT, related_name="rows")
    group = models.ForeignKey(Group, models.PROTECT, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(
        null=True,
        blank=True,
        help_text="In your time zone. With a trader, this makes it an exception.",
    )
    reason = models.CharField(max_length=500, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                "profile",
                Coalesce("group", models.Value(0), output_field=models.BigIntegerField()),
                *scope_columns(),
                condition=models.Q(expires_at=None),
                name="one_permanent_row_per_scope",
                violation_error_message="This scope has a permanent row already. Edit that one.",
            ),
            models.CheckConstraint(
                condition=models.Q(trader=None) | models.Q(group=None),
                name="limit_names_trader_or_group",
                violation_error_message="Name a trader or a group, not both.",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]} ({self.profile_id})"

    def clean(self) -> None:
        if self.expires_at and self.expires_at <= timezone.now():
            raise ValidationError({"expires_at": "The end time has passed already."})
        elsewhere = Assignment.objects.exclude(profile=self.profile_id)
        if self.profile_id and (other := elsewhere.filter(account=self.account).first()):
            raise ValidationError(f"This row would never apply: it names {other}.")

    @property
    def kind(self) -> Kind:
        return kind_of(
            trader=self.trader_id is not None,
            group=self.group_id is not None,
            narrowed=bool(self.where),
            expires=self.expires_at is not None,
        )

    @property
    def name(self) -> str:
        who = f"the group {self.group}" if self.group else self.trader
        if who is None:
            return f"the firm's cap{self.where}"
        noun = {Kind.CAP: "cap", Kind.EXCEPTION: "exception"}.get(self.kind, "limits")
        return f"the {noun} for {who}{self.where}"


add_limit_fields(Profile, holds_defaults=True)
add_limit_fields(Limit, holds_defaults=False)
