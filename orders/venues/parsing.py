"""From ccxt's unified structures to Sibyl's, taking nothing that ccxt made up."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from orders.models.statuses import Status
from orders.venues.types import Candle, Execution, FeeRates, Market, PriceLevel, Report
from sibyl.core.amounts import ZERO, Funds, exact, parse_amount
from sibyl.core.order_types import STOPS

_ID = re.compile(r"[\w.:/#-]{1,100}", re.ASCII)
_ASSET = re.compile(r"[\w.-]{1,50}")
_SPOT = re.compile(r"[\w.$-]{1,24}/[\w.$-]{1,24}")
# ccxt's symbols, and the ids of Gemini's and Coinbase's contracts, which ccxt has not loaded.
_DERIVATIVE = re.compile(r":|perp$|^\w+-\w+-\w+", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# ccxt counts post-only among the times in force.
_TIMES_IN_FORCE = {"GTC": "GTC", "PO": "GTC", "IOC": "IOC", "FOK": "FOK"}
_STATUSES = {
    "open": Status.OPEN,
    "canceling": Status.OPEN,
    # "closed" only means "over". Whether it filled shows in the quantities.
    "closed": Status.CANCELED,
    "canceled": Status.CANCELED,
    "expired": Status.EXPIRED,
    "rejected": Status.REJECTED,
}

# One this high would be a percentage or basis points, read as a share.
HIGHEST_FEE_RATE = Decimal("0.05")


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


def parse_market(market: dict[str, Any]) -> Market | None:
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
    )


@exact
def parse_funds(balance: dict[str, Any]) -> dict[str, Funds]:
    funds = {}
    for asset, raw_free in balance["free"].items():
        free, used = number(raw_free) or ZERO, number(balance["used"].get(asset)) or ZERO
        if free or used:
            funds[asset] = Funds(free, used, free + used)
    return funds


@exact
def unborrowed(rows: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Balances in ccxt's structure, cut down to what the account owns.

    Each asset has the venue's figures for what is free, what is used, the balance and the debt.
    """
    balance: dict[str, Any] = {"free": {}, "used": {}}
    for asset, figures in rows.items():
        free, used, total, debt = (number(None if each == "" else each) for each in figures)
        free, used = free or ZERO, used or ZERO
        owned = max((free + used if total is None else total) - abs(debt or ZERO), ZERO)
        free = max(min(free, owned), ZERO)
        balance["free"][asset], balance["used"][asset] = free, min(used, owned - free)
    return balance


def is_id(text: str | None) -> bool:
    return bool(_ID.fullmatch(text or ""))


def dashed(client_id: str) -> str:
    """The client id with dashes, for a venue that wants a UUID."""
    return str(UUID(client_id))


def undashed(client_id: str | None) -> str | None:
    """Remove a UUID's dashes. Any other id was made outside Sibyl, and is left unchanged."""
    return UUID(client_id).hex if client_id and _UUID.fullmatch(client_id) else client_id


def is_spot(item: dict[str, Any]) -> bool:
    """Whether the row is in a known spot market. ccxt gives a delisted one's id as its symbol."""
    return not is_other_product(item) and bool(_SPOT.fullmatch(item["symbol"]))


def is_other_product(item: dict[str, Any]) -> bool:
    """Whether the row is a derivative's, or a venue's module has taken its symbol away."""
    if not item["id"]:
        raise ValueError("A list of things without ids is no list.")
    return not item["symbol"] or bool(_DERIVATIVE.search(item["symbol"]))


def moment(milliseconds: int | None) -> datetime | None:
    return _EPOCH + timedelta(milliseconds=milliseconds) if milliseconds else None


def milliseconds(at: datetime) -> int:
    return (at - _EPOCH) // timedelta(milliseconds=1)


def parse_report(
    order: dict[str, Any], filled: Any, cost: Any, trades: Iterable[dict[str, Any]] = ()
) -> Report:
    """`filled` and `cost` come from the venue's own fields, as ccxt invents missing ones."""
    if not is_id(order["id"]):
        raise ValueError("A reply without an id says nothing.")
    filled, cost = number(filled), number(cost)
    kind, trigger = order["type"], above_zero(order.get("triggerPrice"))
    # ccxt gives a market order its average as its price.
    limit_price = None if kind in ("market", "stop_market") else above_zero(order["price"])
    if trigger and kind in ("market", "limit"):
        # ccxt gives the type after triggering. Only a venue's module can identify a stop-loss.
        kind = "triggered"
    is_limit = kind == "limit"
    return Report(
        venue_id=order["id"],
        client_id=order["clientOrderId"] or None,
        symbol=order["symbol"],
        side=order["side"],
        quantity=above_zero(order["amount"]),
        limit_price=limit_price,
        status=None if filled is None else _STATUSES.get(order["status"]),
        filled=filled,
        # Binance writes a negative cost for "not available".
        cost=cost if cost is not None and cost >= 0 else None,
        executions=[
            parse_execution(trade | _from_order(trade, order)) for trade in trades if trade["id"]
        ],
        order_type=kind,
        created_at=moment(order["timestamp"]),
        trigger_price=trigger if kind in STOPS else None,
        time_in_force=_TIMES_IN_FORCE.get(order.get("timeInForce", "")) if is_limit else None,
        post_only=order.get("postOnly") if is_limit else None,
        # Not a field of ccxt's: a venue's module adds it.
        is_triggered=order.get("isTriggered") if kind in STOPS else None,
    )


def parse_candle(row: Sequence[Any]) -> Candle:
    start, prices = moment(row[0]), [price for each in row[1:5] if (price := above_zero(each))]
    if not (start and len(prices) == 4):
        raise ValueError("Not a candle.")
    first, high, low, last = prices
    return Candle(start, first, high, low, last, number(row[5]) or ZERO)


def parse_fee_rates(maker: object, taker: object) -> FeeRates:
    rates = FeeRates(parse_amount(maker), parse_amount(taker))
    if any(abs(rate) >= HIGHEST_FEE_RATE for rate in rates):
        raise ValueError("Not a fee rate.")
    return rates


def parse_levels(
    rows: Any, fields: Sequence[int | str], most: int, *, highest_first: bool
) -> tuple[PriceLevel, ...]:
    """The best levels of one side. `fields` says where a row has its price and its quantity."""
    if not isinstance(rows, list) or not all(isinstance(row, list | dict) for row in rows):
        raise ValueError("Not a side of a book.")
    levels = [PriceLevel(*(number(row[field]) or ZERO for field in fields)) for row in rows]
    best = tuple(sorted(levels, reverse=highest_first)[:most])
    if any(min(level) <= 0 for level in best):
        raise ValueError("Not a price level.")
    return best


def parse_execution(trade: dict[str, Any]) -> Execution:
    quantity, price = above_zero(trade["amount"]), above_zero(trade["price"])
    has_ids = is_id(trade["id"]) and is_id(trade["order"])
    if not (quantity and price and has_ids and trade["side"] in ("buy", "sell")):
        raise ValueError("Not a whole fill.")
    fee = trade["fee"] or {}
    asset = fee.get("currency") or ""
    paid = number(fee.get("cost")) if _ASSET.fullmatch(asset) else None
    return Execution(
        id=trade["id"],
        order_id=trade["order"],
        symbol=trade["symbol"],
        side=trade["side"],
        quantity=quantity,
        price=price,
        fee=paid,
        fee_asset="" if paid is None else asset,
        at=moment(trade["timestamp"]),
    )


def _from_order(trade: dict[str, Any], order: dict[str, Any]) -> dict[str, Any]:
    """The fields that a fill inside an order's report inherits from the order."""
    at = trade["timestamp"] or order["timestamp"]
    return {"order": order["id"], "symbol": order["symbol"], "side": order["side"], "timestamp": at}
