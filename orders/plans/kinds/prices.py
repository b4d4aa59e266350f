"""The prices and smallest sizes that the review and the runner must agree on."""

from decimal import Decimal

from orders.models import OrderType, Plan, Side
from orders.venues.types import Market
from sibyl.core.amounts import ZERO, divide_down, divide_up, exact

ONE, HUNDRED = Decimal(1), Decimal(100)


@exact
def reaching(side: str, price: Decimal, percent: Decimal, step: Decimal) -> Decimal:
    """A limit this far beyond the price, on the side where it fills, rounded towards the price."""
    if side == Side.BUY:
        return divide_down(price * (HUNDRED + percent), HUNDRED, step)
    return max(divide_up(price * max(HUNDRED - percent, ZERO), HUNDRED, step), step)


@exact
def stop_level(plan: Plan, highest_bid: Decimal | None, step: Decimal) -> Decimal | None:
    if plan.trail_percent and highest_bid:
        return max(divide_down(highest_bid * (HUNDRED - plan.trail_percent), HUNDRED, step), step)
    return plan.stop_loss


def limit_of_stop(plan: Plan, trigger: Decimal, percent: Decimal, step: Decimal) -> Decimal | None:
    if plan.stop_type != OrderType.STOP_LIMIT:
        return None
    return reaching(Side.SELL, trigger, percent, step)


def smallest_order(market: Market, price: Decimal) -> Decimal:
    step = market.quantity_step
    by_cost = divide_up(market.min_cost or ZERO, price, step)
    return max(step, by_cost, divide_up(market.min_quantity or ZERO, ONE, step))


def in_steps(quantity: Decimal, market: Market) -> Decimal:
    return divide_down(max(quantity, ZERO), ONE, market.quantity_step)
