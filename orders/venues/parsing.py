"""From ccxt's unified structures to Sibyl's, taking nothing that ccxt made up."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from orders.statuses import Status
from orders.venues.base import Execution, Market, Report
from sibyl.core.amounts import ZERO, Funds, exact

_ID = re.compile(r"[\w.:/#-]{1,100}", re.ASCII)
_ASSET = re.compile(r"[\w.-]{1,50}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATUSES = {
    "open": Status.OPEN,
    "canceling": Status.OPEN,
    # "closed" only means "over". Whether it filled shows in the quantities.
    "closed": Status.CANCELED,
    "canceled": Status.CANCELED,
    "expired": Status.EXPIRED,
    "rejected": Status.REJECTED,
}


def number(value: Any) -> Decimal | None:
    """A venue's figure. Raises on anything that is no exact, finite number of a sane size."""
    if value is None:
        return None
    if isinstance(value, float | bool) or len(str(value)) > 80:
        raise ValueError("Not an exact number.")
    amount = Decimal(value)
    if not amount.is_finite() or abs(amount.adjusted()) > 40:
        raise ValueError("Not a usable number.")
    return amount


def above_zero(value: Any) -> Decimal | None:
    """Venues write 0 for "no such price" and for "no such bound"."""
    amount = number(value)
    return amount if amount is not None and amount > 0 else None


def parse_market(market: dict[str, Any], order_types: tuple[str, ...]) -> Market | None:
    """None for a market that Sibyl cannot trade: not spot, not active, or with unknown steps."""
    if not (market["spot"] and market["active"]):
        return None
    price_step, quantity_step = (above_zero(market["precision"][of]) for of in ("price", "amount"))
    if price_step is None or quantity_step is None:
        return None

    def bound(name: str, end: str) -> Decimal | None:
        return above_zero((market["limits"].get(name) or {}).get(end))

    return Market(
        symbol=market["symbol"],
        price_step=price_step,
        quantity_step=quantity_step,
        min_quantity=bound("amount", "min"),
        max_quantity=bound("amount", "max"),
        max_market_quantity=bound("market", "max"),
        min_price=bound("price", "min"),
        max_price=bound("price", "max"),
        min_cost=bound("cost", "min"),
        max_cost=bound("cost", "max"),
        order_types=order_types,
    )


@exact
def parse_funds(balance: dict[str, Any]) -> dict[str, Funds]:
    funds = {}
    for asset, raw_free in balance["free"].items():
        free, used = number(raw_free) or ZERO, number(balance["used"].get(asset)) or ZERO
        if free or used:
            funds[asset] = Funds(free, used, free + used)
    return funds


def parse_report(order: dict[str, Any], filled: Any, cost: Any) -> Report:
    """`filled` and `cost` come from the venue's own fields, as ccxt invents missing ones."""
    if not _ID.fullmatch(order["id"] or ""):
        raise ValueError("A reply without an id says nothing.")
    filled, cost = number(filled), number(cost)
    return Report(
        venue_id=order["id"],
        client_id=order["clientOrderId"],
        symbol=order["symbol"],
        side=order["side"],
        quantity=above_zero(order["amount"]),
        # ccxt gives a market order its average as its price.
        limit_price=None if order["type"] == "market" else above_zero(order["price"]),
        status=None if filled is None else _STATUSES.get(order["status"]),
        filled=filled,
        # Binance writes a negative cost for "not available".
        cost=cost if cost is not None and cost >= 0 else None,
        executions=[
            execution
            for trade in order["trades"] or ()
            if (execution := _parse_execution(trade, order["timestamp"]))
        ],
    )


def _parse_execution(trade: dict[str, Any], order_time_ms: int | None) -> Execution | None:
    quantity, price = above_zero(trade["amount"]), above_zero(trade["price"])
    if not (quantity and price and _ID.fullmatch(trade["id"] or "")):
        return None
    fee = trade["fee"] or {}
    asset = fee.get("currency") or ""
    paid = number(fee.get("cost")) if _ASSET.fullmatch(asset) else None
    time_ms = trade["timestamp"] or order_time_ms
    at = _EPOCH + timedelta(milliseconds=time_ms) if time_ms else None
    return Execution(trade["id"], quantity, price, paid, "" if paid is None else asset, at)
