"""The checks in their order, and the verdict."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from riskguard.engine.checks import budgets, permission, prices, repeats
from riskguard.engine.facts import Case, Freeze, History, Order, Prices, Rules
from riskguard.engine.findings import Finding, Result, refused
from riskguard.engine.limits import InForce
from riskguard.engine.usage import budgets_of
from riskguard.engine.valuation import rate_of, value_of
from sibyl.core.amounts import exact
from sibyl.core.symbols import quote_of

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Check:
    slot: int
    name: str
    title: str
    evaluate: Callable[[Case], Finding]


CHECKS = (
    Check(100, "kill_switch", "Freezes", permission.kill_switch),
    Check(200, "confirmation_required", "Confirmation", permission.confirmation_required),
    Check(250, "reference_price", "Fresh price", prices.reference_price),
    Check(275, "price_moved", "Price move", prices.price_moved),
    Check(300, "order_value", "Order value", budgets.order_value),
    Check(450, "open_orders", "Open orders", budgets.open_orders),
    Check(500, "daily_order_count", "Orders today", budgets.daily_order_count),
    Check(600, "per_second_rate", "Orders a second", budgets.per_second_rate),
    Check(700, "rate_limit", "Orders a minute", budgets.rate_limit),
    Check(900, "duplicate_order", "Duplicate", repeats.duplicate_order),
    Check(950, "unresolved_order", "Unknown orders", repeats.unresolved_order),
    Check(1000, "daily_value", "Value today", budgets.daily_value),
    Check(1050, "otr_band", "Price band", prices.otr_band),
)


@dataclass(frozen=True, slots=True)
class Verdict:
    case: Case
    findings: Sequence[tuple[Check, Finding]]
    # The first refusal by slot.
    refusal: Finding | None


def build_case(
    order: Order,
    quoted: Prices,
    rules: Rules,
    in_force: InForce,
    freezes: Sequence[Freeze],
    history: History,
    now: datetime,
) -> Case:
    rate = rate_of(quote_of(order.symbol), quoted, rules)
    return Case(
        order=order,
        now=now,
        prices=quoted,
        rules=rules,
        budgets=budgets_of(order.trader, in_force, history, now),
        freezes=freezes,
        history=history,
        rate=rate,
        value=value_of(order, quoted, rate),
    )


@exact
def judge(case: Case, checks: Sequence[Check] = CHECKS) -> Verdict:
    findings = [(check, _evaluate(check, case)) for check in checks]
    refusals = (finding for _, finding in findings if finding.result is Result.REFUSED)
    return Verdict(case, findings, next(refusals, None))


def _evaluate(check: Check, case: Case) -> Finding:
    try:
        return check.evaluate(case)
    except Exception:
        logger.exception("The check %s failed", check.name)
        return refused(
            "check_failed", f"The check {check.name} could not run. Tell a risk officer."
        )
