"""Which checks judge a plan's child afresh. The others judged its plan as a whole."""

from decimal import Decimal

from riskguard.engine.exits import exit_value_limit
from riskguard.engine.facts import Budget, Order
from riskguard.engine.findings import not_applicable
from riskguard.engine.headroom import least_headroom
from sibyl.core.amounts import divide_down

# The role of a TWAP's or an iceberg's child. Its size can be cut to fit a lower limit.
SLICE = "slice"
WITH_THE_PLAN = not_applicable("This was judged once, for the whole plan.")

_OF_THE_WHOLE = frozenset(
    [
        "confirmation_required",
        "margin",
        "open_orders",
        "position",
        "concentration",
        "daily_order_count",
        "per_second_rate",
        "rate_limit",
        "duplicate_order",
        "unresolved_order",
        "daily_value",
        "anomaly_multiplier",
    ]
)
_OF_SIZE = ("order_value", "quantity_limit")
_OF_HOURS = ("off_hours", "market_hours")


def was_judged_with_the_plan(check: str, child: Order) -> bool:
    return (
        check in _OF_THE_WHOLE
        or (check in _OF_SIZE and child.role != SLICE)
        or (check in _OF_HOURS and child.is_reviewed_stop)
    )


def largest_slice(budgets: list[Budget], unit_value: Decimal, *, is_exit: bool) -> Decimal | None:
    """The largest quantity that the limits on one order allow, or None if there are none."""
    by_value = exit_value_limit(budgets) if is_exit else least_headroom(budgets, "max_order_value")
    bounds = [divide_down(by_value[1], unit_value)] if by_value else []
    if by_quantity := least_headroom(budgets, "max_quantity"):
        bounds.append(by_quantity.limit)
    return min(bounds, default=None)
