"""Check orders against their reservations and fills, and positions against the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby

from django.db.models import Exists, OuterRef, Q

from orders.ledger.holding import NOTHING, Holding
from orders.ledger.ownership import Holdings, apply
from orders.ledger.posting import positions_of
from orders.models import Entry, Fill, Ledger, Order, Position, Posting
from orders.models.statuses import VOID, Status
from sibyl.access.models import DEMO
from sibyl.core.amounts import ZERO, exact, plain


def discrepancies() -> list[str]:
    void, released = Q(status__in=VOID), Q(decision__released_at__isnull=False)
    faults = [
        f"Budget: order {order.pk} is {order.status}, but its reservation was "
        f"{'not ' if order.status in VOID else ''}given back."
        for order in Order.objects.exclude(decision=None).filter(void ^ released, plan=None)
    ]
    # Demo reports every fill, so its ledger must be complete.
    unbooked = Order.objects.filter(account=DEMO, fills=None, filled__isnull=False).exclude(
        filled=ZERO
    )
    faults += [
        f"Fills: order {order.pk} has filled, but no fill is on record." for order in unbooked
    ]
    faults += [*_fills_that_differ(), *_fills_without_their_entry()]
    for ledger in Ledger.objects.exclude(account=None):
        faults += _balances_that_differ(ledger)
        if ledger.repost_at is None:
            faults += _positions_that_differ(ledger)
    return faults


def _positions_that_differ(ledger: Ledger) -> Iterator[str]:
    """Derive the positions and postings from the entries again."""
    holdings: Holdings = {}
    positions = positions_of(ledger)
    ours = Posting.objects.filter(position__in=Position.objects.filter(**ledger.its_positions))
    rows = ours.order_by("at", "entry").values_list("entry", "position", "figures").iterator()
    stored, is_sound = groupby(rows, key=lambda row: row[0]), True
    for entry in Entry.objects.filter(ledger=ledger).in_effect().order_by("at", "pk").iterator():
        if (changed := apply(holdings, entry).changed) and is_sound:
            derived = {
                getattr(positions.get(k), "pk", None): h.as_json() for k, h in changed.items()
            }
            entry_id, postings = next(stored, (None, ()))
            if (entry_id, {row[1]: row[2] for row in postings}) != (entry.pk, derived):
                yield f"Posting: those of entry {entry.pk} differ from what the entries add up to."
                is_sound = False
    for (asset, owner), position in positions.items():
        if Holding.from_json(position.figures) != holdings.get(asset, {}).pop(owner, NOTHING):
            yield f"Position: {position} differs from what its entries add up to."
    for asset in (asset for asset, unstored in holdings.items() if unstored):
        yield f"Position: one in {asset} on {ledger} is missing."


@exact
def _balances_that_differ(ledger: Ledger) -> Iterator[str]:
    """Even during a repost, the owners together hold what all the entries add up to."""
    totals: defaultdict[str, Decimal] = defaultdict(Decimal)
    for entry in ledger.entries.iterator():
        for asset, change in entry.changes.items():
            totals[asset] += change
    for (asset, _), position in positions_of(ledger).items():
        totals[asset] -= Holding.from_json(position.figures).balance
    for asset, difference in sorted(totals.items()):
        if difference:
            yield f"Ledger: {ledger} has {plain(difference)} {asset} that nobody owns."


@exact
def _fills_without_their_entry() -> Iterator[str]:
    booked = Entry.objects.filter(kind=Entry.Kind.FILL).in_effect()
    for fill in Fill.objects.filter(~Exists(booked.filter(fill=OuterRef("pk")))):
        yield f"Ledger: fill {fill.pk} has no entry."
    columns = ("quantity", "quote_quantity", "fee", "fill__quantity", "fill__price", "fill__fee")
    rows = booked.values_list("pk", *columns).iterator()
    for pk, quantity, amount, fee, its_quantity, its_price, its_fee in rows:
        if (abs(quantity), abs(amount), fee) != (its_quantity, its_quantity * its_price, its_fee):
            yield f"Ledger: entry {pk} differs from its fill."


@exact
def _fills_that_differ() -> list[str]:
    of_order = ("filled", "quantity", "status", "polling__next_check_at")
    columns = ("order", *(f"order__{name}" for name in of_order), "account")
    fills = Fill.objects.exclude(order=None).order_by("order_id").values_list(*columns, "quantity")
    faults = []
    for key, rows in groupby(fills.iterator(), key=lambda row: row[:-1]):
        order, filled, quantity, status, next_check_at, account = key
        booked = sum((row[-1] for row in rows), ZERO)
        # An import can bring in a fill before the order is next read, or after it was closed.
        most = quantity if next_check_at or status == Status.CLOSED else filled or 0
        if booked > most or (account == DEMO and booked != filled):
            faults.append(
                f"Fills: order {order} shows {plain(filled or ZERO)} filled; "
                f"its fills add up to {plain(booked)}."
            )
    return faults
