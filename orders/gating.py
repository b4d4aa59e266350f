"""Handing an order, its prices and the trader's exposure to the gate as plain data."""

from decimal import Decimal

from orders.models import Order
from orders.selectors import working_orders
from orders.venues.base import Venue, VenueError
from riskguard.engine import facts
from riskguard.gate import Question
from sibyl.core.amounts import FINEST_STEP, divide_up
from sibyl.core.symbols import DOLLARS, quote_of


def gather_prices(venue: Venue, symbol: str) -> facts.Prices:
    """Read the venue. This comes before the lock is taken."""
    quote = venue.quote(symbol)
    return facts.Prices(quote.bid, quote.ask, quote.at, _dollar_price(venue, quote_of(symbol)))


def question_about(
    order: Order, prices: facts.Prices, *, confirmed: bool, by_person: bool
) -> Question:
    terms = facts.Order(
        trader=order.trader.username,
        connection_id=order.account_id,
        symbol=order.symbol,
        side=order.side,
        quantity=order.quantity,
        price=order.limit_price,
        confirmed=confirmed,
        by_person=by_person,
        reviewed_price=order.reviewed_price,
        quantity_step=order.quantity_step or FINEST_STEP,
    )
    return Question(order.trader, order.account, terms, prices, working_orders(order.account))


def _dollar_price(venue: Venue, asset: str) -> tuple[Decimal, str] | None:
    """What the asset costs at the venue, taking the side of the book that values it higher."""
    if asset in DOLLARS:
        return None
    markets = venue.markets()
    try:
        for dollar in DOLLARS:
            direct, inverse = f"{asset}/{dollar}", f"{dollar}/{asset}"
            if direct in markets and (ask := venue.quote(direct).ask):
                return ask, dollar
            if inverse in markets and (bid := venue.quote(inverse).bid):
                return divide_up(Decimal(1), bid), dollar
    except VenueError:
        pass  # The gate falls back on an officer's rate, or refuses.
    return None
