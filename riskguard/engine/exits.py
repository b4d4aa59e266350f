"""Exits: sales for cash that only reduce the trader's own position.

The limits on taking risk must never trap a trader in a position, so an exit skips most of them.
"""

from collections.abc import Sequence
from decimal import Decimal

from riskguard.engine.facts import Budget, Case, Rules
from riskguard.engine.headroom import least_headroom
from sibyl.core.amounts import ZERO, divide_down, exact
from sibyl.core.symbols import base_of, is_cash, is_sale_for_cash, quote_of

ONE = Decimal(1)


def exited_by(symbol: str, side: str, rules: Rules) -> str | None:
    """The asset that such an order can be an exit from.

    It is one that is sold for cash, or a stablecoin off its peg that is traded for other cash, on
    either side of the market.
    """
    if is_sale_for_cash(symbol, side, rules.currency):
        return base_of(symbol)
    base, quote = base_of(symbol), quote_of(symbol)
    leaves, comes = (base, quote) if side == "sell" else (quote, base)
    is_safe = is_cash(comes, rules.currency) and comes not in rules.off_peg
    return leaves if leaves in rules.off_peg and is_safe else None


@exact
def exit_quantity(case: Case) -> Decimal:
    """Return the most that the order can sell as an exit: the position less other working sells.

    An order sent with an API token is also limited to what is left of `max_daily_exit_value`.
    """
    order, history = case.order, case.past
    sellable = history.position - history.being_sold
    if sellable <= 0 or not exited_by(order.symbol, order.side, case.rules):
        return ZERO
    quantity = divide_down(sellable, ONE, order.quantity_step)
    if order.by_person or order.skips_exit_allowance or not case.unit_value:
        return quantity
    if any(budget.limits.max_daily_exit_value == 0 for budget in case.budgets):
        return ZERO
    if (least := least_headroom(case.budgets, "max_daily_exit_value")) is None:
        return quantity
    allowance = least.left + order.exit_credit
    return min(quantity, divide_down(allowance, case.unit_value, order.quantity_step))


def exit_value_limit(budgets: Sequence[Budget]) -> tuple[str, Decimal] | None:
    """Return the name and amount of the tightest limit on one exit's value.

    `max_exit_value` raises the trader's own `max_order_value`, unless that is 0. It never raises a
    cap's.
    """
    own, *caps = budgets
    limits = [(c.name, limit) for c in caps if (limit := c.limits.max_order_value) is not None]
    raised_to = [limit for each in budgets if (limit := each.limits.max_exit_value) is not None]
    if (ordinary := own.limits.max_order_value) == 0:
        limits.insert(0, (own.name, ZERO))
    elif ordinary is not None and raised_to:
        limits.insert(0, (f"{own.name} for an exit", max(ordinary, min(raised_to))))
    return min(limits, key=lambda named: named[1], default=None)


def largest_exit(case: Case) -> Decimal:
    """The largest quantity that is an exit, and within the limits on one order's size."""
    if not (case.exit_quantity and case.unit_value):
        return ZERO
    step, bounds = case.order.quantity_step, [case.exit_quantity]
    if tightest := exit_value_limit(case.budgets):
        bounds.append(divide_down(tightest[1], case.unit_value, step))
    if least := least_headroom(case.budgets, "max_quantity"):
        bounds.append(divide_down(least.limit, ONE, step))
    return min(bounds)
