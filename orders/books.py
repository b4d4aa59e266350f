"""Orders, checked against their reservations and their fills."""

from itertools import groupby

from django.db.models import Q

from orders.models import Fill, Order
from orders.statuses import VOID, Status
from sibyl.access.models import DEMO
from sibyl.core.amounts import ZERO, exact, plain


def discrepancies() -> list[str]:
    void, released = Q(status__in=VOID), Q(decision__released_at__isnull=False)
    faults = [
        f"Budget: order {order.pk} is {order.status}, but its reservation was "
        f"{'not ' if order.status in VOID else ''}given back."
        for order in Order.objects.exclude(decision=None).filter(void ^ released)
    ]
    # Demo reports every fill, so there the ledger must be whole.
    unbooked = Order.objects.filter(account=DEMO, fills=None, filled__isnull=False).exclude(
        filled=ZERO
    )
    faults += [
        f"Fills: order {order.pk} has filled, but no fill is on record." for order in unbooked
    ]
    return faults + _fills_that_differ()


@exact
def _fills_that_differ() -> list[str]:
    of_order = ("filled", "quantity", "status", "next_check_at")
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
