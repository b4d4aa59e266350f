"""The one ledger of fills. Call these under the write lock."""

from collections.abc import Sequence
from decimal import Decimal

from django.db.models import QuerySet
from django.utils import timezone

from orders.models import Fill, Order, Origin
from orders.postings import post_fills, unpost, watch
from orders.venues.base import Execution
from sibyl.access.models import Account
from sibyl.core.amounts import ZERO, exact
from sibyl.core.compiled import compiled


def book_fills(
    account: Account, executions: Sequence[Execution], order: Order | None = None
) -> int:
    """Add the fills that are new, and say how many. Without an order, each finds its own."""
    if not executions:
        return 0
    of_these = {
        "account": account,
        "symbol__in": {each.symbol for each in executions},
        "exchange_order_id__in": {each.order_id for each in executions},
    }
    key = ("symbol", "exchange_order_id", "exchange_fill_id")
    booked = set(Fill.objects.filter(**of_these).order_by().values_list(*key))
    new = {(each.symbol, each.order_id, each.id): each for each in executions}
    orders = [order] if order else Order.objects.filter(**of_these).order_by("created_at")
    owners = {(owner.symbol, owner.exchange_order_id): owner for owner in orders}
    for fill in Fill.objects.filter(fee=None, **of_these).order_by() if booked else ():
        later = new.get((fill.symbol, fill.exchange_order_id, fill.exchange_fill_id))
        if later and later.fee is not None:
            unpost(account, fill.order.trader_id if fill.order else None, fill.counted_at)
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
            counted_at=each.at or timezone.now(),
        )
        for identity, each in new.items()
        if identity not in booked
    ]
    Fill.objects.bulk_create(fills)
    post_fills(account)
    return len(fills)


def claim_fills(order: Order) -> None:
    """Link the fills that were imported before the order's id was known."""
    orphans = _orphans(order.account_id, order.symbol, order.exchange_order_id)
    if not orphans:
        return
    if order.trader_id:
        unpost(order.account, None, min(fill.counted_at for fill in orphans))
    Fill.objects.filter(pk__in=[fill.pk for fill in orphans]).update(order=order)
    post_fills(order.account)


@compiled
def _orphans(account_id: str, symbol: str, venue_id: str | None) -> QuerySet[Fill]:
    same = {"account": account_id, "symbol": symbol, "exchange_order_id": venue_id}
    return Fill.objects.filter(order=None, **same).order_by()


@exact
def unbooked(order: Order) -> tuple[Decimal, Decimal]:
    """The quantity that the venue reports beyond the order's fills, and what that came to."""
    fills = order.fills.all()
    quantity = (order.filled or ZERO) - sum(fill.quantity for fill in fills)
    if order.cost:
        return quantity, order.cost - sum(fill.quantity * fill.price for fill in fills)
    price = order.limit_price or order.trigger_price or order.reviewed_price or ZERO
    return quantity, quantity * price


def want_fills(order: Order) -> None:
    """After a rise in what is filled, have the tracker import the fills that are missing."""
    if order.origin == Origin.LOCAL and unbooked(order)[0] > 0:
        order.fills_due_at, order.fill_imports = timezone.now(), 0
        watch(order)
