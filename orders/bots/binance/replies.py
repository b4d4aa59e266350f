"""Orders, fills and markets in Binance's shapes. Every amount is a plain decimal string."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from orders.models import Fill, Order, OrderType, Side
from orders.models.orders import BOT_KEY
from orders.models.statuses import CANCELABLE, UNFINISHED, Status
from orders.venues.base import Supports
from orders.venues.parsing import milliseconds
from orders.venues.types import Market
from sibyl.core.amounts import ZERO, exact, places_of

Reply = dict[str, Any]

TYPES: dict[str, str] = {
    OrderType.MARKET: "MARKET",
    OrderType.LIMIT: "LIMIT",
    OrderType.STOP_MARKET: "STOP_LOSS",
    OrderType.STOP_LIMIT: "STOP_LOSS_LIMIT",
}
# Clients read a missing maximum, or one of 0, as a market in which nothing can be ordered.
NO_MAXIMUM = Decimal(10**15)
# Binance's value for a total that it does not have.
NOT_KNOWN = Decimal(-1)


def name_of(symbol: str) -> str:
    return symbol.replace("/", "")


def key_of(account_id: str, client_id: str) -> str:
    return f"{BOT_KEY}{account_id}:{client_id}"


def type_of(order: Order) -> str:
    return "LIMIT_MAKER" if order.post_only else TYPES[order.order_type]


def status_of(order: Order) -> str:
    """PENDING_NEW keeps a bot polling, where an error would make it send the order again."""
    match order.status:
        case status if status in CANCELABLE:
            return "PARTIALLY_FILLED" if order.filled else "NEW"
        case status if status in UNFINISHED or status == Status.AWAITING_APPROVAL:
            return "PENDING_NEW"
        case Status.FILLED:
            return "FILLED"
        case Status.CANCELED | Status.EXPIRED if order.filled is None:
            return "PENDING_NEW"
        case Status.CANCELED if order.rests:
            return "CANCELED"
        case Status.CANCELED | Status.EXPIRED | Status.LAPSED:
            return "EXPIRED"
        case Status.CLOSED:
            return "CANCELED"
        case Status.WITHDRAWN if not order.decision_id:
            return "CANCELED"
    return "REJECTED"


def order_reply(order: Order) -> Reply:
    created_at, status = milliseconds(order.created_at), status_of(order)
    cost = NOT_KNOWN if order.cost is None else order.cost
    return {
        "symbol": name_of(order.symbol),
        "orderId": order.bot_order_id,
        "orderListId": -1,
        "clientOrderId": order.idempotency_key.removeprefix(key_of(order.account_id, "")),
        "price": order.limit_price or ZERO,
        "stopPrice": order.trigger_price or ZERO,
        "origQty": order.quantity,
        "executedQty": order.filled or ZERO,
        "cummulativeQuoteQty": cost if order.filled else ZERO,
        "status": status,
        "timeInForce": order.time_in_force,
        "type": type_of(order),
        "side": order.side.upper(),
        "time": created_at,
        "transactTime": created_at,
        "updateTime": milliseconds(order.updated_at),
        "isWorking": status != "PENDING_NEW" and (not order.trigger_price or order.has_fired),
        "sibyl": {"id": order.pk, "status": order.status},
    }


@exact
def with_fills(order: Order, fills: Iterable[Fill]) -> Reply:
    """Clients add the fills up, so they are left out unless they are complete."""
    listed = [_fill(fill) | {"tradeId": fill.pk} for fill in fills]
    is_complete = sum(fill["qty"] for fill in listed) == order.filled
    return order_reply(order) | {"fills": listed if is_complete else []}


@exact
def trade_reply(fill: Fill) -> Reply:
    assert fill.order
    return _fill(fill) | {
        "symbol": name_of(fill.symbol),
        "id": fill.pk,
        "orderId": fill.order.bot_order_id,
        "orderListId": -1,
        "quoteQty": fill.quantity * fill.price,
        "time": milliseconds(fill.counted_at),
        "isBuyer": fill.side == Side.BUY,
    }


def market_reply(market: Market, supports: Supports) -> Reply:
    types = [TYPES[each] for each in supports.order_types if each in market.order_types]
    if "LIMIT" in types and "post_only" in supports.limit_options:
        types.append("LIMIT_MAKER")
    most = market.max_quantity or NO_MAXIMUM
    lots = {"minQty": market.min_quantity or market.quantity_step, "stepSize": market.quantity_step}
    return {
        "symbol": name_of(market.symbol),
        "status": "TRADING",
        "baseAsset": market.base,
        "baseAssetPrecision": max(places_of(market.quantity_step), 8),
        "quoteAsset": market.quote,
        "quotePrecision": max(places_of(market.price_step), 8),
        "quoteAssetPrecision": max(places_of(market.price_step), 8),
        "orderTypes": types,
        "icebergAllowed": False,
        "ocoAllowed": False,
        "quoteOrderQtyMarketAllowed": "MARKET" in types,
        "cancelReplaceAllowed": True,
        "isSpotTradingAllowed": True,
        "isMarginTradingAllowed": False,
        "permissions": ["SPOT"],
        "filters": [
            {
                "filterType": "PRICE_FILTER",
                "minPrice": market.min_price or market.price_step,
                "maxPrice": market.max_price or NO_MAXIMUM,
                "tickSize": market.price_step,
            },
            {"filterType": "LOT_SIZE", "maxQty": most, **lots},
            {"filterType": "MARKET_LOT_SIZE", "maxQty": market.max_market_quantity or most, **lots},
            {
                "filterType": "NOTIONAL",
                "minNotional": market.min_cost or ZERO,
                "maxNotional": market.max_cost or NO_MAXIMUM,
            },
        ],
    }


def _fill(fill: Fill) -> Reply:
    fee = {} if fill.fee is None else {"commission": fill.fee, "commissionAsset": fill.fee_asset}
    return {"price": fill.price, "qty": fill.quantity, **fee}
