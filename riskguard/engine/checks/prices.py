"""Checks on the quote's age, price moves since the review, and price bands."""

from datetime import timedelta
from decimal import Decimal

from riskguard.engine.facts import Case
from riskguard.engine.findings import (
    NO_PRICE,
    NOT_TRACKED,
    Finding,
    not_applicable,
    passed,
    refused,
)
from sibyl.core.amounts import divide_down, divide_up, readable
from sibyl.core.symbols import quote_of

QUOTE_LIFETIME = timedelta(seconds=10)
MOVE_PERCENT = Decimal(1)
HUNDRED = Decimal(100)
ONE_PERCENT = Decimal("0.01")
NO_LIMIT_PRICE = not_applicable("A market order has no limit price.")
OWN_PRICE = not_applicable("This order names its own price.")
NO_BAND = not_applicable("The exchange gives no band.")


def reference_price(case: Case) -> Finding:
    order = case.order
    market = case.prices.taken_by(order.side)
    if market is None:
        side = _side_of_book(case)
        message = f"There is no {side} for {order.symbol}. Try again when there is one."
    elif abs(case.now - case.prices.quoted_at) >= QUOTE_LIFETIME:
        message = f"There is no quote for {order.symbol} under 10 s old. Preview the order again."
    elif case.rate is None:
        message = (
            f"There is no rate from {quote_of(order.symbol)} into {case.rules.currency}, "
            "so the order cannot be valued. A risk officer can set one."
        )
    else:
        return passed(f"The {_side_of_book(case)} is {readable(market)}.")
    return refused("no_reference_price", message)


def price_moved(case: Case) -> Finding:
    order = case.order
    if not order.is_tracked:
        return NOT_TRACKED
    if order.price is not None or order.trigger_price is not None:
        return OWN_PRICE
    market = case.prices.taken_by(order.side)
    if market is None:
        return NO_PRICE
    side = _side_of_book(case)
    if order.reviewed_price is None:
        return refused("price_moved", f"The review showed no {side}. Preview the order again.")
    worst = _shifted(order.reviewed_price, MOVE_PERCENT if order.is_buy else -MOVE_PERCENT)
    if market > worst if order.is_buy else market < worst:
        message = (
            f"The {side} has moved from {readable(order.reviewed_price)} to {readable(market)} "
            f"since the review, which is over {MOVE_PERCENT}% worse. Preview the order again."
        )
        return refused("price_moved", message, worst, market)
    message = f"It is sent only while the {side} is within {MOVE_PERCENT}% of the review's."
    return passed(message, worst, market)


def circuit_limit(case: Case) -> Finding:
    price, lowest, highest = case.order.price, case.prices.lower_circuit, case.prices.upper_circuit
    if price is None:
        return NO_LIMIT_PRICE
    if not (lowest or highest):
        return NO_BAND
    if lowest and price < lowest:
        edge, where = lowest, "below the lowest"
    elif highest and price > highest:
        edge, where = highest, "above the highest"
    else:
        return passed("The limit is inside the exchange's band.", highest or lowest, price)
    message = (
        f"The limit of {readable(price)} is {where} price that the exchange takes, "
        f"{readable(edge)}. Move it inside the band."
    )
    return refused("circuit_breached", message, edge, price)


def otr_band(case: Case) -> Finding:
    order, rules = case.order, case.rules
    if order.price is None:
        return NO_LIMIT_PRICE
    market = case.market_price
    if market is None:
        return NO_PRICE
    through, away = rules.band_through_percent, rules.band_away_percent
    if order.kind == "option" and rules.option_band_percent is not None:
        through = away = rules.option_band_percent
    below, above = (away, through) if order.is_buy else (through, away)
    lowest, highest = _shifted(market, -below), _shifted(market, above)
    is_above = order.price > market
    percent, edge = (above, highest) if is_above else (below, lowest)
    reference = "trigger" if market == order.trigger_price else _side_of_book(case)
    direction = "above" if is_above else "below"
    where = f"{readable(percent)}% {direction} the {reference} of {readable(market)}"
    if lowest <= order.price <= highest:
        return passed(f"The limit is no more than {where}.", edge, order.price)
    on_step = (divide_down if is_above else divide_up)(edge, Decimal(1), order.price_step)
    message = (
        f"The limit of {readable(order.price)} is over {where}. "
        f"A price of {readable(on_step)} or {'less' if is_above else 'more'} would pass."
    )
    return refused("otr_band_violation", message, edge, order.price)


def _side_of_book(case: Case) -> str:
    if not case.order.is_tracked and case.prices.bid == case.prices.ask:
        return "last price"
    return "ask" if case.order.is_buy else "bid"


def _shifted(price: Decimal, percent: Decimal) -> Decimal:
    return price * (HUNDRED + percent) * ONE_PERCENT
