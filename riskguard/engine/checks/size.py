"""Whether the order is larger than the account, the exchange or the trader's habits allow."""

from decimal import Decimal

from riskguard.engine.checks.budgets import least_room
from riskguard.engine.checks.wording import money, what_would_pass
from riskguard.engine.facts import Case
from riskguard.engine.findings import (
    NO_LIMIT,
    NO_PRICE,
    TURNED_OFF,
    Finding,
    not_applicable,
    passed,
    refused,
)
from sibyl.core.amounts import ZERO, divide_down, readable

FEWEST_ORDERS = 5
SIGMAS = 3
TIMES_THE_MEAN = 10
CENT = Decimal("0.01")


def margin(case: Case) -> Finding:
    if not case.is_on("check_margin"):
        return TURNED_OFF
    if case.value is None or case.unit_value is None or case.rate is None:
        return NO_PRICE
    available, free = case.prices.margin, case.prices.free_balance
    if free is not None:
        available = free * (case.rate if case.order.is_buy else case.unit_value)
    if available is None:
        message = "The available margin is not known. Try again when it is."
        return refused("insufficient_margin", message)
    message = (
        f"This order is worth {money(case, case.value)}; {money(case, available)} is available."
    )
    if case.value <= available:
        return passed(message, available, case.value)
    message += what_would_pass(case, max(available, ZERO))
    return refused("insufficient_margin", message, available, case.value)


def quantity_limit(case: Case) -> Finding:
    bounds = []
    if tightest := least_room(case, "max_quantity", lambda usage: ZERO):
        bounds.append((tightest[1], tightest[0]))
    if case.prices.freeze_quantity:
        bounds.append((case.prices.freeze_quantity, "the exchange's freeze quantity"))
    if not bounds:
        return NO_LIMIT
    (limit, name), quantity = min(bounds), case.order.quantity
    message = f"The quantity is {readable(quantity)}; {name} is {readable(limit)}."
    if quantity <= limit:
        return passed(message, limit, quantity)
    return refused("quantity_limit", f"{message} Make the order smaller.", limit, quantity)


def anomaly_multiplier(case: Case) -> Finding:
    if not case.is_on("check_anomaly"):
        return TURNED_OFF
    if case.value is None:
        return NO_PRICE
    orders, total = case.past.baseline.orders, case.past.baseline.total
    if orders < FEWEST_ORDERS:
        return not_applicable(
            f"It takes {FEWEST_ORDERS} orders in 30 days to know your usual size."
        )
    # Both sides are multiplied by the count and squared, so no root or quotient is rounded.
    excess = orders * case.value - total
    spread = orders * case.past.baseline.squares - total * total
    is_outlier = excess > 0 and excess * excess > SIGMAS**2 * spread
    usual = f"about {money(case, divide_down(total, Decimal(orders), CENT))}"
    if not (is_outlier and orders * case.value > TIMES_THE_MEAN * total):
        return passed(f"Your orders of the last 30 days average {usual}.", used=case.value)
    message = (
        f"This order is worth {money(case, case.value)}, over {TIMES_THE_MEAN} times your 30-day "
        f"average of {usual}. Check its size, or ask a risk officer for an exception."
    )
    return refused("anomaly_high", message, used=case.value)
