"""Whether the order fits the trader's own limits and every extra cap."""

from collections.abc import Callable
from typing import Any

from riskguard.engine.checks.wording import money, what_would_pass, why_no_exit
from riskguard.engine.exits import exit_value_limit
from riskguard.engine.facts import Case, Usage
from riskguard.engine.findings import (
    AN_EXIT,
    NO_LIMIT,
    NO_PRICE,
    NOT_TRACKED,
    Finding,
    passed,
    refused,
)
from sibyl.core.amounts import ZERO


def order_value(case: Case) -> Finding:
    if (value := case.value) is None:
        return NO_PRICE
    tightest = (
        exit_value_limit(case.budgets) if case.is_exit else least_headroom(case, "max_order_value")
    )
    if not tightest:
        return NO_LIMIT
    name, limit = tightest[:2]

    def words() -> str:
        return f"This order is worth {money(case, value)}; {name} is {money(case, limit)}."

    if value <= limit:
        return passed(words, limit, value)
    advice = what_would_pass(case, limit, spares_exits=bool(limit))
    return refused("order_value_limit", words() + advice, limit, value)


def daily_value(case: Case) -> Finding:
    if (charge := case.charge) is None:
        return NO_PRICE
    tightest = _least_headroom_but_for_exits(
        case, "max_daily_value", lambda usage: usage.value_today
    )
    if not tightest:
        return AN_EXIT if case.is_exit else NO_LIMIT
    name, limit, used = tightest
    headroom = limit - used if used <= limit else ZERO

    def left() -> str:
        return f"{money(case, headroom)} is left today; {name} is {money(case, limit)} a day."

    if limit and charge <= headroom:
        return passed(left, limit, used)
    replaced = case.order.replaced_value
    takes = "This order is worth" if replaced is None else "This change adds"
    message = f"{takes} {money(case, charge)}, and {left()}"
    allowed = headroom + (replaced or ZERO) if limit else ZERO
    message += what_would_pass(case, allowed, spares_exits=bool(limit))
    return refused("daily_value_limit", message, limit, used)


def open_orders(case: Case) -> Finding:
    if not case.order.is_tracked:
        return NOT_TRACKED
    tightest = _least_headroom_but_for_exits(
        case, "max_open_orders", lambda usage: usage.open_orders
    )
    if case.is_exit and not tightest:
        return AN_EXIT
    advice = f"Cancel one, or wait for one to finish.{why_no_exit(case)}"
    return _one_more(tightest, "open or unresolved", "open_order_limit", advice)


def daily_order_count(case: Case) -> Finding:
    tightest = _least_headroom_but_for_exits(
        case, "max_orders_per_day", lambda use: use.orders_today
    )
    if case.is_exit and not tightest:
        return AN_EXIT
    advice = f"Wait for the next day, or ask a risk officer for more.{why_no_exit(case)}"
    return _one_more(tightest, "today", "daily_order_limit", advice)


def per_second_rate(case: Case) -> Finding:
    tightest = least_headroom(case, "max_orders_per_second", lambda usage: usage.orders_this_second)
    return _one_more(tightest, "in this second", "per_second_rate_exceeded", "Slow down.")


def rate_limit(case: Case) -> Finding:
    tightest = least_headroom(case, "max_orders_per_minute", lambda usage: usage.orders_last_minute)
    return _one_more(tightest, "in the last 60 s", "rate_limit", "Wait, then try again.")


def least_headroom(
    case: Case, field: str, used_of: Callable[[Usage], Any] | None = None
) -> tuple[str, Any, Any] | None:
    """The name, limit and use of the budget with the least headroom in this field."""
    tightest = None
    for budget in case.budgets:
        if (limit := getattr(budget.limits, field)) is not None:
            used = used_of(budget.usage) if used_of else ZERO
            if tightest is None or limit - used < tightest[1] - tightest[2]:
                tightest = budget.name, limit, used
    return tightest


def _least_headroom_but_for_exits(
    case: Case, field: str, used_of: Callable[[Usage], Any]
) -> tuple[str, Any, Any] | None:
    """An exit skips this limit, unless it is 0. That blocks, so it is also the one to name."""
    if case.exit_quantity:
        for budget in case.budgets:
            if (limit := getattr(budget.limits, field)) == 0:
                return budget.name, limit, used_of(budget.usage)
    return None if case.is_exit else least_headroom(case, field, used_of)


def _one_more(
    tightest: tuple[str, int, int] | None, when: str, reason: str, advice: str
) -> Finding:
    if tightest is None:
        return NO_LIMIT
    name, limit, used = tightest

    def words() -> str:
        return f"{used:,} {'order' if used == 1 else 'orders'} {when}; {name} is {limit:,}."

    if used < limit:
        return passed(words, limit, used)
    advice = advice if limit else "A risk officer can raise it."
    return refused(reason, f"{words()} {advice}", limit, used)
