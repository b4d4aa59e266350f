"""Checks on trading hours. There is no holiday calendar, because it would go stale."""

from datetime import time

from riskguard.engine.facts import Case
from riskguard.engine.findings import Finding, not_applicable, passed, refused

SATURDAY = 5
NO_QUIET_HOURS = not_applicable("The profile has no quiet hours.")
ALWAYS_OPEN = not_applicable("The market is always open.")


def off_hours(case: Case) -> Finding:
    if (quiet := case.rules.quiet_hours) is None:
        return NO_QUIET_HOURS
    local = case.now.astimezone(case.rules.zone)
    hours = f"the quiet hours, {_in_words(quiet)} {case.rules.zone}"
    if not _is_within(local.time(), quiet):
        return passed(f"It is outside {hours}.")
    own, *caps = (budget.limits.allow_off_hours for budget in case.budgets)
    if own and False not in caps:
        return passed("A risk officer lets you trade in the quiet hours.")
    return refused(
        "off_hours_blocked", f"It is {local:%H:%M}, inside {hours}. Wait until they end."
    )


def market_hours(case: Case) -> Finding:
    rules = case.rules
    if rules.session is None and not rules.closed_on_weekends:
        return ALWAYS_OPEN
    local = case.now.astimezone(rules.zone)
    is_weekend = rules.closed_on_weekends and local.weekday() >= SATURDAY
    if not is_weekend and (rules.session is None or _is_within(local.time(), rules.session)):
        return passed("The market is open.")
    if case.order.variety == "amo":
        return passed("An after-market order is queued for the next session.")
    days = "Monday to Friday" if rules.closed_on_weekends else "every day"
    hours = f", {_in_words(rules.session)}" if rules.session else ""
    advice = "Wait for it" if case.order.is_tracked else "Wait for it, or use the variety amo"
    message = f"It is {local:%A %H:%M} {rules.zone}; the session is {days}{hours}. {advice}."
    return refused("market_closed", message)


def _is_within(moment: time, span: tuple[time, time]) -> bool:
    start, end = span
    return start <= moment < end if start < end else not end <= moment < start


def _in_words(span: tuple[time, time]) -> str:
    return f"{span[0]:%H:%M} to {span[1]:%H:%M}"
