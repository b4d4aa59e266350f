"""Import the deposits, withdrawals and internal transfers that a venue lists."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from orders.ledger import marks, transfers
from orders.ledger.booking import book, unexplained_entry, unsettled_breaks, unsure_until
from orders.ledger.entries import (
    account_of,
    find_ledger,
    ledger_of,
    new_entry,
    replacement_for,
)
from orders.ledger.listed import replace_listed, returning
from orders.models import Break, Entry, Ledger, Position, Transfer, VenueMovement
from orders.reconciliation.differences import undecided_readings
from orders.venues import venue_for
from orders.venues.causes import Cause
from orders.venues.errors import VenueError
from orders.venues.types import Movement
from sibyl.access.models import Account
from sibyl.core.amounts import exact
from sibyl.core.locks import needs_write_lock, write_lock

Kind = Entry.Kind
# How often they are read while the books agree, while a break is open, and while they differ.
EVERY, WITH_A_BREAK = timedelta(hours=1), timedelta(minutes=2)
WHILE_DIFFERING = timedelta(seconds=30)
# A movement can be listed long after its own time, as a deposit is once it has been confirmed.
OVERLAP, LONGEST = timedelta(days=1), timedelta(days=6)
NO_PERMISSION = (
    "Its key may not list deposits and withdrawals, so each shows as a break, "
    "for a risk officer to explain."
)


def import_if_due(account: Account) -> None:
    """A failure is noted on the ledger. Without the list, a movement becomes a break."""
    if account.is_demo:
        return
    venue, ledger = venue_for(account, None), find_ledger(account, None)
    if not (venue.supports.movements and ledger and ledger.opened_at and _is_due(ledger)):
        return
    now = timezone.now()
    since = (ledger.movements_read_at or ledger.opened_at) - OVERLAP
    since = max(now - LONGEST if _has_break(ledger) else since, ledger.opened_at)
    held = Position.objects.filter(account=account, is_held=True).values_list("asset", flat=True)
    outcome = {"movements_tried_at": now, "movements_read_at": now, "movements_error": ""}
    try:
        listed = venue.movements(min(max(since, now - LONGEST), now), set(held))
    except VenueError as error:
        is_forbidden = error.code == Cause.NO_PERMISSION.code
        why = NO_PERMISSION if is_forbidden else f"Its deposits could not be read. {error.detail}"
        listed, outcome = [], {"movements_tried_at": now, "movements_error": why}
    _store(account, ledger, [each for each in listed if each.at >= ledger.opened_at])
    with write_lock():
        Ledger.objects.filter(pk=ledger.pk).update(**outcome)


def _is_due(ledger: Ledger) -> bool:
    if (tried_at := ledger.movements_tried_at) is None:
        return True
    waited = abs(timezone.now() - tried_at)
    if ledger.movements_error:
        return waited >= (EVERY if ledger.movements_error == NO_PERMISSION else WITH_A_BREAK)
    if differing := undecided_readings(ledger):
        return tried_at < differing[-1].answered_at or waited >= WHILE_DIFFERING
    return waited >= (WITH_A_BREAK if _has_break(ledger) else EVERY)


def _has_break(ledger: Ledger) -> bool:
    return ledger.breaks.filter(status=Break.Status.OPEN).exists()


def _store(account: Account, ledger: Ledger, listed: Sequence[Movement]) -> None:
    stored = VenueMovement.objects.filter(ledger=ledger)
    known = stored.filter(venue_id__in=[each.id for each in listed])
    transaction_ids = dict(known.values_list("venue_id", "transaction_id"))
    # A venue may give the transaction id only later, and fail to give it again.
    news = [
        each
        for each in listed
        if each.id not in transaction_ids
        or _transaction_of(each) not in ("", transaction_ids[each.id])
    ]
    marks.read(account, {each.asset for each in news if each.id not in transaction_ids})
    for movement in sorted(news, key=lambda each: each.at):
        with write_lock():
            row = stored.filter(venue_id=movement.id).first()
            if row is None:
                entry = _book(ledger_of(account, None), movement)
                terms = {"venue_id": movement.id, "change": movement.change, "entry": entry}
                row = VenueMovement(ledger=ledger, **terms)
            row.transaction_id = _transaction_of(movement) or row.transaction_id
            row.save()
            _match_by_transaction(row)


def _transaction_of(movement: Movement) -> str:
    """Venues write the same hash with and without 0x, and in either case."""
    return movement.transaction_id.lower().removeprefix("0x")[:200]


@needs_write_lock
@exact
def _book(ledger: Ledger, movement: Movement) -> Entry:
    asset, change, is_internal = movement.asset, movement.change, movement.kind == "internal"
    if recorded := _explained_already(ledger, movement):
        return recorded
    if recorded := _recorded_already(ledger, movement):
        if (fee := recorded.changes[asset] - change) > 0:
            terms = {"rate": recorded.rate, "giver_id": recorded.giver_id, "note": "A network fee."}
            book(ledger, [new_entry(ledger, Kind.EXPENSE, asset, -fee, recorded.at, **terms)])
        return recorded
    terms = _time_and_rate_of(ledger, movement)
    transfer = transfers.awaited(ledger, asset, change)
    if transfer and movement.kind != "income" and change <= -transfer.departure.quantity:
        transfers.arrive(transfer, change, terms["at"])
        return Entry.objects.get(transfer_in=transfer)
    entries, quantity = list[Entry](), movement.quantity
    if is_internal:
        terms |= {"details": {"internal": True}, "note": "To or from another wallet there."}
        if quantity > 0 and not movement.fee:
            entries, quantity = returning(ledger, asset, quantity, terms["at"])
    if movement.fee:
        terms |= {"fee": movement.fee, "fee_asset": asset}
    kind = Kind.DEPOSIT if quantity > 0 else Kind.WITHDRAWAL
    if movement.kind == "income" and change > 0:
        kind = Kind.INCOME
    if quantity or not entries:
        entries.insert(0, new_entry(ledger, kind, asset, quantity, **terms))
    book(ledger, entries)
    return entries[0]


@exact
def _time_and_rate_of(ledger: Ledger, movement: Movement) -> dict[str, Any]:
    """Unless a break stands for it, it came after the balances last agreed, whatever its time."""
    for each in unsettled_breaks(ledger, movement.asset):
        is_alike = each.unexplained * movement.change > 0 and not each.is_dust
        if is_alike and each.found_at >= movement.at:
            entry = unexplained_entry(each)
            return {"at": entry.at, "rate": entry.rate}
    assert ledger.agreed_at
    earliest = movement.at if movement.at <= unsure_until(ledger) else ledger.agreed_at
    return {"at": min(max(movement.at, earliest + transfers.INSTANT), timezone.now())}


def _booked_by_hand(ledger: Ledger, movement: Movement, within: timedelta) -> QuerySet[Entry]:
    """Officers' entries and the halves of transfers, which may come before the venue's list."""
    near = (movement.at - within, movement.at + within)
    others = Entry.objects.filter(ledger=ledger, fill=None, at__range=near, asset=movement.asset)
    others = others.filter(~Q(author="") | Q(kind=Kind.TRANSFER))
    return others.exclude(kind__in=[Kind.OPENING, Kind.ASSIGNMENT]).in_effect().order_by("at")


@exact
def _recorded_already(ledger: Ledger, movement: Movement) -> Entry | None:
    """An entry of the same quantity, with the fee or without."""
    unlisted = _booked_by_hand(ledger, movement, OVERLAP).filter(movements=None)
    sizes = (movement.change, movement.quantity)
    return next((e for size in sizes for e in unlisted if e.changes[e.asset] == size), None)


@exact
def _explained_already(ledger: Ledger, movement: Movement) -> Entry | None:
    """The explanation of a later break, which can stand for several movements."""
    later = _booked_by_hand(ledger, movement, LONGEST).filter(of_break__found_at__gte=movement.at)
    for entry in later:
        unlisted = entry.changes[entry.asset] - sum(each.change for each in entry.movements.all())
        if unlisted * movement.change > 0 and abs(movement.change) <= abs(unlisted):
            return entry
    return None


@needs_write_lock
@exact
def _match_by_transaction(row: VenueMovement) -> None:
    """Turn a withdrawal and a deposit with one transaction id into the halves of a transfer."""
    if not row.transaction_id:
        return
    same = VenueMovement.objects.filter(
        transaction_id=row.transaction_id,
        entry__asset=row.entry.asset,
        entry__reverses=None,
        entry__reversals=None,
        ledger__account__mode=account_of(row.ledger).mode,
    ).select_related("entry", "ledger")
    for sent in same.filter(entry__kind=Kind.WITHDRAWAL):
        for came in same.filter(entry__kind=Kind.DEPOSIT).exclude(ledger=sent.ledger):
            arrived = came.entry.changes[came.entry.asset]
            if -sent.entry.quantity * transfers.LEAST_ARRIVING <= arrived <= -sent.entry.quantity:
                _make_transfer(sent.entry, came.entry)
                return


def _make_transfer(sent: Entry, came: Entry) -> None:
    departure = replacement_for(sent, kind=Kind.TRANSFER, other_account=came.ledger.account_id)
    replace_listed(sent, departure, "It is one half of a transfer, by its transaction id.")
    transfers.arrive_in_place_of(came, Transfer.objects.get(departure=departure))
