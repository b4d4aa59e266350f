import hashlib
from urllib.parse import urlsplit

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.text import get_text_list
from django_otp.plugins.otp_totp.models import TOTPDevice

DEMO = "demo"
# The venue of a gate-only account, whose program talks to its own broker.
EXTERNAL = "external"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        # Names are stored in lower case, and phones capitalise what is typed.
        return self.get(username=(username or "").strip().lower())


class User(AbstractBaseUser, PermissionsMixin):
    username = models.CharField(
        max_length=150,
        unique=True,
        validators=[
            RegexValidator(r"^\w[\w.@+-]*\Z", "A name has only letters, digits and . @ + - _")
        ],
    )
    is_active = models.BooleanField("active", default=True)
    is_trader = models.BooleanField("trader", default=False)
    is_officer = models.BooleanField("risk officer", default=False)
    # Empty for that of the browser.
    time_zone = models.CharField(max_length=64, blank=True, db_default="")

    objects = UserManager()
    USERNAME_FIELD = "username"

    class Meta:
        ordering = ["username"]

    @property
    def is_staff(self) -> bool:
        return self.is_officer or self.is_superuser

    @property
    def roles(self) -> list[str]:
        held = {
            "trader": self.is_trader,
            "risk officer": self.is_officer,
            "superuser": self.is_superuser,
        }
        return [role for role, is_held in held.items() if is_held]

    @property
    def roles_in_words(self) -> str:
        return f"a {get_text_list([*self.roles], 'and') or 'user with no role'}"


class Mode(models.TextChoices):
    LIVE = "live"
    TEST = "test"
    PAPER = "paper"


class Account(models.Model):
    """A connection to a venue. Every trader has Demo; any other is for its members."""

    id = models.CharField(
        primary_key=True,
        max_length=40,
        validators=[
            RegexValidator(
                r"^[a-z0-9][a-z0-9_-]*\Z", "An account id has only letters, digits, - and _"
            )
        ],
    )
    venue = models.CharField(max_length=40, editable=False)
    mode = models.CharField(max_length=5, choices=Mode, editable=False)
    is_active = models.BooleanField(
        "active", default=True, help_text="An inactive account takes no orders."
    )
    # A trader's change made it inactive. Nobody chose to stop tracking it, so tracking goes on.
    awaits_officer = models.BooleanField(default=False)
    # An archived account is also inactive.
    is_archived = models.BooleanField("archived", default=False)
    binance_endpoint = models.BooleanField("Binance-compatible endpoint", default=False)
    members = models.ManyToManyField(User, blank=True, related_name="accounts")
    connected_by = models.ForeignKey(
        User, models.PROTECT, null=True, blank=True, editable=False, related_name="+"
    )
    sealed_credentials = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.id

    @property
    def is_demo(self) -> bool:
        return self.venue == DEMO

    @property
    def is_gate_only(self) -> bool:
        return self.venue == EXTERNAL

    @property
    def is_live(self) -> bool:
        return self.mode == Mode.LIVE

    @property
    def keys_digest(self) -> str:
        """It changes whenever the stored keys do."""
        return hashlib.sha256(self.sealed_credentials.encode()).hexdigest()[:16]

    @property
    def is_tracked(self) -> bool:
        return self.is_active or self.awaits_officer


class Token(models.Model):
    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=60, blank=True)
    issued_by = models.CharField(max_length=150)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scopes = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    last_used_at = models.DateTimeField("last used", null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Token {self.pk} of {self.user}"

    @property
    def label(self) -> str:
        return self.name or f"Token {self.pk}"

    @property
    def works(self) -> bool:
        return self.revoked_at is None and timezone.now() < self.expires_at


class Webhook(models.Model):
    """An address that is sent one user's events, in order."""

    user = models.ForeignKey(
        User,
        models.PROTECT,
        related_name="webhooks",
        help_text="It gets the events that this user may see.",
    )
    url = models.CharField("URL", max_length=500)
    # Empty for every type.
    types = models.JSONField(default=list)
    sealed_secret = models.TextField(editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    # The officer who added it, or last switched it on.
    enabled_by = models.CharField(max_length=150)
    # Every event up to this one has been delivered, or was not for it.
    cursor = models.BigIntegerField()
    # None while it is switched off.
    next_attempt_at = models.DateTimeField(null=True, default=timezone.now)
    why_off = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        # The rest of the URL may hold a secret.
        return f"Webhook {self.pk} of {self.user}, to {urlsplit(self.url).hostname}"

    @property
    def is_on(self) -> bool:
        return self.next_attempt_at is not None


class WebhookDelivery(models.Model):
    """The attempts to send one event to one webhook."""

    webhook = models.ForeignKey(Webhook, models.PROTECT, related_name="deliveries", db_index=False)
    event_id = models.BigIntegerField("event")
    type = models.CharField(max_length=20)
    attempts = models.PositiveIntegerField(default=0)
    # None before a first failure, and again once an officer has switched the webhook back on.
    failing_since = models.DateTimeField(null=True)
    tried_at = models.DateTimeField(db_index=True)
    is_delivered = models.BooleanField("delivered", default=False)
    outcome = models.CharField(max_length=200)

    class Meta:
        verbose_name_plural = "webhook deliveries"
        constraints = [
            models.UniqueConstraint(fields=["webhook", "event_id"], name="one_delivery_per_event")
        ]

    def __str__(self) -> str:
        return f"Event {self.event_id} to webhook {self.webhook_id}"


class SecondFactor(TOTPDevice):  # type: ignore[misc]
    """An authenticator app, whose key is stored encrypted and not in django-otp's own column."""

    # What that column holds. It is not hexadecimal, so no code can ever be checked against it.
    NO_PLAIN_KEY = "encrypted"

    sealed_key = models.TextField(editable=False)
    # django-otp checks codes against this. It is set, in memory only, once the key is decrypted.
    bin_key: bytes | None = None


class RecoveryCode(models.Model):
    """A single-use substitute for a code from the authenticator app."""

    user = models.ForeignKey(User, models.CASCADE, related_name="recovery_codes")
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"A recovery code of {self.user}"


class FormSubmission(models.Model):
    """A form that a browser has posted, kept so that posting it again does nothing twice."""

    digest = models.CharField(primary_key=True, max_length=64)
    browser = models.CharField(max_length=64)
    started_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    # Encrypted under a key that only the same submission gives. Empty once it is too old to repeat.
    sealed_response = models.TextField(blank=True)
    showed_secret = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"A form posted at {self.started_at}"
