"""Store each fill once, and book it in its account's ledger."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from operator import attrgetter

from django.utils import timezone

from orders.ledger.fill_entries import correct_fills, enter_fills
from orders.ledger.marks import watch
from orders.models import Fill, Order, Origin
from orders.venues.types import Execution
from sibyl.access.models import Account
from sibyl.core import sql
from sibyl.core.amounts import ZERO, exact
from sibyl.core.batches import in_batches
from sibyl.core.events import event_about, publish
from sibyl.core.locks import needs_write_lock
from sibyl.core.models import Event, EventType


def still_to_book(account: Account, executions: Sequence[Execution]) -> list[Execution]:
    """Leave out the fills that are stored and gain no fee. It needs no lock."""
    stored = Fill.objects.filter(account=account).order_by()
    fees = {
        (symbol, order_id, fill_id): fee
        for batch in in_batches(executions, sql.BATCH_SIZE)
        for symbol, order_id, fill_id, fee in stored.filter(
            symbol__in={each.symbol for each in batch},
            exchange_order_id__in={each.order_id for each in batch},
        ).values_list("symbol", "exchange_order_id", "exchange_fill_id", "fee")
    }
    return [
        each
        for each in executions
        if (key := (each.symbol, each.order_id, each.id)) not in fees
        or _is_late_fee(fees[key], each)
    ]


@needs_write_lock
def book_fills(
    account: Account, executions: Sequence[Execution], order: Order | None = None
) -> list[Fill]:
    """Store and book the fills that are new, and return them.

    Without `order`, each is matched by its venue order id.
    """
    by_order: defaultdict[tuple[str, str], dict[str, Execution]] = defaultdict(dict)
    for each in executions:
        by_order[each.symbol, each.order_id][each.id] = each
    new_fills = []
    for (symbol, venue_id), of_one_order in by_order.items():
        for fill in _fills_under(account.pk, symbol, venue_id):
            if again := of_one_order.pop(fill.exchange_fill_id, None):
                _add_late_fee(account, fill, again)
        is_given = order and (order.symbol, order.exchange_order_id) == (symbol, venue_id)
        owner = order if is_given else _order_under(account.pk, symbol, venue_id)
        new_fills += [_as_fill(account, owner, each) for each in of_one_order.values()]
    if executions:
        new_fills = _without_renamed(account, new_fills)
        Fill.objects.bulk_create(new_fills, sql.BATCH_SIZE)
        enter_fills(account, new_fills)
        publish(*map(_event_about, new_fills))
    return new_fills


def _event_about(fill: Fill) -> Event:
    trader_id = fill.order.trader_id if fill.order else None
    return event_about(
        fill, EventType.FILL_CREATED, account_id=fill.account_id, trader_id=trader_id
    )


def _without_renamed(account: Account, fills: list[Fill]) -> list[Fill]:
    """Leave out the fills that are stored under another name for their market.

    Coinbase and OKX have two names for one book. If the stored fill has no order, it gets this one.
    """
    times = {fill.executed_at for fill in fills if fill.executed_at}
    if account.is_demo or not times:
        return fills
    same = attrgetter("exchange_order_id", "exchange_fill_id", "executed_at", "quantity", "price")
    stored = {
        same(each): each for each in Fill.objects.filter(account=account, counted_at__in=times)
    }
    for fill in fills:
        if (same_fill := stored.get(same(fill))) and fill.order and same_fill.order_id is None:
            same_fill.order, same_fill.symbol = fill.order, fill.symbol
            same_fill.save(update_fields=["order", "symbol"])
            correct_fills(account, [same_fill], "Its order has been found.")
    return [fill for fill in fills if same(fill) not in stored]


def _is_late_fee(stored_fee: Decimal | None, again: Execution) -> bool:
    return stored_fee is None and again.fee is not None


def _add_late_fee(account: Account, fill: Fill, again: Execution) -> None:
    if _is_late_fee(fill.fee, again):
        fill.fee, fill.fee_asset = again.fee, again.fee_asset
        fill.save(update_fields=["fee", "fee_asset"])
        correct_fills(account, [fill], "The venue has stated its fee.")


def _as_fill(account: Account, order: Order | None, execution: Execution) -> Fill:
    same = ("symbol", "side", "quantity", "price", "fee", "fee_asset")
    return Fill(
        account=account,
        order=order,
        exchange_order_id=execution.order_id,
        exchange_fill_id=execution.id,
        executed_at=execution.at,
        counted_at=execution.at or timezone.now(),
        **{name: getattr(execution, name) for name in same},
    )


@needs_write_lock
def claim_fills(order: Order) -> None:
    """Link the fills that were imported before the order's id was known."""
    fills = _fills_under(order.account_id, order.symbol, order.exchange_order_id)
    orphans = [fill for fill in fills if fill.order_id is None]
    if not orphans:
        return
    Fill.objects.filter(pk__in=[fill.pk for fill in orphans]).update(order=order)
    if order.trader_id:
        for fill in orphans:
            fill.order = order
        correct_fills(order.account, orphans, "Its order has been found.")


@exact
def unbooked(order: Order) -> tuple[Decimal, Decimal]:
    """The filled quantity that has no fills in the ledger yet, and its cost."""
    fills = _fills_under(order.account_id, order.symbol, order.exchange_order_id)
    quantity = (order.filled or ZERO) - sum(fill.quantity for fill in fills)
    if order.cost:
        return quantity, order.cost - sum(fill.quantity * fill.price for fill in fills)
    price = order.limit_price or order.trigger_price or order.reviewed_price or ZERO
    return quantity, quantity * price


@needs_write_lock
def want_fills(order: Order) -> None:
    """After the filled quantity rises, have the tracker import the missing fills."""
    if order.origin == Origin.LOCAL and unbooked(order)[0] > 0:
        order.polling.change(fills_due_at=timezone.now(), fill_imports=0)
        watch(order)


def _fills_under(account_id: str, symbol: str, venue_id: str | None) -> list[Fill]:
    same = {"account_id": account_id, "symbol": symbol, "exchange_order_id": venue_id}
    return sql.rows_where(Fill, **same)


def _order_under(account_id: str, symbol: str, venue_id: str) -> Order | None:
    return sql.row_where(Order, account_id=account_id, symbol=symbol, exchange_order_id=venue_id)
