"""Check orders against their budget reservations and their fills."""

from collections import defaultdict
from itertools import groupby

from django.db.models import Q

from orders.ledger.average_cost import Holding, after
from orders.ledger.snapshots import holdings_on, trade_of
from orders.models import Fill, Order, Position
from orders.models.statuses import VOID, Status
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import DEMO, Account
from sibyl.core.amounts import ZERO, exact, plain


def discrepancies() -> list[str]:
    void, released = Q(status__in=VOID), Q(decision__released_at__isnull=False)
    faults = [
        f"Budget: order {order.pk} is {order.status}, but its reservation was "
        f"{'not ' if order.status in VOID else ''}given back."
        for order in Order.objects.exclude(decision=None).filter(void ^ released)
    ]
    # Demo reports every fill, so its ledger must be complete.
    unbooked = Order.objects.filter(account=DEMO, fills=None, filled__isnull=False).exclude(
        filled=ZERO
    )
    faults += [
        f"Fills: order {order.pk} has filled, but no fill is on record." for order in unbooked
    ]
    return faults + _fills_that_differ() + _positions_that_differ()


def _positions_that_differ() -> list[str]:
    faults = []
    for account in Account.objects.filter(pk__in=Position.objects.values("account")):
        rules, stored = policy_of(account).rules, holdings_on(account)
        held: defaultdict[int | None, dict[str, Holding]] = defaultdict(dict)
        fills = Fill.objects.filter(account=account, is_posted=True).order_by("counted_at", "id")
        for fill in fills.select_related("order").iterator():
            theirs = held[fill.order.trader_id if fill.order else None]
            theirs |= after(theirs, trade_of(fill), rules.currency)
        faults += [
            f"Position: {position} differs from what its fills add up to."
            for position in Position.objects.filter(account=account)
            if stored.get(position.pk) != held[position.trader_id].get(position.asset)
        ]
    return faults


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
