"""The gate's entry points: `advise` for a preview, and `admit` for a confirmed order."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from riskguard import plugins
from riskguard.engine import facts
from riskguard.engine.chain import FAULTS, Verdict, build_case, judge
from riskguard.engine.checks.permission import freeze_refusal
from riskguard.engine.findings import Finding
from riskguard.engine.headroom import least_headroom
from riskguard.engine.limit_table import LIMIT_FIELDS
from riskguard.engine.slippage import estimate_of
from riskguard.models import Decision, TraderUsage
from riskguard.policy import selectors
from riskguard.usage import queries, reservations, strikes
from riskguard.usage.queries import OtherOrders
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO, plain
from sibyl.core.audit import SIBYL, record
from sibyl.core.locks import needs_write_lock
from sibyl.core.models import AuditEvent
from sibyl.core.symbols import acquired_by, market_key

ALERT_GAP = timedelta(minutes=5)


@dataclass(frozen=True)
class RiskRequest:
    trader: User
    account: Account
    order: facts.Order
    prices: facts.Prices
    # What each subprocess check answered.
    answers: Mapping[str, Finding] = field(default_factory=dict)


def limits_set(trader: User, account: Account, symbol: str) -> set[str]:
    """Return the limits and switches that are set for this trader, account and market.

    Some of them need data that the caller must first read from the venue.
    """
    profile = selectors.profile_of(account)
    limits = selectors.limits_for(profile, trader, account.id, symbol, timezone.now())
    every = (limits.own, *(cap.limits for cap in limits.caps))
    return {field for field in LIMIT_FIELDS if any(getattr(each, field) for each in every)}


def consult(risk_request: RiskRequest) -> RiskRequest:
    """Add the subprocess checks' answers. They are slow, so call this before taking the lock."""
    if not any(plugin.is_subprocess for plugin in plugins.loaded()):
        return risk_request
    rules = selectors.rules_of(selectors.profile_of(risk_request.account))
    case = build_case(
        risk_request.order, risk_request.prices, rules, (), (), facts.OrderHistory(), timezone.now()
    )
    return replace(risk_request, answers=plugins.ask_subprocesses(case))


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
    decision.save(force_insert=True)
    return decision


def frozen_since(decision: Decision) -> str | None:
    """Return the refusal message if a freeze now blocks an admitted order, or else None."""
    place = (decision.trader.username, decision.account_id, decision.symbol)
    order = facts.Order(*place, decision.side, decision.quantity, confirmed=True)
    refusal = freeze_refusal(order, _freezes_on(decision.account), is_exit=decision.is_exit)
    return refusal.message if refusal else None


@needs_write_lock
def charge_more(decision: Decision, charge: Decimal) -> bool:
    """Raise an admitted order's daily charge, if every budget has the headroom."""
    if decision.is_exit and not decision.is_token_exit:
        return reservations.raise_charge(decision, charge, headroom=None)
    now, rules = timezone.now(), selectors.rules_of(decision.profile)
    trader_usage = queries.usage_of(decision.trader, decision.profile, decision.mode)
    place = (decision.trader, decision.account_id, decision.symbol)
    in_force = selectors.limits_for(decision.profile, *place, now)
    budgets = queries.budgets_of(trader_usage, in_force, (), rules, now)
    limit = "max_daily_exit_value" if decision.is_exit else "max_daily_value"
    least = least_headroom(budgets, limit)
    return reservations.raise_charge(decision, charge, headroom=least.left if least else None)


def _judge(risk_request: RiskRequest, others: OtherOrders) -> tuple[TraderUsage, Verdict]:
    trader, account, order = risk_request.trader, risk_request.account, risk_request.order
    now = timezone.now()
    profile = selectors.profile_of(account)
    rules, trader_usage = (
        selectors.rules_of(profile),
        queries.usage_of(trader, profile, account.mode),
    )
    in_force = selectors.limits_for(profile, trader, account.id, order.symbol, now)
    budgets = queries.budgets_of(trader_usage, in_force, others.working, rules, now)
    if asset := acquired_by(order.symbol, order.side, rules.currency):
        scopes = queries.scopes_of(order.trader, in_force)
        budgets = queries.with_exposures(budgets, scopes, others.exposures, asset)
    history = queries.history_of(trader_usage, order, budgets, others, rules, now)
    case = build_case(
        order, risk_request.prices, rules, budgets, _freezes_on(account), history, now
    )
    return trader_usage, judge(case, plugins.chain(risk_request.answers))


def _freezes_on(account: Account) -> list[facts.Freeze]:
    return [selectors.as_fact(freeze, account) for freeze in selectors.freezes_on(account)]


def _as_decision(verdict: Verdict, trader_usage: TraderUsage, account: Account) -> Decision:
    case, order, refusal = verdict.case, verdict.case.order, verdict.refusal
    estimate = estimate_of(order, case.prices)
    return Decision(
        at=case.now,
        profile=trader_usage.profile,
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
