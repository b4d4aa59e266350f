"""The gate's entry points: `advise` for a preview, and `admit` for a confirmed order."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from riskguard import plugins
from riskguard.engine import facts
from riskguard.engine.chain import FAULTS, Verdict, build_case, judge
from riskguard.engine.checks.permission import freeze_refusal
from riskguard.engine.headroom import least_headroom
from riskguard.engine.limit_table import LIMIT_FIELDS
from riskguard.engine.limits import limits_in_force
from riskguard.engine.slippage import estimate_of
from riskguard.gate.bracket_exits import exits_check
from riskguard.gate.inputs import RiskRequest, load_case
from riskguard.models import Decision, TraderUsage
from riskguard.policy import selectors
from riskguard.policy.snapshot import policy_of
from riskguard.usage import queries, reservations, strikes
from riskguard.usage.queries import OtherOrders
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import ZERO, plain
from sibyl.core.audit import SIBYL, record
from sibyl.core.locks import needs_write_lock
from sibyl.core.models import AuditEvent
from sibyl.core.symbols import market_key

ALERT_GAP = timedelta(minutes=5)


def limits_set(trader: User, account: Account, symbol: str) -> set[str]:
    """Return the limits and switches that are set for this trader, account and market.

    Some of them need data that the caller must first read from the venue.
    """
    limits = policy_of(account).limits_for(trader.username, symbol, timezone.now())
    every = (limits.own, *(cap.limits for cap in limits.caps))
    return {field for field in LIMIT_FIELDS if any(getattr(each, field) for each in every)}


def new_request(
    trader: User, account: Account, order: facts.Order, prices: facts.Prices
) -> RiskRequest:
    """This asks the subprocess checks. They are slow, so call it before taking the lock."""
    answers = {}
    if any(plugin.is_subprocess for plugin in plugins.loaded()):
        rules, now = policy_of(account).rules, timezone.now()
        case = build_case(order, prices, rules, (), (), facts.NO_HISTORY, now)
        answers = plugins.ask_subprocesses(case)
    return RiskRequest(trader, account, order, prices, answers)


def advise(risk_request: RiskRequest, others: OtherOrders) -> dict[str, Any]:
    """Run every check. It reserves nothing and counts no strike."""
    trader_usage, verdict = _judge(risk_request, others)
    return _as_decision(verdict, trader_usage, risk_request.account).summary


@needs_write_lock
def admit(risk_request: RiskRequest, others: OtherOrders) -> Decision:
    """Run every check and store the decision. An order that passes is charged to every budget.

    An order that would pass but needs approval is charged nothing, and its decision is not stored.
    """
    trader_usage, verdict = _judge(risk_request, others)
    if verdict.strike:
        verdict = strikes.count_strike(trader_usage, verdict)
    decision = _as_decision(verdict, trader_usage, risk_request.account)
    if decision.needs_approval:
        return decision
    if decision.allowed:
        reservations.reserve(decision, trader_usage, verdict.case.rules)
    else:
        _audit_refusal(decision)
    sql.add(decision)
    return decision


@needs_write_lock
def admit_child(risk_request: RiskRequest, others: OtherOrders, parent: Decision) -> Decision:
    """Judge a plan's child, which draws on the plan's reservation. A refusal is not stored."""
    trader_usage, verdict = _judge(risk_request, others)
    decision = _as_decision(verdict, trader_usage, risk_request.account)
    decision.parent, decision.charge = parent, ZERO
    if decision.allowed:
        sql.add(decision)
    return decision


def limits_on_one_order(trader: User, account: Account, symbol: str) -> list[facts.Budget]:
    """The trader's limits, then each cap's, with no usage read."""
    limits = policy_of(account).limits_for(trader.username, symbol, timezone.now())
    named = [("your limit", limits.own), *((cap.name, cap.limits) for cap in limits.caps)]
    return [facts.Budget(name, each, facts.Usage()) for name, each in named]


def frozen_since(decision: Decision) -> str | None:
    """Return the refusal message if a freeze now blocks an admitted order, or else None."""
    place = (decision.trader.username, decision.account_id, decision.symbol)
    is_stop = decision.facts["order"].get("is_reviewed_stop", False)
    order = facts.Order(
        *place, decision.side, decision.quantity, confirmed=True, is_reviewed_stop=is_stop
    )
    freezes = list(policy_of(decision.account).freezes.values())
    refusal = freeze_refusal(order, freezes, is_exit=decision.is_exit)
    return refusal.message if refusal else None


@needs_write_lock
def charge_more(decision: Decision, charge: Decimal) -> bool:
    """Raise an admitted order's daily charge, if every budget has the headroom."""
    if decision.is_exit and not decision.is_token_exit:
        return reservations.raise_charge(decision, charge, headroom=None)
    # The profile that admitted it, even if the account has another by now.
    profile, now = decision.profile, timezone.now()
    rules, rows = selectors.rules_of(profile), selectors.current_rows(profile, now)
    trader_usage = queries.usage_of(decision.trader, profile.pk, decision.mode)
    place = (decision.trader.username, decision.account_id, decision.symbol)
    in_force = limits_in_force(profile.limits, rows, *place, now)
    budgets = queries.budgets_of(trader_usage, in_force, None, rules, now)
    limit = "max_daily_exit_value" if decision.is_exit else "max_daily_value"
    least = least_headroom(budgets, limit)
    return reservations.raise_charge(decision, charge, headroom=least.left if least else None)


def _judge(risk_request: RiskRequest, others: OtherOrders) -> tuple[TraderUsage, Verdict]:
    case, trader_usage = load_case(risk_request, others)
    checks = plugins.chain(risk_request.answers)
    if risk_request.exits:
        checks = [*checks, exits_check(risk_request, others)]
    return trader_usage, judge(case, checks)


def _as_decision(verdict: Verdict, trader_usage: TraderUsage, account: Account) -> Decision:
    case, order, refusal = verdict.case, verdict.case.order, verdict.refusal
    estimate = estimate_of(order, case.prices)
    return Decision(
        at=case.now,
        profile_id=trader_usage.profile_id,
        mode=trader_usage.mode,
        trader=trader_usage.trader,
        account=account,
        symbol=order.symbol,
        market_key=market_key(order.symbol),
        side=order.side,
        quantity=order.quantity,
        price=order.price,
        trigger_price=order.trigger_price,
        exchange=order.exchange,
        client_order_id=order.client_order_id,
        value=case.value,
        charge=case.charge or ZERO,
        token_exit_charge=case.token_exit_charge,
        allowed=refusal is None,
        reason=(refusal and refusal.reason) or "",
        message=refusal.message if refusal else "",
        strike=verdict.strike,
        checks=[
            {"name": check.name, "order": check.slot, "title": check.title, **finding.as_dict()}
            | {"limit": _figure(finding.limit), "used": _figure(finding.used)}
            for check, finding in verdict.findings
        ],
        facts={
            "order": _fields(order),
            "prices": _fields(case.prices),
            "rate": case.rate,
            "approval_above": case.approval_threshold,
            "is_exit": case.is_exit,
            "estimated_price": estimate and estimate.average_price,
            "slippage_percent": estimate and estimate.slippage_percent,
            "rules": _fields(case.rules) | {"zone": str(case.rules.zone)},
            "budgets": [
                {"name": each.name, "limits": _fields(each.limits), "usage": _fields(each.usage)}
                for each in case.budgets
            ],
            "past": _fields(case.past) | {"baseline": _fields(case.past.baseline)},
        },
    )


def _fields(fact: Any) -> dict[str, Any]:
    """Return a dataclass's fields. Unlike `asdict`, this does not copy the values."""
    return {name: getattr(fact, name) for name in fact.__dataclass_fields__}


def _figure(figure: Decimal | int | None) -> int | str | None:
    return plain(figure) if isinstance(figure, Decimal) else figure


def _audit_refusal(decision: Decision) -> None:
    record(
        "order_refused",
        actor=decision.trader,
        subject=f"{decision} on {decision.account_id}, decision {decision.pk}",
        reason=decision.message,
        after={"reason": decision.reason, "strike": decision.strike},
    )
    # A broken check stops all trading, so raise an alert, but only once per check per ALERT_GAP.
    lately = AuditEvent.objects.filter(kind="check_broken", at__gt=decision.at - ALERT_GAP)
    for check in decision.checks:
        if check["reason"] in FAULTS and not lately.filter(subject=check["name"]).exists():
            details = {"reason": check["message"], "alert": "A broken check is refusing orders"}
            record("check_broken", actor=SIBYL, subject=check["name"], **details)
