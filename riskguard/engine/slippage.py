"""Estimate a market order's fill price by walking the venue's order book."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from riskguard.engine.facts import Order, Prices
from sibyl.core.amounts import ZERO, divide_down, divide_up, exact

Levels = tuple[tuple[Decimal, Decimal], ...]

HUNDRED = Decimal(100)
# Slippage is shown rounded up to hundredths of a percent, but checked unrounded.
PERCENT_STEP = Decimal("0.01")


@dataclass(frozen=True, slots=True)
class Estimate:
    midpoint: Decimal
    # Rounded to the market's step, against the trader.
    average_price: Decimal
    slippage_percent: Decimal


@exact
def levels_taken(book_side: Iterable[tuple[Decimal, Decimal]], quantity: Decimal) -> Levels:
    """Return the price and quantity filled at each level. A thin book fills less in total."""
    taken = []
    for price, available in book_side:
        if quantity <= 0:
            break
        taken.append((price, min(available, quantity)))
        quantity -= taken[-1][1]
    return tuple(taken)


@exact
def midpoint_of(prices: Prices) -> Decimal | None:
    return (prices.bid + prices.ask) / 2 if prices.bid and prices.ask else None


@exact
def estimate_of(order: Order, prices: Prices) -> Estimate | None:
    """None unless the book has both sides, and can fill the whole order."""
    midpoint = midpoint_of(prices)
    if midpoint is None or sum(quantity for _, quantity in prices.levels) < order.quantity:
        return None
    cost = sum((price * quantity for price, quantity in prices.levels), ZERO)
    at_midpoint = midpoint * order.quantity
    worse_by = max(cost - at_midpoint if order.is_buy else at_midpoint - cost, ZERO)
    return Estimate(
        midpoint,
        (divide_up if order.is_buy else divide_down)(cost, order.quantity, order.price_step),
        divide_up(worse_by * HUNDRED, at_midpoint, PERCENT_STEP),
    )


@exact
def quantity_within(order: Order, prices: Prices, percent: Decimal) -> Decimal:
    """Return how much of the order can fill at an average within `percent` of the midpoint."""
    if (midpoint := midpoint_of(prices)) is None:
        return ZERO
    sign, tolerance = 1 if order.is_buy else -1, midpoint * percent / HUNDRED
    # `spare` is the tolerance that better levels left unused, which worse levels can use up.
    filled = spare = ZERO
    for price, quantity in prices.levels:
        excess = sign * (price - midpoint) - tolerance
        if excess * quantity > spare:
            filled += divide_down(spare, excess)
            break
        filled, spare = filled + quantity, spare - excess * quantity
    return divide_down(filled, Decimal(1), order.quantity_step)
