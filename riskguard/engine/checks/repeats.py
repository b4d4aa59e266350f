"""Checks for accidental duplicates of an earlier order."""

from riskguard.engine.checks.wording import why_no_exit
from riskguard.engine.facts import Case
from riskguard.engine.findings import (
    AN_EXIT,
    NOT_TRACKED,
    TURNED_OFF,
    Finding,
    not_applicable,
    passed,
    refused,
)
from riskguard.engine.usage import CLIENT_ID_WINDOW, SECOND

NO_CLIENT_ID = not_applicable("The order brings no client order id of its own.")


def client_order_id_duplicate(case: Case) -> Finding:
    if not case.order.client_order_id:
        return NO_CLIENT_ID
    used_at = case.past.client_id_at
    if used_at is None or case.now - used_at >= CLIENT_ID_WINDOW:
        return passed("The client order id was not used in the last 15 minutes.")
    message = (
        f"An order with this client order id was admitted {(case.now - used_at) // SECOND:,} s "
        "ago. If this is a retry, look for that order at your broker."
    )
    return refused("duplicate_order", message)


def duplicate_order(case: Case) -> Finding:
    window = 0
    for budget in case.budgets:
        if (longer := budget.limits.duplicate_window_seconds or 0) > window:
            window = longer
    if not window:
        return TURNED_OFF
    if case.past.has_waiting_duplicate:
        message = "The same order is already waiting for approval. Wait for it, or withdraw it."
        return refused("duplicate_order", message, window)
    duplicate_at = case.past.duplicate_at
    if duplicate_at is None or case.now - duplicate_at >= window * SECOND:
        return passed(f"You placed no order like it in the last {window:,} s.", window)
    seconds = max(0, (case.now - duplicate_at) // SECOND)
    message = (
        f"You placed the same order {seconds:,} s ago. "
        f"If you mean to repeat it, wait {window - seconds:,} s."
    )
    return refused("duplicate_order", message, window, seconds)


def unresolved_order(case: Case) -> Finding:
    order = case.order
    if not order.is_tracked:
        return NOT_TRACKED
    if case.is_exit:
        return AN_EXIT
    if case.past.has_unknown:
        return refused(
            "unresolved_order",
            f"Your earlier {order.side} of {order.symbol} on {order.connection_id} is still "
            "unknown, and may be live. Recover it, or ask a risk officer to resolve it."
            + why_no_exit(case),
        )
    return passed(f"No earlier {order.side} of yours in this market is unknown.")
