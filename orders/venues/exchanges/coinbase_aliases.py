"""Coinbase may report an order in a USDC market under the USD market whose book that shares.

Left so, the report would contradict the order, and its fills would be booked a second time.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from django.db.models import Q

from orders.models import Order
from orders.venues.types import Execution, Report, VenueOrder
from sibyl.access.models import Account

Row = TypeVar("Row", Report, Execution)


def as_ordered(client: Any, order: VenueOrder, rows: Sequence[Row]) -> list[Row]:
    """Give the order's own symbol to the rows about it that bear its market's alias."""
    alias = _alias_of(client, client.markets.get(order.symbol))
    return [
        replace(row, symbol=order.symbol) if alias and row.symbol == alias else row for row in rows
    ]


def as_recorded(client: Any, account: Account, rows: Sequence[Row]) -> list[Row]:
    """The same for a list, whose rows are matched with the account's orders by either id."""
    originals = {_alias_of(client, market): symbol for symbol, market in client.markets.items()}
    doubtful = [row for row in rows if row.symbol and row.symbol in originals]
    if not doubtful:
        return list(rows)
    venue_ids, client_ids = zip(*map(_ids, doubtful), strict=True)
    orders = Order.objects.filter(
        Q(exchange_order_id__in=venue_ids) | Q(client_order_id__in=client_ids),
        account=account.id,
        symbol__in={originals[row.symbol] for row in doubtful},
    )
    known = {
        (symbol, each)
        for symbol, *ids in orders.values_list("symbol", "exchange_order_id", "client_order_id")
        for each in filter(None, ids)
    }

    def named(row: Row) -> Row:
        symbol = originals.get(row.symbol) if row.symbol else None
        is_ours = any((symbol, each) in known for each in _ids(row))
        return replace(row, symbol=symbol) if symbol and is_ours else row

    return [named(row) for row in rows]


def _alias_of(client: Any, market: dict[str, Any] | None) -> str | None:
    alias = market["info"].get("alias") if market else None
    return client.safe_symbol(alias, None, "-") if alias else None


def _ids(row: Report | Execution) -> tuple[str, str | None]:
    return (row.venue_id, row.client_id) if isinstance(row, Report) else (row.order_id, None)
