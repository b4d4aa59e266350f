"""An order's quantity, from a size that is given in another way."""

from decimal import Decimal

from orders.execution.market_rules import active_market
from orders.models import Side
from orders.venues.base import Venue, VenueError
from sibyl.core.amounts import divide_down, readable
from sibyl.core.errors import Invalid


def quantity_for(
    amount: Decimal, venue: Venue, symbol: str, side: str, limit_price: Decimal | None
) -> Decimal:
    """What an amount of the quote asset buys or sells at the limit or the market, rounded down."""
    market, price = active_market(venue, symbol), limit_price
    if price is None:
        quote = venue.current_quote(symbol)
        if (price := quote.ask if side == Side.BUY else quote.bid) is None:
            raise VenueError("no_reference_price", f"There is no price for {symbol} just now.")
    if not (quantity := divide_down(amount, price, market.quantity_step)):
        step = f"{readable(market.quantity_step)} {market.base}"
        detail = f"{readable(amount)} {market.quote} is worth less than one step of {step}."
        raise Invalid("below_minimum", detail)
    return quantity
