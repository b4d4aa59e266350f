"""Preview the sale of a trader's whole position. It is then confirmed like any other order."""

from dataclasses import replace
from decimal import Decimal

from orders.execution.in_the_way import (
    ids_of,
    orders_in_the_way,
    plans_in_the_way,
    why_not_clearable,
)
from orders.execution.market_rules import check_may_order
from orders.execution.market_search import market_for
from orders.execution.preview import Terms, new_order, store_preview
from orders.execution.sizing import HUNDRED
from orders.models import Order, OrderType, Side, TimeInForce
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.errors import VenueError
from orders.venues.types import Market
from sibyl.access.accounts import trading_account
from sibyl.access.models import Token, User
from sibyl.core.amounts import ZERO, divide_up, exact
from sibyl.core.errors import Conflict

# Where a market takes no market orders, a close is an IOC with its limit this far below the bid.
REACH_PERCENT = Decimal(1)


def preview_close(
    *,
    trader: User,
    connection_id: str,
    name: str,
    idempotency_key: str,
    by_person: bool = False,
    token: Token | None = None,
) -> Order:
    """`name` is the market to sell in or, for its usual market, the asset."""
    venue = venue_for(trading_account(trader, connection_id), trader)
    check_may_order(venue)
    market = market_for(venue, name)
    order = new_order(trader, connection_id, _sale_in(venue, market), idempotency_key)
    order.cancels_first = ids_of(orders_in_the_way(order), plans_in_the_way(order))
    return store_preview(order, by_person, token, complete=_check_the_way)


@exact
def _sale_in(venue: Venue, market: Market) -> Terms:
    sale = Terms(
        market.symbol, Side.SELL.value, OrderType.MARKET.value, ZERO, None, percent=HUNDRED
    )
    if OrderType.MARKET in market.order_types:
        return sale
    if (bid := venue.current_quote(market.symbol).bid) is None:
        raise VenueError("no_reference_price", f"There is no bid for {market.symbol} just now.")
    limit = divide_up(bid * (HUNDRED - REACH_PERCENT), HUNDRED, market.price_step)
    return replace(
        sale,
        order_type=OrderType.LIMIT.value,
        limit_price=limit,
        time_in_force=TimeInForce.IOC.value,
    )


def _check_the_way(order: Order) -> None:
    """It reads none of those orders. Whatever they fill is taken off once they have ended."""
    if why := why_not_clearable(order, orders_in_the_way(order)):
        raise Conflict("wrong_state", why)
