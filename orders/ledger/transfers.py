"""Transfers between two of the firm's accounts, which keep their owners and their cost."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Q, QuerySet

from orders.ledger.booking import book, unexplained_entry, unsettled_breaks
from orders.ledger.entries import (
    account_of,
    ledger_of,
    new_entry,
    replacement_for,
    reversal_of,
    rules_of,
)
from orders.ledger.listed import listed_entries, replace_listed
from orders.ledger.ownership import Owner, Parcel
from orders.ledger.posting import post
from orders.models import Entry, Ledger, Transfer
from riskguard.policy.snapshot import policy_of
from sibyl.core.amounts import ZERO, exact
from sibyl.core.locks import needs_write_lock, write_lock

# Coins that come in are taken for a transfer if at least this much of it has arrived. The rest is
# its network fee.
LEAST_ARRIVING = Decimal("0.9")
# Two transfers that cross can each change the other's cost, by ever less.
NEGLIGIBLE = Decimal("1e-12")
INSTANT = timedelta(microseconds=1)


def in_transit(since: datetime | None = None) -> QuerySet[Transfer]:
    """Those that are in transit now or, with `since`, have been at any time from then."""
    is_under_way = Q(arrival=None) | Q(arrival__at__gte=since) if since else Q(arrival=None)
    under_way = Transfer.objects.filter(is_under_way, departure__reversals=None)
    return under_way.select_related("departure__ledger", "arrival").order_by("pk")


@exact
def awaited(ledger: Ledger, asset: str, arrived: Decimal) -> Transfer | None:
    """The transfer in transit that coins coming into this ledger are likeliest to be."""
    coming = in_transit().filter(to_account=ledger.account_id, departure__asset=asset)
    fitting = [each for each in coming if arrived >= -each.departure.quantity * LEAST_ARRIVING]
    return min(fitting, key=lambda each: abs(arrived + each.departure.quantity), default=None)


@needs_write_lock
def arrive(transfer: Transfer, arrived: Decimal, at: datetime, author: str = "") -> set[Owner]:
    entry = arrival_of(transfer, arrived, at, author)
    owners = book(entry.ledger, [entry])
    Transfer.objects.filter(pk=transfer.pk).update(arrival=entry, needs_correction=False)
    return owners


@needs_write_lock
@exact
def arrival_of(transfer: Transfer, arrived: Decimal, at: datetime, author: str = "") -> Entry:
    """The second half, unsaved. If less has arrived than was sent, the difference is a fee."""
    departure, ledger = transfer.departure, ledger_of(transfer.to_account, None)
    terms: dict[str, Any] = {
        "author": author,
        "note": departure.note,
        "other_account": departure.ledger.account_id,
    }
    if _has_one_currency(transfer) and departure.rate is not None:
        # At the same price in both halves, the firm's profit includes the time in transit.
        terms["rate"] = departure.rate
    entry = new_entry(
        ledger, Entry.Kind.TRANSFER, departure.asset, -departure.quantity, at, **terms
    )
    if arrived < entry.quantity:
        entry.fee, entry.fee_asset = entry.quantity - arrived, entry.asset
    entry.cost, entry.details = None, {"parcels": _parcels_on_arrival(transfer)}
    return entry


@needs_write_lock
@exact
def arrive_if_booked(transfer: Transfer, author: str) -> set[Owner]:
    """Book the second half, if the destination has those coins as a break or a listed deposit."""
    departure, ledger = transfer.departure, ledger_of(transfer.to_account, None)
    sent, least = -departure.quantity, -departure.quantity * LEAST_ARRIVING
    breaks = [b for b in unsettled_breaks(ledger, departure.asset) if b.unexplained >= least]
    found = min(breaks, key=lambda each: abs(each.unexplained - sent), default=None)
    listed = listed_entries(ledger, departure.asset, departure.at)
    deposits = [each for each in listed if least <= each.changes[each.asset] <= sent]
    deposit = max(deposits, key=lambda each: each.changes[each.asset], default=None)
    if deposit and not (found and abs(found.unexplained - sent) <= sent - deposit.quantity):
        return arrive_in_place_of(deposit, transfer, author)
    if found:
        return arrive(transfer, min(found.unexplained, sent), unexplained_entry(found).at, author)
    return set()


@needs_write_lock
def arrive_in_place_of(deposit: Entry, transfer: Transfer, author: str = "") -> set[Owner]:
    arrival = arrival_of(transfer, deposit.changes[deposit.asset], deposit.at, author)
    owners = replace_listed(deposit, arrival, "It is one half of a transfer.")
    Transfer.objects.filter(pk=transfer.pk).update(arrival=arrival, needs_correction=False)
    return owners


def correct_arrivals() -> None:
    """Pass on a change of owner or cost that a repost found at a transfer's source."""
    due = Transfer.objects.filter(needs_correction=True)
    for pk in due.values_list("pk", flat=True):
        with write_lock():
            if transfer := due.filter(pk=pk).first():
                _correct(transfer)


def _correct(transfer: Transfer) -> None:
    was, parcels = transfer.arrival, _parcels_on_arrival(transfer)
    assert was
    Transfer.objects.filter(pk=transfer.pk).update(needs_correction=False)
    if not _are_alike([*map(Parcel.from_json, was.details["parcels"])], parcels):
        new = replacement_for(was, details={"parcels": parcels})
        why = "Its owner or cost has changed on the account that it came from."
        post(ledger_of(account_of(was.ledger), None), [reversal_of(was, why), new])
        Transfer.objects.filter(pk=transfer.pk).update(arrival=new)
        was.movements.update(entry=new)


def _parcels_on_arrival(transfer: Transfer) -> list[Parcel]:
    parcels = [*map(Parcel.from_json, transfer.parcels)]
    return parcels if _has_one_currency(transfer) else [p._replace(cost=None) for p in parcels]


def _has_one_currency(transfer: Transfer) -> bool:
    there = policy_of(transfer.to_account).rules
    return rules_of(transfer.departure.ledger).currency == there.currency


@exact
def _are_alike(old: list[Parcel], new: list[Parcel]) -> bool:
    return len(old) == len(new) and all(
        (a.owner, a.cost is None) == (b.owner, b.cost is None)
        and abs(a.quantity - b.quantity) + abs((a.cost or ZERO) - (b.cost or ZERO)) < NEGLIGIBLE
        for a, b in zip(old, new, strict=True)
    )
