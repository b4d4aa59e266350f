"""Whether the order's price can be trusted."""

from datetime import timedelta
from decimal import Decimal

from riskguard.engine.facts import Case
from riskguard.engine.findings import NO_PRICE, Finding, not_applicable, passed, refused
from sibyl.core.amounts import readable
from sibyl.core.symbols import quote_of

QUOTE_LIFETIME = timedelta(seconds=10)
MOVE_PERCENT = Decimal(1)


def reference_price(case: Case) -> Finding:
    order, side = case.order, _side_of_book(case)
    market = case.prices.taken_by(order.side)
    if market is None:
        message = f"The venue shows no {side} for {order.symbol}. Try again when it does."
    elif abs(case.now - case.prices.quoted_at) >= QUOTE_LIFETIME:
        message = f"There is no quote for {order.symbol} under 10 s old. Preview the order again."
    elif case.rate is None:
        message = (
            f"There is no rate from {quote_of(order.symbol)} into {case.rules.currency}, "
            "so the order cannot be valued. A risk officer can set one."
        )
    else:
        return passed(f"The {side} is {readable(market)} {quote_of(order.symbol)}.")
    return refused("no_reference_price", message)


def price_moved(case: Case) -> Finding:
    order, side = case.order, _side_of_book(case)
    if order.price is not None:
        return not_applicable("A limit order names its own price.")
    market = case.prices.taken_by(order.side)
    if market is None:
        return NO_PRICE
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


def otr_band(case: Case) -> Finding:
    order, rules = case.order, case.rules
    if order.price is None:
        return not_applicable("A market order has no limit price.")
    market = case.prices.taken_by(order.side)
    if market is None:
        return NO_PRICE
    through, away = rules.band_through_percent, rules.band_away_percent
    below, above = (away, through) if order.is_buy else (through, away)
    lowest, highest = _shifted(market, -below), _shifted(market, above)
    is_above = order.price > market
    percent, edge = (above, highest) if is_above else (below, lowest)
    where = (
        f"{readable(percent)}% {'above' if is_above else 'below'} "
        f"the {_side_of_book(case)} of {readable(market)}"
    )
    if lowest <= order.price <= highest:
        return passed(f"The limit is no more than {where}.", edge, order.price)
    message = (
        f"The limit of {readable(order.price)} is over {where}. "
        f"A price of {readable(edge)} or {'less' if is_above else 'more'} would pass."
    )
    return refused("otr_band_violation", message, edge, order.price)


def _side_of_book(case: Case) -> str:
    return "ask" if case.order.is_buy else "bid"


def _shifted(price: Decimal, percent: Decimal) -> Decimal:
    return price * (100 + percent) / 100
