"""The free funds that an order is checked against."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from orders.execution.confirmation import REVIEW_LIFETIME, SEND_WINDOW
from orders.execution.in_the_way import orders_in_the_way
from orders.execution.market_rules import check_funds
from orders.ledger.opening import read_funds
from orders.ledger.stored_funds import under_a_live_stream
from orders.models import Order, Side
from orders.venues import dialect_of
from orders.venues.base import Venue
from sibyl.core import sql
from sibyl.core.amounts import ZERO, Funds, exact
from sibyl.core.errors import Invalid
from sibyl.core.symbols import base_of, quote_of


@dataclass(frozen=True)
class FreeFunds:
    by_asset: Mapping[str, Funds] = field(default_factory=dict)
    # Whether they were read for this order. Otherwise they are stored ones, or none.
    are_fresh: bool = False

    def check(self, order: Order, venue: Venue) -> None:
        """Stored balances may be behind, so only fresh ones refuse an order."""
        try:
            check_funds(order, self.by_asset, venue.buy_margin)
        except Invalid:
            if self.are_fresh:
                raise
            funds_for(order, venue).check(order, venue)


@exact
def funds_for(order: Order, venue: Venue) -> FreeFunds:
    """Read the balances. What is held by the orders that make way for this one counts as free."""
    funds = dict(read_funds(order.account, order.trader))
    for old in orders_in_the_way(order) if order.cancels_first else filter(None, [order.replaces]):
        asset, held = old.base, old.remaining or ZERO
        if old.side == Side.BUY:
            price = old.limit_price or old.trigger_price or ZERO
            asset, held = old.quote, held * price * (1 + venue.buy_margin)
        now = funds.get(asset, Funds())
        freed = min(held, now.used)
        funds[asset] = Funds(now.free + freed, now.used - freed, now.total)
    return FreeFunds(funds, are_fresh=True)


@exact
def stored_funds_for(order: Order, venue: Venue) -> FreeFunds | None:
    """The balances that a stream keeps up to date, less what orders since their reading may use."""
    if (
        order.replaces_id
        or order.percent
        or not (dialect_of(order.account) and (stored := under_a_live_stream(order.account)))
    ):
        return None
    asked_at, funds = stored
    asset, taken = order.quote if order.side == Side.BUY else order.base, ZERO
    since = asked_at - SEND_WINDOW
    sent = sql.orders_sent_since(order.account_id, since, since - REVIEW_LIFETIME)
    for symbol, side, quantity, price in sent:
        if side == Side.SELL and base_of(symbol) == asset:
            taken += quantity
        elif side == Side.BUY and quote_of(symbol) == asset:
            taken += quantity * (price or ZERO) * (1 + venue.buy_margin)
    return FreeFunds({asset: Funds(funds.get(asset, Funds()).free - taken)})
