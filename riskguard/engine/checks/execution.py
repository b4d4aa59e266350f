"""Checks on how the order would execute: slippage and self-trade prevention."""

from riskguard.engine import slippage
from riskguard.engine.facts import Case
from riskguard.engine.findings import (
    NO_LIMIT,
    NO_PRICE,
    NOT_TRACKED,
    Finding,
    not_applicable,
    passed,
    refused,
)
from riskguard.engine.headroom import least_headroom
from sibyl.core.amounts import plain, readable
from sibyl.core.symbols import base_of

NOT_AT_MARKET = not_applicable("Only a market order is walked through the order book.")
A_STOP = not_applicable("A stop trades only once it fires.")
NOTHING_RESTS = not_applicable("No order of the firm rests on the other side at this venue.")


def liquidity(case: Case) -> Finding:
    order, prices = case.order, case.prices
    if not order.is_tracked:
        return NOT_TRACKED
    if order.order_type != "market":
        return NOT_AT_MARKET
    if case.market_price is None:
        return NO_PRICE
    if not (tightest := least_headroom(case.budgets, "max_slippage_percent")):
        return NO_LIMIT
    name, limit, _ = tightest
    estimate = slippage.estimate_of(order, prices)
    if estimate:
        message = (
            f"It would fill at an average of about {readable(estimate.average_price)}, "
            f"{readable(estimate.slippage_percent)}% from the midpoint of "
            f"{readable(estimate.midpoint)}; {name} is {readable(limit)}%."
        )
    elif slippage.midpoint_of(prices):
        message = "The order book is too thin to fill this order."
    else:
        message = "The order book has only one side, so there is no midpoint to measure from."
    used = estimate.slippage_percent if estimate else None
    if (quantity := slippage.quantity_within(order, prices, limit)) >= order.quantity:
        return passed(message, limit, used)
    if quantity:
        message += f" Up to {plain(quantity)} {base_of(order.symbol)} would pass."
    else:
        message += " No quantity would pass at market."
    advice = "A limit order lets you set the price."
    return refused("slippage_limit", f"{message} {advice}", limit, used)


def self_trade(case: Case) -> Finding:
    order, resting = case.order, case.past.resting_price
    if not order.is_tracked:
        return NOT_TRACKED
    if order.trigger_price is not None:
        return A_STOP
    if resting is None:
        return NOTHING_RESTS
    levels = case.prices.levels
    reach = order.price or (levels[-1][0] if levels else case.market_price)
    if reach is None:
        return NO_PRICE
    if reach < resting if order.is_buy else reach > resting:
        return passed("It does not reach any resting order of the firm.")
    other = f": {case.past.resting_order}" if case.past.resting_order else ""
    clear_of_it = resting - order.price_step if order.is_buy else resting + order.price_step
    message = (
        f"This order could trade against a resting order of the firm{other}. A limit of "
        f"{readable(clear_of_it)} or {'less' if order.is_buy else 'more'} would pass."
    )
    return refused("self_trade", message, clear_of_it, reach)
