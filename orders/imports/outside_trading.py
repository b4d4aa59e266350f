"""Tell officers of trading that went round the gate."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from orders.ledger.entries import find_ledger
from orders.lifecycle.selectors import all_orders
from orders.models import Fill, Order, Origin
from sibyl.access.directory import directory
from sibyl.access.models import Account
from sibyl.core.audit import SIBYL, record, unless_raised_within
from sibyl.core.locks import needs_write_lock

# A program that trades outside Sibyl all day raises one alert in this time.
ALERT_GAP = timedelta(minutes=5)
SHOWN_FOR = timedelta(days=1)


@needs_write_lock
def report_outside(account: Account, what: object, at: datetime) -> None:
    """Where colleagues share the account, and it is not history from before the books opened."""
    ledger = find_ledger(account, None)
    if len(directory().members_of(account)) < 2 or not (ledger and ledger.opened_at):
        return
    if at < ledger.opened_at.replace(microsecond=0):
        return
    title = f"An order was placed on {account} outside Sibyl"
    record(
        "external_order",
        actor=SIBYL,
        subject=f"{what} on {account}",
        reason="It did not go through the gate.",
        alert=unless_raised_within(ALERT_GAP, title),
    )


def recent_outside_orders() -> QuerySet[Order]:
    since = timezone.now() - SHOWN_FOR
    return (
        all_orders().filter(origin=Origin.IMPORTED, created_at__gte=since).order_by("-created_at")
    )


def recent_outside_fills() -> QuerySet[Fill]:
    """Fills with no order on record, as at a venue that lists only open orders."""
    since, accounts = timezone.now() - SHOWN_FOR, Account.objects.order_by()
    return Fill.objects.filter(account__in=accounts, order=None, counted_at__gte=since)
