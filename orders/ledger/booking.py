"""Book an entry that Sibyl has learnt of late, without counting it twice.

If a balance that Sibyl read already included it, the opening balance or a break stands for it, and
is corrected.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import accumulate

from django.db.models import QuerySet
from django.utils import timezone

from orders.ledger.entries import new_entry, replacement_for, reversal_of
from orders.ledger.holding import share_of
from orders.ledger.ownership import Owner
from orders.ledger.posting import post
from orders.models import Break, Entry, Ledger
from sibyl.core.amounts import ZERO, exact
from sibyl.core.audit import SIBYL, record
from sibyl.core.locks import needs_write_lock

# A late entry may explain this many of an asset's latest dust differences.
MAX_DUST = 5
# An entry this near to a reading may or may not be in it, as the venue's clock is not Sibyl's.
UNSURE = timedelta(seconds=2)


@needs_write_lock
@exact
def book(ledger: Ledger, entries: Sequence[Entry]) -> set[Owner]:
    """Post the entries with their corrections. Return whose holdings changed."""
    before_opening: defaultdict[str, Decimal] = defaultdict(Decimal)
    late: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        entry.is_before_opening = ledger.opens_after(entry.at)
        for asset, change in entry.changes.items():
            if entry.is_before_opening:
                before_opening[asset] += change
            elif ledger.last_break_at and entry.at <= ledger.last_break_at:
                late[asset].append(entry)
    corrections = []
    if ledger.opened_at:
        for asset, change in before_opening.items():
            corrections += _restate_opening(ledger, asset, -change)
    for asset, its_entries in late.items():
        change = sum((entry.changes[asset] for entry in its_entries), ZERO)
        why = f"{its_entries[-1]}, booked later."
        since = min(entry.at for entry in its_entries)
        corrections += reduce_breaks(ledger, asset, change, why, found_since=since)[0]
    return post(ledger, [*entries, *corrections])


def own_opening_entry(ledger: Ledger, asset: str) -> Entry | None:
    """The part of an asset's opening balance for which nobody has entered a cost."""
    return opening_entries(ledger).filter(asset=asset, author="").first()


def opening_entries(ledger: Ledger) -> QuerySet[Entry]:
    assert ledger.opened_at
    at_opening = Entry.objects.filter(ledger=ledger, at=ledger.opened_at, fill=None)
    return at_opening.filter(kind=Entry.Kind.OPENING).in_effect().order_by("pk")


def unsure_until(ledger: Ledger) -> datetime:
    """What happened while the opening balances were being read may or may not be in them."""
    assert ledger.opened_at
    at_opening = Entry.objects.filter(ledger=ledger, at=ledger.opened_at, fill=None).order_by("pk")
    return (at_opening.values_list("recorded_at", flat=True).first() or ledger.opened_at) + UNSURE


@exact
def counted_twice(ledger: Ledger, asset: str, difference: Decimal) -> list[Entry]:
    """Correct the opening balance, if the difference shows that it had the first entries in it."""
    if (was := own_opening_entry(ledger, asset)) is None or was.details.get("corrected"):
        return []
    first = Entry.objects.filter(ledger=ledger, at__range=(was.at, unsure_until(ledger)), author="")
    first = first.exclude(kind__in=[Entry.Kind.OPENING, Entry.Kind.UNEXPLAINED]).in_effect()
    changes = (each.changes.get(asset, ZERO) for each in first.order_by("at", "pk"))
    if not difference or -difference not in accumulate(changes):
        return []
    return _restate_opening(ledger, asset, difference, corrected=True)


def _restate_opening(ledger: Ledger, asset: str, change: Decimal, **details: bool) -> list[Entry]:
    assert ledger.opened_at
    if (was := own_opening_entry(ledger, asset)) is None:
        return [new_entry(ledger, Entry.Kind.OPENING, asset, change, ledger.opened_at)]
    # Costs that were entered come after it, so that they stand, and the history's coins give way.
    entered = list(opening_entries(ledger).filter(asset=asset).exclude(author=""))
    if not (change or entered):
        return []
    why = "Earlier history accounts for a part of this balance."
    reversals = [reversal_of(each, why) for each in (was, *entered)]
    own = resized(was, was.quantity + change)
    own.details = was.details | details
    return [*reversals, own, *map(replacement_for, entered)]


@exact
def resized(entry: Entry, quantity: Decimal) -> Entry:
    """A replacement with another quantity, at the same cost for each unit."""
    cost = None
    if entry.cost is not None and min(entry.quantity, quantity) > 0:
        cost = share_of(entry.cost, quantity, entry.quantity)
    return replacement_for(entry, quantity=quantity, cost=cost)


def unsettled_breaks(ledger: Ledger, asset: str) -> list[Break]:
    """The open breaks, newest first, and then the latest dust."""
    of_asset = ledger.breaks.filter(asset=asset).exclude(unexplained=ZERO)
    return [*of_asset.filter(is_dust=False), *of_asset.filter(is_dust=True)[:MAX_DUST]]


@needs_write_lock
@exact
def reduce_breaks(
    ledger: Ledger, asset: str, quantity: Decimal, why: str, found_since: datetime | None = None
) -> tuple[list[Entry], Decimal]:
    """Let a signed quantity explain the asset's breaks in the same direction.

    Return the entries that correct the books, which the caller must post, and what is left over.
    """
    entries = []
    breaks = [each for each in unsettled_breaks(ledger, asset) if each.unexplained * quantity > 0]
    breaks = [each for each in breaks if found_since is None or each.found_at >= found_since]
    # One of exactly this size is the likeliest.
    for each in sorted(breaks, key=lambda each: each.unexplained != quantity):
        if part := min(each.unexplained, quantity, key=abs):
            entries += reduce_break(each, part, why)
            quantity -= part
    return entries, quantity


@needs_write_lock
@exact
def reduce_break(found: Break, quantity: Decimal, why: str, author: str = "") -> list[Entry]:
    was = unexplained_entry(found)
    entries = [reversal_of(was, why, author)]
    found.unexplained -= quantity
    if found.unexplained:
        entries.append(resized(was, found.unexplained))
    else:
        found.status, found.explanation = Break.Status.EXPLAINED, why
        found.explained_by, found.explained_at = author or SIBYL, timezone.now()
        if not found.is_dust:
            record("break_explained", actor=found.explained_by, subject=found, reason=why)
    found.save()
    return entries


def unexplained_entry(found: Break) -> Entry:
    return Entry.objects.filter(of_break=found, kind=Entry.Kind.UNEXPLAINED).in_effect().get()
