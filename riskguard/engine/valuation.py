"""What an order is worth in the profile's currency."""

from decimal import Decimal

from riskguard.engine.facts import Order, Prices, Rules, market_price_of
from sibyl.core.amounts import exact
from sibyl.core.symbols import DOLLARS

# A market order may fill a little worse than the quote.
MARKET_MARGIN = Decimal("1.01")


@exact
def rate_of(asset: str, prices: Prices, rules: Rules) -> Decimal | None:
    """The venue's price comes before an officer's rate, which can go stale."""
    if prices.rate is not None:
        return prices.rate
    if prices.cross and asset != rules.currency:
        price, priced_in = prices.cross
        if (onward := fixed_rate(priced_in, rules)) is not None:
            return price * onward
    return fixed_rate(asset, rules)


@exact
def unit_value_of(order: Order, prices: Prices, rate: Decimal | None) -> Decimal | None:
    market = market_price_of(order, prices)
    if market is None or rate is None:
        return None
    if order.price is None:
        return market * MARKET_MARGIN * rate
    # A sell below the bid fills at the bid.
    price = order.price if order.is_buy else max(order.price, market)
    return price * rate


def fixed_rate(asset: str, rules: Rules) -> Decimal | None:
    if asset == rules.currency:
        return Decimal(1)
    at_par = asset in DOLLARS and rules.currency in DOLLARS
    return rules.rates.get(asset, Decimal(1) if at_par else None)
