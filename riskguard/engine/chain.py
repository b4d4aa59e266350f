"""Run the checks in order, and combine their findings into a verdict."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from riskguard.engine.checks import (
    budgets,
    execution,
    hours,
    permission,
    positions,
    prices,
    repeats,
    size,
)
from riskguard.engine.children import WITH_THE_PLAN, was_judged_with_the_plan
from riskguard.engine.exits import exit_quantity
from riskguard.engine.facts import Budget, Case, Freeze, Order, OrderHistory, Prices, Rules
from riskguard.engine.findings import Finding, Result, refused
from riskguard.engine.valuation import valuation_of
from sibyl.core.amounts import exact

logger = logging.getLogger(__name__)

# Refusal reasons that mean a check is broken. They are not the trader's fault.
FAULTS = ("check_failed", "subprocess_unavailable")
AUTO_FREEZE = "auto_freeze"


@dataclass(frozen=True, slots=True)
class Check:
    slot: int
    name: str
    title: str
    evaluate: Callable[[Case], Finding]
    strike: bool = False


CHECKS = (
    Check(100, "kill_switch", "Freezes", permission.kill_switch),
    Check(200, "confirmation_required", "Confirmation", permission.confirmation_required),
    Check(250, "reference_price", "Fresh price", prices.reference_price),
    Check(275, "price_moved", "Price move", prices.price_moved),
    Check(280, "liquidity", "Liquidity", execution.liquidity),
    Check(300, "order_value", "Order value", budgets.order_value, strike=True),
    Check(325, "margin", "Margin", size.margin),
    Check(350, "circuit_limit", "Exchange's band", prices.circuit_limit, strike=True),
    Check(400, "quantity_limit", "Quantity", size.quantity_limit, strike=True),
    Check(450, "open_orders", "Open orders", budgets.open_orders),
    Check(475, "position", "Position", positions.position, strike=True),
    Check(480, "concentration", "Concentration", positions.concentration),
    Check(500, "daily_order_count", "Orders today", budgets.daily_order_count, strike=True),
    Check(600, "per_second_rate", "Orders a second", budgets.per_second_rate, strike=True),
    Check(700, "rate_limit", "Orders a minute", budgets.rate_limit, strike=True),
    Check(800, "client_order_id_duplicate", "Client order id", repeats.client_order_id_duplicate),
    Check(900, "duplicate_order", "Duplicate", repeats.duplicate_order, strike=True),
    Check(925, "self_trade", "Self-trade", execution.self_trade),
    Check(950, "unresolved_order", "Unknown orders", repeats.unresolved_order),
    Check(1000, "daily_value", "Value today", budgets.daily_value, strike=True),
    Check(1025, "daily_loss", "Loss today", positions.daily_loss),
    Check(1050, "otr_band", "Price band", prices.otr_band, strike=True),
    Check(1100, "anomaly_multiplier", "Unusual size", size.anomaly_multiplier, strike=True),
    Check(1200, "off_hours", "Quiet hours", hours.off_hours, strike=True),
    Check(1300, "market_hours", "Market hours", hours.market_hours),
)


@dataclass(frozen=True, slots=True)
class Verdict:
    case: Case
    findings: Sequence[tuple[Check, Finding]]
    # The first refusal in check order, and whether it counts as a strike.
    refusal: Finding | None = None
    strike: bool = False

    def with_freeze_notice(self) -> "Verdict":
        """Tell the trader that this refusal triggered an automatic freeze. Its reason is kept."""
        assert self.refusal
        notice = " That is your third strike in five minutes, so your trading is now frozen."
        if self.case.order.is_tracked:
            notice += " You can still sell your own positions for cash."
        return replace(self, refusal=replace(self.refusal, message=self.refusal.message + notice))


def build_case(
    order: Order,
    quoted: Prices,
    rules: Rules,
    in_force: Sequence[Budget],
    freezes: Sequence[Freeze],
    history: OrderHistory,
    now: datetime,
) -> Case:
    rate, unit_value, value = valuation_of(order, quoted, rules)
    case = Case(
        order, now, quoted, rules, tuple(in_force), tuple(freezes), history, rate, unit_value, value
    )
    return replace(case, exit_quantity=exit_quantity(case)) if history.position else case


@exact
def judge(case: Case, checks: Sequence[Check] = CHECKS) -> Verdict:
    findings, refusals = [], []
    for check in checks:
        try:
            is_judged = case.order.role and was_judged_with_the_plan(check.name, case.order)
            finding = WITH_THE_PLAN if is_judged else check.evaluate(case)
        except Exception:
            logger.exception("The check %s failed", check.name)
            message = f"The check {check.name} could not run. Tell a risk officer."
            finding = refused("check_failed", message)
        findings.append((check, finding))
        if finding.result is Result.REFUSED:
            refusals.append((check, finding))
    if not refusals:
        return Verdict(case, findings)
    # A global freeze is reported ahead of any other refusal, even an earlier plugin's.
    check, refusal = min(refusals, key=lambda pair: pair[1].reason != "global_freeze")
    return Verdict(case, findings, refusal, check.strike and not _is_excused(case, refusal))


def _is_excused(case: Case, refusal: Finding) -> bool:
    """Count no strike for a broken check, an attempted exit, an approved order or a child."""
    order, history = case.order, case.past
    if order.role:
        return True
    # This would be an exit, except that other sells, such as a stop, already cover the position.
    is_already_selling = order.quantity <= history.position <= history.being_sold
    was_approved = order.approved and order.is_tracked
    return refusal.reason in FAULTS or case.exit_quantity > 0 or is_already_selling or was_approved
