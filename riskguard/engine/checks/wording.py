"""Amounts and advice for the checks' messages."""

from decimal import Decimal

from riskguard.engine.exits import largest_exit
from riskguard.engine.facts import Case
from sibyl.core.amounts import divide_down, plain, readable, rounded
from sibyl.core.symbols import base_of, is_money

# The quantity step assumed for a gate-only order, since Sibyl does not know its market's step.
FRACTIONAL_STEP = Decimal("1e-8")


def money(case: Case, amount: Decimal) -> str:
    """To cents, unless that would hide that it is just over or under a round limit."""
    if is_money(case.rules.currency) and rounded(amount, 2) % 1:
        amount = rounded(amount, 2)
    return f"{readable(amount, 2 if amount % 1 else 0)} {case.rules.currency}"


def one_order(case: Case) -> str:
    """The subject of a sentence about a limit on one order."""
    return "This plan's largest order" if case.order.largest_child else "This order"


def what_would_pass(case: Case, headroom: Decimal, *, spares_exits: bool = False) -> str:
    """Return advice on the largest quantity that would pass.

    Set `spares_exits` if exits are exempt from the limit: a larger quantity may then pass as one.
    """
    order, step = case.order, case.order.quantity_step
    if not order.is_tracked:
        step = FRACTIONAL_STEP if order.quantity % 1 or "/" in order.symbol else Decimal(1)
    quantity = case.unit_value and divide_down(headroom, case.unit_value, step)
    as_an_exit = why_no_exit(case) if spares_exits else ""
    # If other sells are working, suggest no ordinary quantity: selling it would leave a stop that
    # is larger than the position.
    if as_an_exit and (case.past.being_sold or largest_exit(case) > (quantity or 0)):
        return as_an_exit
    if not quantity:
        return f" Ask a risk officer for a limit increase.{as_an_exit}"
    ordinary = f" Up to {plain(quantity)} {base_of(order.symbol)} would pass."
    return ordinary if case.exit_quantity else ordinary + as_an_exit


def why_no_exit(case: Case) -> str:
    """Explain why a sell from a position does not qualify as an exit, or return ""."""
    history, base = case.past, base_of(case.order.symbol)
    if case.is_exit or not history.position:
        return ""
    if case.order.quantity <= history.position - history.being_sold:
        why = "it is over what is left of today's value of exits sent with a token"
    else:
        why = f"your position is {plain(history.position)} {base}"
        if history.being_sold:
            why += f", and your other working orders already sell {plain(history.being_sold)}"
    quantity = largest_exit(case)
    would_pass = f" Up to {plain(quantity)} {base} would pass." if quantity else ""
    if history.being_sold >= history.position:
        would_pass = " Cancel or reduce those first."
    return f" It is not an exit, as {why}.{would_pass}"
