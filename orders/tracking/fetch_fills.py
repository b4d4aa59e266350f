"""Comparing an order's totals with its fills."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from orders.ledger import marks
from orders.ledger.fills import book_fills, unbooked
from orders.lifecycle.selectors import as_venue_order, reread
from orders.models import Fill, Order
from orders.tracking.fetch_open_orders import BATCH, CLOCK_MARGIN, MAX_PAST_PAGES
from orders.tracking.fetch_order import refresh_order
from orders.venues import venue_for
from orders.venues.types import Execution, Span
from sibyl.access.models import Account
from sibyl.core.amounts import ZERO, exact
from sibyl.core.batches import in_batches
from sibyl.core.errors import Conflict
from sibyl.core.locks import write_lock
from sibyl.core.waits import backoff

FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=2), timedelta(hours=1)


@dataclass(frozen=True)
class Reconciliation:
    fills: Sequence[Fill]
    # The order's total less the sum of its fills. None if the venue gave no total.
    quantity_difference: Decimal | None
    cost_difference: Decimal | None
    fees: dict[str, Decimal]
    fills_without_fee: int


def reconcile_order(order: Order) -> Reconciliation:
    """Import the order's fills, then refresh it, so that its totals are at least as recent."""
    if order.exchange_order_id is None:
        raise Conflict("wrong_state", f"This order is {order.status}, and has no id at the venue.")
    import_fills(order)
    return compare(refresh_order(order))


def import_fills(order: Order) -> None:
    """Import the order's fills. Retry later if a failed read or venue lag leaves some missing."""
    executions: Sequence[Execution] = ()
    try:
        executions = venue_for(order.account, order.trader).order_fills(as_venue_order(order))
        marks.refresh_for_fills(order.account, executions)
    finally:
        with write_lock():
            order = reread(order)
            book_fills(order.account, executions, order)
            if (polling := order.polling).fills_due_at:
                wait = backoff(FIRST_RETRY, polling.fill_imports, LONGEST_WAIT)
                due_at = timezone.now() + wait if unbooked(order)[0] > 0 else None
                polling.change(fills_due_at=due_at, fill_imports=polling.fill_imports + 1)


def import_recent_fills(account: Account, orders: Sequence[Order], since: datetime) -> None:
    """Look for these orders' fills in the account's history. `import_fills` gets any others."""
    venue, theirs = venue_for(account, None), {(o.symbol, o.exchange_order_id) for o in orders}
    markets = {order.symbol for order in orders}
    for symbol in sorted(markets) if venue.lists_by_market else [None]:
        span, cursor = Span(symbol, since, timezone.now() + CLOCK_MARGIN), None
        for _ in range(MAX_PAST_PAGES):
            page = venue.fills_page(span, cursor)
            found = [each for each in page.items if (each.symbol, each.order_id) in theirs]
            marks.refresh_for_fills(account, found)
            for batch in in_batches(found, BATCH):
                with write_lock():
                    book_fills(account, batch)
            if (cursor := page.cursor) is None:
                break
    with write_lock():
        for order in map(reread, orders):
            if unbooked(order)[0] <= 0:
                order.polling.change(fills_due_at=None)


@exact
def compare(order: Order) -> Reconciliation:
    fills = list(order.fills.order_by("executed_at", "id"))
    quantity = sum((fill.quantity for fill in fills), ZERO)
    cost = sum((fill.quantity * fill.price for fill in fills), ZERO)
    return Reconciliation(
        fills=fills,
        quantity_difference=None if order.filled is None else order.filled - quantity,
        cost_difference=None if order.cost is None else order.cost - cost,
        fees=fees_of(fills),
        fills_without_fee=sum(fill.fee is None for fill in fills),
    )


@exact
def fees_of(fills: Iterable[Fill]) -> dict[str, Decimal]:
    fees: defaultdict[str, Decimal] = defaultdict(Decimal)
    for fill in fills:
        if fill.fee is not None:
            fees[fill.fee_asset] += fill.fee
    return dict(fees)
