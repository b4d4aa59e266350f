"""The entries that Sibyl booked from a venue's list, which give way when more becomes known."""

from datetime import datetime, timedelta
from decimal import Decimal

from orders.ledger.booking import resized
from orders.ledger.entries import account_of, ledger_of, reversal_of
from orders.ledger.ownership import Owner
from orders.ledger.posting import post
from orders.models import Entry, Ledger
from sibyl.core.amounts import exact
from sibyl.core.locks import needs_write_lock

Kind = Entry.Kind
# One that is further than this from another event is not taken for the same coins.
NEAR = timedelta(days=7)


def listed_entries(ledger: Ledger, asset: str, near: datetime) -> list[Entry]:
    """Those that nobody has said more about, the nearest in time first."""
    around = Entry.objects.filter(ledger=ledger, fill=None, at__range=(near - NEAR, near + NEAR))
    kinds = [Kind.DEPOSIT, Kind.WITHDRAWAL, Kind.INCOME]
    found = around.filter(asset=asset, author="", kind__in=kinds).in_effect().order_by("-pk")
    return sorted(found, key=lambda entry: abs(entry.at - near))


@needs_write_lock
def replace_listed(listed: Entry, entry: Entry, why: str) -> set[Owner]:
    """The new entry must change the balance by as much, at the same time."""
    reversal = reversal_of(listed, why, entry.author)
    owners = post(ledger_of(account_of(listed.ledger), None), [reversal, entry])
    listed.movements.update(entry=entry)
    return owners


@exact
def returning(
    ledger: Ledger, asset: str, quantity: Decimal, at: datetime
) -> tuple[list[Entry], Decimal]:
    """Let coins from another wallet undo recent moves to one, so that owners and cost come back.

    Return the entries, which the caller must post, and the quantity that is left over.
    """
    entries = []
    for each in listed_entries(ledger, asset, at):
        is_parked = each.details.get("internal") and each.at <= at and not each.fee
        if is_parked and (part := min(-each.quantity, quantity)) > 0:
            entries.append(reversal_of(each, "The coins have come back from the other wallet."))
            entries += [resized(each, each.quantity + part)] * (part < -each.quantity)
            quantity -= part
    return entries, quantity


@exact
def canceling(ledger: Ledger, asset: str, quantity: Decimal, at: datetime) -> list[Entry]:
    """A canceled withdrawal just leaves the venue's list, and exactly its coins come back."""
    for each in listed_entries(ledger, asset, at):
        if each.kind == Kind.WITHDRAWAL and each.changes[asset] == -quantity:
            return [reversal_of(each, "The coins are back, so the withdrawal was canceled.")]
    return []
