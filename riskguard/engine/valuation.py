"""What an order is worth in the profile's currency."""

from decimal import Decimal

from riskguard.engine.facts import Order, Prices, Rules, market_price_of
from sibyl.core.amounts import divide_down, exact
from sibyl.core.symbols import DOLLARS, quote_of

# A market order may fill a little worse than the quote.
MARKET_MARGIN = Decimal("1.01")
PAR = Decimal(1)


@exact
def valuation_of(
    order: Order, prices: Prices, rules: Rules
) -> tuple[Decimal | None, Decimal | None, Decimal | None]:
    """What the quote asset, one unit and the whole order are worth, as far as is known."""
    rate = _rate_of(quote_of(order.symbol), prices, rules)
    market = market_price_of(order, prices)
    if market is None or rate is None:
        return rate, None, None
    if order.price is None:
        price = market * MARKET_MARGIN
    else:
        # A sell below the bid fills at the bid.
        price = order.price if order.is_buy else max(order.price, market)
    unit_value = max(price, order.valued_at or price) * rate
    return rate, unit_value, order.quantity * unit_value


def _rate_of(asset: str, prices: Prices, rules: Rules) -> Decimal | None:
    """Prefer the venue's price to an officer's fixed rate, which can go stale."""
    if prices.rate is not None:
        return prices.rate
    if asset == rules.currency:
        return PAR
    if prices.cross:
        price, priced_in = prices.cross
        if (onward := fixed_rate(priced_in, rules)) is not None:
            return price * onward
    return fixed_rate(asset, rules)


def fixed_rate(asset: str, rules: Rules) -> Decimal | None:
    """The rate of an asset that needs no market of its own: par, or what an officer has set.

    For a stablecoin that is off its peg, it is the market's price instead.
    """
    if asset == rules.currency:
        return PAR
    at_par = asset in DOLLARS and rules.currency in DOLLARS
    if at_par and (asset in rules.off_peg or rules.currency in rules.off_peg):
        return divide_down(rules.off_peg.get(asset, PAR), rules.off_peg.get(rules.currency, PAR))
    rate = rules.rates.get(asset, PAR if at_par else None)
    return _times(rate, rules.off_peg[asset]) if rate and asset in rules.off_peg else rate


@exact
def _times(rate: Decimal, price: Decimal) -> Decimal:
    return rate * price
