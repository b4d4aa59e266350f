"""Find the markets that price an asset at a venue, and read them."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from orders.venues.base import Venue
from riskguard.engine.facts import Rules
from riskguard.engine.valuation import fixed_rate
from sibyl.core.amounts import divide_up, exact
from sibyl.core.symbols import DOLLARS

# An asset with no market against the currency is priced through one of these.
BRIDGES = (*DOLLARS, "BTC", "ETH", "EUR")


class Hop(NamedTuple):
    symbol: str
    # Whether the asset to price is the market's quote.
    is_inverse: bool
    priced_in: str


def dollar_price(venue: Venue, asset: str, side: str) -> tuple[Decimal, str] | None:
    """The venue's price to buy or sell one unit, and the dollar asset that it is quoted in."""
    for hop in () if asset in DOLLARS else _hops(venue, asset, DOLLARS):
        if price := _price_over(venue, hop, side):
            return price, hop.priced_in
    return None


def read_bid(venue: Venue, asset: str, rules: Rules) -> tuple[bool, Decimal | None]:
    """Whether the venue has a market that prices the asset, and its bid in the currency."""
    route = _route_to_price(venue, asset, rules)
    return bool(route), _bid_along(venue, route, rules) if route else None


def _route_to_price(venue: Venue, asset: str, rules: Rules) -> list[Hop]:
    """One or two markets that lead to an asset with a fixed rate. Empty if there are none."""
    cash = DOLLARS if rules.currency in DOLLARS else (rules.currency, *DOLLARS)
    ends = [end for end in cash if fixed_rate(end, rules)]
    for hop in _hops(venue, asset, ends):
        return [hop]
    for hop in _hops(venue, asset, BRIDGES):
        for onward in _hops(venue, hop.priced_in, ends):
            return [hop, onward]
    return []


@exact
def _bid_along(venue: Venue, route: Sequence[Hop], rules: Rules) -> Decimal | None:
    price = fixed_rate(route[-1].priced_in, rules)
    for hop in route:
        step = price and _price_over(venue, hop, "sell")
        price = price and step and price * step
    return price or None


def _hops(venue: Venue, asset: str, ends: Iterable[str]) -> list[Hop]:
    markets = venue.markets()
    hops = (
        Hop(symbol, is_inverse, end)
        for end in ends
        for symbol, is_inverse in ((f"{asset}/{end}", False), (f"{end}/{asset}", True))
    )
    return [hop for hop in hops if hop.symbol in markets]


def _price_over(venue: Venue, hop: Hop, side: str) -> Decimal | None:
    quote = venue.current_quote(hop.symbol)
    price = quote.ask if (side == "buy") != hop.is_inverse else quote.bid
    return divide_up(Decimal(1), price) if price and hop.is_inverse else price
