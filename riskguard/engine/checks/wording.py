"""Figures as the checks' messages give them."""

from decimal import Decimal

from riskguard.engine.facts import Case
from sibyl.core.amounts import divide_down, plain, readable
from sibyl.core.symbols import base_of

# For a gate-only order, whose market's step Sibyl does not know.
FRACTIONAL_STEP = Decimal("1e-8")


def money(case: Case, amount: Decimal) -> str:
    return f"{readable(amount, 2 if amount % 1 else 0)} {case.rules.currency}"


def what_would_pass(case: Case, room: Decimal) -> str:
    order, step = case.order, case.order.quantity_step
    if not order.is_tracked:
        step = FRACTIONAL_STEP if order.quantity % 1 or "/" in order.symbol else Decimal(1)
    quantity = case.unit_value and divide_down(room, case.unit_value, step)
    if not quantity:
        return " Ask a risk officer for more room."
    return f" Up to {plain(quantity)} {base_of(order.symbol)} would pass."
