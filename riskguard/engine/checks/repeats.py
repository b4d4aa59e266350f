"""Whether the order may repeat an earlier one by mistake."""

from datetime import timedelta

from riskguard.engine.facts import Admission, Case, Order, Working
from riskguard.engine.findings import Finding, not_applicable, passed, refused


def duplicate_order(case: Case) -> Finding:
    order = case.order
    window = max(budget.limits.duplicate_window_seconds or 0 for budget in case.budgets)
    if not window:
        return not_applicable("This check is turned off.")
    ages = [
        case.now - earlier.at
        for earlier in case.history.recent
        if _same_book(earlier, order)
        and (earlier.quantity, earlier.price) == (order.quantity, order.price)
    ]
    if not ages or min(ages) >= timedelta(seconds=window):
        return passed(f"You placed no order like it in the last {window:,} s.", window)
    seconds = max(0, min(ages) // timedelta(seconds=1))
    message = (
        f"You placed the same order {seconds:,} s ago. "
        f"If you mean to repeat it, wait {window - seconds:,} s."
    )
    return refused("duplicate_order", message, window, seconds)


def unresolved_order(case: Case) -> Finding:
    order = case.order
    if any(group.unknown and _same_book(group, order) for group in case.history.working):
        return refused(
            "unresolved_order",
            f"Your earlier {order.side} of {order.symbol} on {order.connection_id} is still "
            "unknown, and may be live. Recover it, or ask a risk officer to settle it.",
        )
    return passed(f"No earlier {order.side} of yours in this market is unknown.")


def _same_book(earlier: Admission | Working, order: Order) -> bool:
    return (
        earlier.trader == order.trader
        and earlier.connection_id == order.connection_id
        and earlier.symbol == order.symbol
        and earlier.side == order.side
    )
