"""Comparing an order's totals with its fills."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from orders.ledger import book_fills
from orders.models import Fill, Order
from orders.refresh import refresh_order
from orders.selectors import as_venue_order
from orders.venues import venue_for
from sibyl.core.amounts import ZERO, exact
from sibyl.core.errors import Conflict
from sibyl.core.locks import write_lock


@dataclass(frozen=True)
class Reconciliation:
    fills: Sequence[Fill]
    # The order's total less its fills'. None if the venue gave no total.
    quantity_difference: Decimal | None
    cost_difference: Decimal | None
    fees: dict[str, Decimal]
    fills_without_fee: int


def reconcile_order(order: Order) -> Reconciliation:
    """Import the order's fills, then read the order, so that its totals are never the older."""
    if order.exchange_order_id is None:
        raise Conflict("wrong_state", f"This order is {order.status}, and has no id at the venue.")
    executions = venue_for(order.account, order.trader).order_fills(as_venue_order(order))
    with write_lock():
        book_fills(order.account, executions, order)
    return compare(refresh_order(order))


@exact
def compare(order: Order) -> Reconciliation:
    fills = list(order.fills.order_by("executed_at", "id"))
    quantity = sum((fill.quantity for fill in fills), ZERO)
    cost = sum((fill.quantity * fill.price for fill in fills), ZERO)
    fees: defaultdict[str, Decimal] = defaultdict(Decimal)
    for fill in fills:
        if fill.fee is not None:
            fees[fill.fee_asset] += fill.fee
    return Reconciliation(
        fills=fills,
        quantity_difference=None if order.filled is None else order.filled - quantity,
        cost_difference=None if order.cost is None else order.cost - cost,
        fees=dict(fees),
        fills_without_fee=sum(fill.fee is None for fill in fills),
    )
