"""The two ways to ask the gate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db import connection
from django.utils import timezone

from riskguard import history, plugins, reservations, selectors, strikes
from riskguard.engine import facts
from riskguard.engine.chain import FAULTS, Verdict, build_case, judge
from riskguard.engine.checks.permission import freeze_refusal
from riskguard.engine.findings import Finding
from riskguard.models import Book, Decision
from riskguard.standing import room_in
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO, plain
from sibyl.core.audit import SIBYL, record
from sibyl.core.models import AuditEvent
from sibyl.core.symbols import market_key

ALERT_GAP = timedelta(minutes=5)


@dataclass(frozen=True)
class Question:
    trader: User
    account: Account
    order: facts.Order
    prices: facts.Prices
    # Called under the lock, and only if a limit on positions or losses is set.
    exposures: Callable[[], Sequence[facts.Exposure]] = tuple
    # What each subprocess check answered.
    answers: Mapping[str, Finding] = field(default_factory=dict)


def limits_set(trader: User, account: Account, symbol: str) -> set[str]:
    """The limits and switches that bear on an order here, some of which need a venue read first."""
    profile = selectors.profile_of(account)
    limits = selectors.limits_for(profile, trader, account.id, symbol, timezone.now())
    every = (limits.own, *(cap.limits for cap in limits.caps))
    return {field for field in facts.LIMIT_FIELDS if any(getattr(each, field) for each in every)}


def consult(question: Question) -> Question:
    """Add the subprocess checks' answers. They are slow, so this comes before the lock."""
    if not any(plugin.is_subprocess for plugin in plugins.loaded()):
        return question
    rules = selectors.rules_of(selectors.profile_of(question.account))
    case = build_case(question.order, question.prices, rules, (), (), facts.Past(), timezone.now())
    return replace(question, answers=plugins.ask_subprocesses(case))


def advise(question: Question, working: Sequence[facts.Working] = ()) -> dict[str, Any]:
    """Run every check. It reserves nothing and counts no strike."""
    book, verdict = _judge(question, working)
    return _as_decision(verdict, book, question.account).summary


def admit(question: Question, working: Sequence[facts.Working] = ()) -> Decision:
    """Run every check and store the decision. A pass takes the order's share of every budget.

    `working` has the unfinished orders on the accounts that share this one's budgets. An order
    that would pass but needs approval first takes nothing, and its decision is not stored.
    """
    if not connection.in_atomic_block:
        raise RuntimeError("An admission needs the write lock.")
    book, verdict = _judge(question, working)
    if verdict.strike:
        verdict = strikes.count_strike(book, verdict)
    decision = _as_decision(verdict, book, question.account)
    if decision.needs_approval:
        return decision
    if decision.allowed:
        reservations.reserve(decision, book, verdict.case.rules)
    else:
        _audit_refusal(decision)
    decision.save(force_insert=True)
    return decision


def frozen_since(decision: Decision) -> str | None:
    """Why an order that was admitted a moment ago may not leave after all."""
    freezes = [selectors.as_fact(freeze) for freeze in selectors.freezes_on(decision.account)]
    place = (decision.trader.username, decision.account_id, decision.symbol)
    refusal = freeze_refusal(facts.Order(*place, decision.side, decision.quantity), freezes)
    return refusal.message if refusal else None


def charge_more(decision: Decision, charge: Decimal) -> bool:
    """Raise what an admitted order takes from the day, if every budget has the room."""
    now, rules = timezone.now(), selectors.rules_of(decision.profile)
    book = history.book_of(decision.trader, decision.profile, decision.mode)
    place = (decision.trader, decision.account_id, decision.symbol)
    in_force = selectors.limits_for(decision.profile, *place, now)
    budgets = history.budgets_of(book, in_force, (), rules, now)
    rooms = [room.left for budget in budgets if (room := room_in(budget, "max_daily_value"))]
    return reservations.raise_charge(decision, charge, room=min(rooms, default=None))


def _judge(question: Question, working: Sequence[facts.Working]) -> tuple[Book, Verdict]:
    trader, account, order = question.trader, question.account, question.order
    now = timezone.now()
    profile = selectors.profile_of(account)
    rules, book = selectors.rules_of(profile), history.book_of(trader, profile, account.mode)
    in_force = selectors.limits_for(profile, trader, account.id, order.symbol, now)
    budgets = history.budgets_of(book, in_force, working, rules, now)
    budgets = history.with_positions(budgets, order, in_force, question.exposures)
    past = history.past_of(book, order, budgets, working, rules, now)
    freezes = [selectors.as_fact(freeze) for freeze in selectors.freezes_on(account)]
    case = build_case(order, question.prices, rules, budgets, freezes, past, now)
    return book, judge(case, plugins.chain(question.answers))


def _as_decision(verdict: Verdict, book: Book, account: Account) -> Decision:
    case, order, refusal = verdict.case, verdict.case.order, verdict.refusal
    return Decision(
        at=case.now,
        profile=book.profile,
        mode=book.mode,
        trader=book.trader,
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
            "rules": _fields(case.rules) | {"zone": str(case.rules.zone)},
            "budgets": [
                {"name": each.name, "limits": _fields(each.limits), "usage": _fields(each.usage)}
                for each in case.budgets
            ],
            "past": _fields(case.past) | {"baseline": _fields(case.past.baseline)},
        },
    )


def _fields(fact: Any) -> dict[str, Any]:
    """Not `asdict`, which copies every value."""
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
    # A broken check stops all trading, so it needs a person, but not at every order.
    lately = AuditEvent.objects.filter(kind="check_broken", at__gt=decision.at - ALERT_GAP)
    for check in decision.checks:
        if check["reason"] in FAULTS and not lately.filter(subject=check["name"]).exists():
            details = {"reason": check["message"], "alert": "A broken check is refusing orders"}
            record("check_broken", actor=SIBYL, subject=check["name"], **details)
