"""Whether the order fits the trader's own limits and every extra cap."""

from riskguard.engine.checks.wording import money, one_order, what_would_pass, why_no_exit
from riskguard.engine.exits import exit_value_limit
from riskguard.engine.facts import Case
from riskguard.engine.findings import (
    AN_EXIT,
    NO_LIMIT,
    NO_PRICE,
    NOT_TRACKED,
    Finding,
    passed,
    refused,
)
from riskguard.engine.headroom import Headroom, headroom_in, least_headroom
from sibyl.core.amounts import ZERO


def order_value(case: Case) -> Finding:
    if (value := case.largest_value) is None:
        return NO_PRICE
    tightest = (
        exit_value_limit(case.budgets)
        if case.is_exit
        else least_headroom(case.budgets, "max_order_value")
    )
    if not tightest:
        return NO_LIMIT
    name, limit = tightest[:2]
    summary = f"{one_order(case)} is worth {money(case, value)}; {name} is {money(case, limit)}."
    if value <= limit:
        return passed(summary, limit, value)
    advice = what_would_pass(case, limit, spares_exits=bool(limit))
    if case.order.largest_child:
        advice = advice.replace(" would pass.", " in each order would pass.")
    return refused("order_value_limit", summary + advice, limit, value)


def daily_value(case: Case) -> Finding:
    if (charge := case.charge) is None:
        return NO_PRICE
    tightest = _least_headroom_but_for_exits(case, "max_daily_value")
    if not tightest:
        return AN_EXIT if case.is_exit else NO_LIMIT
    name, limit, used = tightest
    headroom = tightest.left
    left = f"{money(case, headroom)} is left today; {name} is {money(case, limit)} a day."
    if limit and charge <= headroom:
        return passed(left, limit, used)
    replaced = case.order.replaced_value
    takes = "This order is worth" if replaced is None else "This change adds"
    message = f"{takes} {money(case, charge)}, and {left}"
    allowed = headroom + (replaced or ZERO) if limit else ZERO
    message += what_would_pass(case, allowed, spares_exits=bool(limit))
    return refused("daily_value_limit", message, limit, used)


def open_orders(case: Case) -> Finding:
    if not case.order.is_tracked:
        return NOT_TRACKED
    tightest = _least_headroom_but_for_exits(case, "max_open_orders")
    if case.is_exit and not tightest:
        return AN_EXIT
    advice = f"Cancel one, or wait for one to finish.{why_no_exit(case)}"
    return _one_more(tightest, "open or unresolved", "open_order_limit", advice)


def daily_order_count(case: Case) -> Finding:
    tightest = _least_headroom_but_for_exits(case, "max_orders_per_day")
    if case.is_exit and not tightest:
        return AN_EXIT
    advice = f"Wait for the next day, or ask a risk officer for more.{why_no_exit(case)}"
    return _one_more(tightest, "today", "daily_order_limit", advice)


def per_second_rate(case: Case) -> Finding:
    tightest = least_headroom(case.budgets, "max_orders_per_second")
    return _one_more(tightest, "in this second", "per_second_rate_exceeded", "Slow down.")


def rate_limit(case: Case) -> Finding:
    tightest = least_headroom(case.budgets, "max_orders_per_minute")
    return _one_more(tightest, "in the last 60 s", "rate_limit", "Wait, then try again.")


def _least_headroom_but_for_exits(case: Case, field: str) -> Headroom | None:
    """Return the least headroom, or None for an exit, which is exempt from this limit.

    A limit of 0 blocks exits too, so a refusal names that one first.
    """
    if case.exit_quantity:
        for budget in case.budgets:
            if (headroom := headroom_in(budget, field)) and headroom.limit == 0:
                return headroom
    return None if case.is_exit else least_headroom(case.budgets, field)


def _one_more(tightest: Headroom | None, when: str, reason: str, advice: str) -> Finding:
    if tightest is None:
        return NO_LIMIT
    name, limit, used = tightest
    summary = f"{used:,} {'order' if used == 1 else 'orders'} {when}; {name} is {limit:,}."
    if used < limit:
        return passed(summary, limit, used)
    advice = advice if limit else "A risk officer can raise it."
    return refused(reason, f"{summary} {advice}", limit, used)
