"""Checks on order size: margin, maximum quantity, and the trader's usual size."""

from decimal import Decimal

from riskguard.engine.checks.wording import money, one_order, what_would_pass, why_no_exit
from riskguard.engine.exits import largest_exit
from riskguard.engine.facts import Baseline, Case
from riskguard.engine.findings import (
    AN_EXIT,
    NO_LIMIT,
    NO_PRICE,
    TURNED_OFF,
    Finding,
    not_applicable,
    passed,
    refused,
)
from riskguard.engine.headroom import Headroom, least_headroom
from sibyl.core.amounts import ZERO, divide_down, plain, readable
from sibyl.core.symbols import base_of

FEWEST_ORDERS = 5
SIGMAS = 3
TIMES_THE_MEAN = 10
CENT = Decimal("0.01")


def margin(case: Case) -> Finding:
    if not case.is_on("check_margin"):
        return TURNED_OFF
    if (value := case.value) is None or case.unit_value is None or case.rate is None:
        return NO_PRICE
    available, free = case.prices.margin, case.prices.free_balance
    if free is not None:
        available = free * (case.rate if case.order.is_buy else case.unit_value)
    if available is None:
        message = "The available margin is not known. Try again when it is."
        return refused("insufficient_margin", message)
    summary = f"This order is worth {money(case, value)}; {money(case, available)} is available."
    if value <= available:
        return passed(summary, available, value)
    message = summary + what_would_pass(case, max(available, ZERO))
    return refused("insufficient_margin", message, available, value)


def quantity_limit(case: Case) -> Finding:
    tightest = least_headroom(case.budgets, "max_quantity")
    if freeze_quantity := case.prices.freeze_quantity:
        of_exchange = Headroom("the exchange's freeze quantity", freeze_quantity, 0)
        tightest = min(
            tightest or of_exchange, of_exchange, key=lambda each: (each.limit, each.name)
        )
    if tightest is None:
        return NO_LIMIT
    (name, limit, _), quantity = tightest, case.order.largest_child or case.order.quantity
    summary = f"The quantity is {readable(quantity)}; {name} is {readable(limit)}."
    if quantity <= limit:
        return passed(summary, limit, quantity)
    largest = largest_exit(case)
    advice = (
        f"Up to {plain(largest)} {base_of(case.order.symbol)} would pass."
        if largest
        else "Make the order smaller."
    )
    return refused("quantity_limit", f"{summary} {advice}", limit, quantity)


def anomaly_multiplier(case: Case) -> Finding:
    if not case.is_on("check_anomaly"):
        return TURNED_OFF
    if case.is_exit:
        return AN_EXIT
    if (value := case.largest_value) is None:
        return NO_PRICE
    orders, total = case.past.baseline.orders, case.past.baseline.total
    if orders < FEWEST_ORDERS:
        return not_applicable(
            f"It takes {FEWEST_ORDERS} orders in 30 days to know your usual size."
        )
    usual = f"about {money(case, divide_down(total, Decimal(orders), CENT))}"
    if not _is_far_above(value, case.past.baseline):
        return passed(f"Your orders of the last 30 days average {usual}.", used=value)
    message = (
        f"{one_order(case)} is worth {money(case, value)}, over {TIMES_THE_MEAN} times your "
        f"30-day average of {usual}. Check its size, or ask a risk officer for an exception."
    )
    return refused("anomaly_high", message + why_no_exit(case), used=value)


def _is_far_above(value: Decimal, baseline: Baseline) -> bool:
    # Tests value > mean + SIGMAS standard deviations. Both sides are multiplied by the count and
    # squared, to avoid rounding a square root or a quotient.
    orders, total = baseline.orders, baseline.total
    if orders * value <= TIMES_THE_MEAN * total:
        return False
    excess = orders * value - total
    spread = orders * baseline.squares - total * total
    return excess > 0 and excess * excess > SIGMAS**2 * spread
