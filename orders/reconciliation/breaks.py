"""Book a confirmed difference from the venue as unexplained, and open a break for it."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from orders.ledger import transfers
from orders.ledger.booking import counted_twice, reduce_break, reduce_breaks
from orders.ledger.entries import account_of, ledger_of, new_entry, rules_of
from orders.ledger.listed import canceling
from orders.ledger.posting import post
from orders.ledger.stored_prices import price_at
from orders.models import Break, Entry, Ledger
from orders.reconciliation.differences import Difference
from riskguard.engine.usage import day_start
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import User
from sibyl.core.amounts import exact
from sibyl.core.audit import SIBYL, link_to, record
from sibyl.core.events import event_about, publish, state_of
from sibyl.core.locks import needs_write_lock
from sibyl.core.models import EventType

# A difference worth less than this, in the profile's currency, is dust.
DUST = Decimal(1)
# Of the breaks that one comparison opens, this many raise an alert each.
MAX_ALERTS = 3
MAX_RECHECKED = 10
IN_AN_EVENT = ("status", "unexplained", "explanation", "explained_by", "explained_at")


def visible_breaks(user: User) -> QuerySet[Break]:
    theirs = Break.objects.filter(ledger__account__in=visible_accounts(user))
    return theirs.select_related("ledger")


def open_breaks(user: User) -> QuerySet[Break]:
    return visible_breaks(user).filter(status=Break.Status.OPEN)


@needs_write_lock
@exact
def book_differences(ledger: Ledger, differences: Sequence[Difference]) -> None:
    account, alerts = account_of(ledger), 0
    for difference in differences:
        asset, quantity = difference.asset, difference.quantity
        at = _time_of(ledger, difference)
        while quantity > 0 and (transfer := transfers.awaited(ledger, asset, quantity)):
            arrived = min(quantity, -transfer.departure.quantity)
            transfers.arrive(transfer, arrived, at)
            quantity -= arrived
        ledger = ledger_of(account, None)
        why = "A later difference in the other direction has reversed it."
        entries, left = reduce_breaks(ledger, asset, -quantity, why)
        if undone := counted_twice(ledger, asset, -left) or canceling(ledger, asset, -left, at):
            entries += undone
        elif left:
            entry = _unexplained(ledger, difference, -left, at)
            entries.append(entry)
            if entry.of_break and not entry.of_break.is_dust:
                _tell_officers(entry.of_break, with_alert=(alerts := alerts + 1) <= MAX_ALERTS)
        post(ledger, entries)


@needs_write_lock
def explain_by_the_opening(ledger: Ledger) -> None:
    """What is left of a break, once the rest is explained, may have been counted twice."""
    for found in ledger.breaks.filter(status=Break.Status.OPEN)[:MAX_RECHECKED]:
        if correction := counted_twice(ledger, found.asset, found.unexplained):
            why = "The opening balance had included it."
            post(ledger, [*correction, *reduce_break(found, found.unexplained, why)])


def _time_of(ledger: Ledger, difference: Difference) -> datetime:
    """As early as coins can have come in, and as late as they can have left.

    So a fill in between finds them in the books. Today's profit stays as it is, either way.
    """
    if difference.quantity < 0:
        return difference.reading.asked_at
    today = day_start(difference.reading.asked_at, rules_of(ledger))
    return min(max(difference.since + transfers.INSTANT, today), difference.reading.asked_at)


@exact
def _unexplained(ledger: Ledger, difference: Difference, quantity: Decimal, at: datetime) -> Entry:
    asset, found_at = difference.asset, difference.reading.answered_at
    rate = price_at(account_of(ledger), asset, timezone.now())
    found = Break(
        ledger=ledger, asset=asset, quantity=quantity, unexplained=quantity, found_at=found_at
    )
    if rate is not None and abs(quantity) * rate < DUST:
        found.is_dust, found.status, found.explanation = True, Break.Status.EXPLAINED, "Dust."
        found.explained_by, found.explained_at = SIBYL, timezone.now()
    found.save()
    ledger.last_break_at = max(ledger.last_break_at or found_at, found_at)
    ledger.save(update_fields=["last_break_at"])
    return new_entry(ledger, Entry.Kind.UNEXPLAINED, asset, quantity, at, rate=rate, of_break=found)


def _tell_officers(found: Break, *, with_alert: bool) -> None:
    account_id, state = found.ledger.account_id, state_of(found, IN_AN_EVENT)
    publish(event_about(found, EventType.BREAK_OPENED, account_id=account_id, state=state))
    record(
        "break_opened",
        actor=SIBYL,
        subject=found,
        reason="It is booked as unexplained, until an officer or a later import explains it."
        + link_to(reverse("admin:orders_break_change", args=[found.pk])),
        after={"asset": found.asset, "quantity": found.quantity},
        alert=f"The books of {found.ledger} differ from its venue in {found.asset}" * with_alert,
    )
