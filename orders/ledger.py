"""The one ledger of fills. Call these under the write lock."""

from collections.abc import Sequence

from orders.models import Fill, Order
from orders.venues.base import Execution
from sibyl.access.models import Account


def book_fills(
    account: Account, executions: Sequence[Execution], order: Order | None = None
) -> int:
    """Add the fills that are new, and say how many. Without an order, each finds its own."""
    if not executions:
        return 0
    of_these = {"account": account, "exchange_order_id__in": {each.order_id for each in executions}}
    key = ("symbol", "exchange_order_id", "exchange_fill_id")
    booked = set(Fill.objects.filter(**of_these).values_list(*key))
    new = {(each.symbol, each.order_id, each.id): each for each in executions}
    orders = [order] if order else Order.objects.filter(**of_these).order_by("created_at")
    owners = {(owner.symbol, owner.exchange_order_id): owner for owner in orders}
    for fill in Fill.objects.filter(fee=None, **of_these):
        later = new.get((fill.symbol, fill.exchange_order_id, fill.exchange_fill_id))
        if later and later.fee is not None:
            Fill.objects.filter(pk=fill.pk).update(fee=later.fee, fee_asset=later.fee_asset)
    fills = [
        Fill(
            account=account,
            order=owners.get((each.symbol, each.order_id)),
            symbol=each.symbol,
            exchange_order_id=each.order_id,
            exchange_fill_id=each.id,
            side=each.side,
            quantity=each.quantity,
            price=each.price,
            fee=each.fee,
            fee_asset=each.fee_asset,
            executed_at=each.at,
        )
        for identity, each in new.items()
        if identity not in booked
    ]
    return len(Fill.objects.bulk_create(fills))


def claim_fills(order: Order) -> None:
    """Link the fills that were imported before the order's id was known."""
    same = {"account": order.account, "symbol": order.symbol}
    Fill.objects.filter(order=None, exchange_order_id=order.exchange_order_id, **same).update(
        order=order
    )
