"""The ledger's entries, and the positions that derive from them."""

from collections import defaultdict
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from orders.models.fills import Fill
from orders.models.orders import index_where_set
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO, exact, readable
from sibyl.core.fields import AmountField
from sibyl.core.models import Chained, PlainEncoder
from sibyl.core.symbols import MAX_SYMBOL_LENGTH


def _a_trader(**options: Any) -> Any:
    """None stands for the house."""
    return models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", db_index=False, **options
    )


class Ledger(models.Model):
    """The books of one account or, on Demo, of one trader's wallet. Change it under the lock."""

    # None once the account has been deleted. Its entries stay.
    account = models.ForeignKey(
        Account, models.SET_NULL, null=True, related_name="ledgers", db_index=False
    )
    trader = _a_trader()
    # When the venue's balances were first read.
    opened_at = models.DateTimeField(null=True)
    # While this is set, the postings after this time and entry are out of date.
    repost_at = models.DateTimeField(null=True)
    repost_after = models.BigIntegerField(default=0)
    # The last comparison with the venue, and the last time that no difference was left.
    checked_at = models.DateTimeField(null=True)
    agreed_at = models.DateTimeField(null=True)
    last_error = models.TextField(blank=True)
    last_break_at = models.DateTimeField(null=True)
    # When the venue's deposits and withdrawals were last asked for, and up to when they were read.
    movements_tried_at = models.DateTimeField(null=True)
    movements_read_at = models.DateTimeField(null=True)
    movements_error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "account",
                Coalesce("trader", models.Value(0), output_field=models.BigIntegerField()),
                name="one_ledger_each",
            )
        ]

    def __str__(self) -> str:
        if self.trader_id:
            return f"{self.account_id} of {self.trader}"
        return self.account_id or "a deleted account"

    def opens_after(self, at: datetime) -> bool:
        return self.opened_at is None or at < self.opened_at

    @property
    def its_positions(self) -> dict[str, Any]:
        """The columns that pick its positions."""
        of_trader = {"trader_id": self.trader_id} if self.trader_id else {}
        return {"account_id": self.account_id, **of_trader}


class Break(models.Model):
    """A difference between the books and the venue, booked as unexplained until it is explained."""

    class Status(models.TextChoices):
        OPEN = "open"
        EXPLAINED = "explained"

    ledger = models.ForeignKey(Ledger, models.PROTECT, related_name="breaks")
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    # The venue's balance less the books', and how much of that is still unexplained.
    quantity = AmountField()
    unexplained = AmountField()
    found_at = models.DateTimeField()
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN, db_index=True)
    # Worth under one unit of the currency. It raises no alert and needs no officer.
    is_dust = models.BooleanField("dust", default=False)
    explanation = models.TextField(blank=True)
    explained_by = models.CharField(max_length=150, blank=True)
    explained_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        more_or_less = "more" if self.quantity > 0 else "less"
        difference = f"{readable(self.quantity.copy_abs())} {self.asset} {more_or_less}"
        return f"{difference} on {self.ledger} than in the books"


class Leg(NamedTuple):
    # "account" is the venue's account. The others are where its assets come from or go to.
    book: str
    asset: str
    quantity: Decimal


class EntryQuerySet(models.QuerySet["Entry"]):
    def in_effect(self) -> "EntryQuerySet":
        """Without reversals, and the entries that they reverse."""
        # Given an outer join, PostgreSQL expects one row, and may then join it to others by scans.
        reversals = Entry.objects.filter(reverses=models.OuterRef("pk"))
        return self.filter(~models.Exists(reversals), reverses=None)


class Entry(Chained):
    """One event that changes what an account holds, or who owns it.

    Quantities are signed: positive comes into the account. A reversal has the kind and the time of
    the entry that it reverses, and the opposite quantities.
    """

    class Kind(models.TextChoices):
        OPENING = "opening"
        FILL = "fill"
        DEPOSIT = "deposit"
        WITHDRAWAL = "withdrawal"
        TRANSFER = "transfer"
        ASSIGNMENT = "assignment"
        INCOME = "income"
        EXPENSE = "expense"
        UNEXPLAINED = "unexplained"

    # The other side of each kind's legs.
    COUNTERPARTS = {
        Kind.OPENING: "opening",
        Kind.FILL: "trading",
        Kind.DEPOSIT: "outside",
        Kind.WITHDRAWAL: "outside",
        Kind.TRANSFER: "in_transit",
        Kind.ASSIGNMENT: "account",
        Kind.INCOME: "income",
        Kind.EXPENSE: "expenses",
        Kind.UNEXPLAINED: "unexplained",
    }

    ledger = models.ForeignKey(Ledger, models.PROTECT, related_name="entries", db_index=False)
    kind = models.CharField(max_length=12, choices=Kind)
    at = models.DateTimeField("time")
    recorded_at = models.DateTimeField(default=timezone.now)
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    # Before any fee. For an assignment, what changes hands.
    quantity = AmountField()
    # The other side of a fill.
    quote_asset = models.CharField(max_length=MAX_SYMBOL_LENGTH, blank=True)
    quote_quantity = AmountField(null=True)
    # On a fill, None means that the venue stated no fee.
    fee = AmountField(null=True)
    fee_asset = models.CharField(max_length=MAX_SYMBOL_LENGTH, blank=True)
    # What one unit of `asset`, or of a fill's quote asset, was worth then, if that is known.
    rate = AmountField(null=True)
    # What the quantity that comes in had cost, if that is known. A fill's follows from its rate.
    cost = AmountField(null=True)
    # Whose coins leave first, and who owns what comes in.
    giver = _a_trader()
    receiver = _a_trader()
    # Sibyl did not know the account's balances at its time.
    is_before_opening = models.BooleanField(default=False)
    # "locked": by trader id, what working orders had locked of the asset that leaves.
    # "parcels": for a transfer that arrives, each owner's id, quantity and cost.
    # "corrected": an opening balance that turned out to include the entries just after it.
    # "internal": the venue listed it as a move to or from another of the account's wallets.
    details = models.JSONField(encoder=PlainEncoder, default=dict)
    fill = models.ForeignKey(Fill, models.PROTECT, null=True, related_name="entries")
    other_account = models.CharField(max_length=40, blank=True)
    of_break = models.ForeignKey(
        Break, models.PROTECT, null=True, related_name="entries", db_index=False
    )
    reverses = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="reversals", db_index=False
    )
    # Empty for what Sibyl booked by itself.
    author = models.CharField(max_length=150, blank=True)
    idempotency_key = models.CharField(max_length=100, blank=True)
    note = models.TextField(blank=True)

    objects = EntryQuerySet.as_manager()

    class Meta:
        verbose_name, verbose_name_plural = "ledger entry", "ledger entries"
        indexes = [
            models.Index(fields=["ledger", "at", "id"]),
            models.Index(fields=["ledger", "id"], name="entries_as_recorded"),
            models.Index(
                fields=["ledger", "at"], condition=Q(fill=None), name="entries_but_for_fills"
            ),
            models.Index(
                fields=["ledger", "at"], condition=Q(rate=None), name="entries_without_a_rate"
            ),
            index_where_set("entries_of_breaks", "of_break"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["reverses"], condition=Q(reverses__isnull=False), name="reversed_once"
            ),
            models.UniqueConstraint(
                fields=["author", "idempotency_key"],
                condition=Q(idempotency_key__gt=""),
                name="one_entry_per_key",
            ),
        ]

    def __str__(self) -> str:
        kind = f"Reversed {self.kind}" if self.reverses_id else self.kind.capitalize()
        return f"{kind} of {readable(self.quantity.copy_abs())} {self.asset}"

    @property
    def can_be_reversed(self) -> bool:
        """By an officer. An opening cost is corrected by entering the costs again."""
        is_recorded = bool(self.author) and not self.reverses_id
        return is_recorded and self.kind != self.Kind.OPENING and bool(self.ledger.account_id)

    @property
    def legs(self) -> list[Leg]:
        """Both sides of everything that moves, so each asset's legs add up to zero."""
        other = self.COUNTERPARTS[self.Kind(self.kind)]
        moved = [(other, self.asset, self.quantity)]
        if self.quote_quantity:
            moved.append((other, self.quote_asset, self.quote_quantity))
        if self.fee:
            moved.append(("fees", self.fee_asset, self.fee.copy_negate()))
        return [
            leg
            for book, asset, quantity in moved
            for leg in (Leg("account", asset, quantity), Leg(book, asset, quantity.copy_negate()))
        ]

    @property
    @exact
    def changes(self) -> dict[str, Decimal]:
        """By how much it changes the account's balance of each asset that it names."""
        changes: defaultdict[str, Decimal] = defaultdict(lambda: ZERO)
        for leg in self.legs:
            if leg.book == "account":
                changes[leg.asset] += leg.quantity
        return dict(changes)


class Transfer(models.Model):
    """Coins that have left one of the firm's accounts for another. In transit until they arrive."""

    departure = models.OneToOneField(Entry, models.PROTECT, related_name="transfer_out")
    # The departure's. Found through the entries, it would cost SQLite a walk over them all.
    from_account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    to_account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    arrival = models.OneToOneField(Entry, models.PROTECT, null=True, related_name="transfer_in")
    # Each owner's id, quantity and cost, as the departure was last posted.
    parcels = models.JSONField(encoder=PlainEncoder, default=list)
    # A repost has changed the parcels since the arrival was booked.
    needs_correction = models.BooleanField(default=False, db_index=True)

    def __str__(self) -> str:
        return f"{self.departure} to {self.to_account_id}"


class VenueMovement(models.Model):
    """A deposit, withdrawal or the like that a venue has listed, so that it is booked only once."""

    ledger = models.ForeignKey(Ledger, models.PROTECT, related_name="+", db_index=False)
    venue_id = models.CharField(max_length=200)
    # Of the balance, after any fee.
    change = AmountField()
    transaction_id = models.CharField(max_length=200, blank=True, db_index=True)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="movements")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["ledger", "venue_id"], name="each_movement_once")
        ]

    def __str__(self) -> str:
        return self.venue_id


class BalanceReading(models.Model):
    """The venue's total balances at one moment. The recent ones and each day's last are kept."""

    ledger = models.ForeignKey(Ledger, models.CASCADE, related_name="readings", db_index=False)
    asked_at = models.DateTimeField()
    answered_at = models.DateTimeField()
    totals = models.JSONField(encoder=PlainEncoder)

    class Meta:
        indexes = [models.Index(fields=["ledger", "answered_at"])]

    def __str__(self) -> str:
        return f"{self.ledger} at {self.answered_at}"

    def total_of(self, asset: str) -> Decimal:
        return Decimal(self.totals.get(asset, 0))


class Position(models.Model):
    """What one owner holds of one asset on one account."""

    trader = _a_trader()
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asset = models.CharField(max_length=MAX_SYMBOL_LENGTH)
    # These two fields decide whether the asset's price is refreshed.
    is_held = models.BooleanField(default=False)
    changed_at = models.DateTimeField(default=timezone.now)
    # The fields of `orders.ledger.holding.Holding`: now, and at the start of `changed_at`'s day.
    figures = models.JSONField(encoder=PlainEncoder, default=dict)
    opening_figures = models.JSONField(encoder=PlainEncoder, default=dict)

    class Meta:
        indexes = [models.Index(fields=["account", "asset", "trader"])]
        constraints = [
            models.UniqueConstraint(
                "account",
                Coalesce("trader", models.Value(0), output_field=models.BigIntegerField()),
                "asset",
                name="one_position_per_asset",
            )
        ]

    def __str__(self) -> str:
        return f"{self.asset} of {self.trader or 'the house'} on {self.account_id}"


class Posting(models.Model):
    """A position's figures just after one entry, so that its state at any time is one row."""

    position = models.ForeignKey(Position, models.CASCADE, related_name="+", db_index=False)
    entry = models.ForeignKey(Entry, models.DO_NOTHING, related_name="+", db_index=False)
    at = models.DateTimeField()
    figures = models.JSONField(encoder=PlainEncoder)

    class Meta:
        indexes = [models.Index(fields=["position", "at", "entry"])]

    def __str__(self) -> str:
        return f"{self.position} at {self.at}"
