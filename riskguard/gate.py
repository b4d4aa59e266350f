"""The two ways to ask the gate, and giving a reservation back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db import connection
from django.utils import timezone

from riskguard import selectors
from riskguard.engine import facts
from riskguard.engine.chain import Verdict, build_case, judge
from riskguard.models import DayTotal, Decision, Profile
from sibyl.access.models import Account, User
from sibyl.core.amounts import exact, plain


@dataclass(frozen=True)
class Question:
    trader: User
    account: Account
    order: facts.Order
    prices: facts.Prices
    # Unfinished orders on the accounts that share this one's budgets.
    working: Sequence[facts.Working]


def advise(question: Question) -> dict[str, Any]:
    """Run every check, and reserve nothing."""
    return _decide(question).summary


def admit(question: Question) -> Decision:
    """Run every check and store the decision. A pass takes the order's share of every budget."""
    if not connection.in_atomic_block:
        raise RuntimeError("An admission needs the write lock.")
    decision = _decide(question)
    if decision.allowed:
        decision.charged_to = _todays_total(decision)
        _charge(decision, decision.charged_to, +1)
    decision.save(force_insert=True)
    return decision


def release(decision_id: Any) -> None:
    """Give back the share of an order that never existed: once, to the day that was charged."""
    _set_released(decision_id, released=True)


def charge_again(decision_id: Any) -> None:
    """Undo a release, for an order that turned up after all."""
    _set_released(decision_id, released=False)


def _decide(question: Question) -> Decision:
    trader, account, order = question.trader, question.account, question.order
    now = timezone.now()
    profile = selectors.profile_of(account)
    in_force = selectors.limits_for(profile, trader, account.id, order.symbol, now)
    history = selectors.history_for(profile, account, trader, in_force, question.working, now)
    freezes = [selectors.as_fact(freeze) for freeze in selectors.active_freezes()]
    rules = selectors.rules_of(profile)
    verdict = judge(build_case(order, question.prices, rules, in_force, freezes, history, now))
    return _as_decision(verdict, question, profile)


def _as_decision(verdict: Verdict, question: Question, profile: Profile) -> Decision:
    case, order, refusal = verdict.case, question.order, verdict.refusal
    return Decision(
        at=case.now,
        profile=profile,
        mode=question.account.mode,
        trader=question.trader,
        account=question.account,
        symbol=order.symbol,
        side=order.side,
        quantity=order.quantity,
        price=order.price,
        value=case.value,
        allowed=refusal is None,
        reason=(refusal and refusal.reason) or "",
        message=refusal.message if refusal else "",
        checks=[
            {"name": check.name, "order": check.slot, "title": check.title, **asdict(finding)}
            | {"limit": _figure(finding.limit), "used": _figure(finding.used)}
            for check, finding in verdict.findings
        ],
        facts={
            "order": asdict(order),
            "prices": asdict(case.prices),
            "rate": case.rate,
            "rules": asdict(case.rules),
            "budgets": [asdict(budget) for budget in case.budgets],
        },
    )


def _figure(figure: Any) -> int | str | None:
    return figure if figure is None or isinstance(figure, int) else plain(figure)


def _todays_total(decision: Decision) -> DayTotal:
    key = {
        "profile": decision.profile,
        "mode": decision.mode,
        "day_start": selectors.start_of_day(decision.profile, decision.at),
        "trader": decision.trader,
        "account": decision.account,
        "symbol": decision.symbol,
    }
    total = DayTotal.objects.filter(**key).first() or DayTotal(**key)
    total.charged_at = decision.at
    return total


def _set_released(decision_id: Any, *, released: bool) -> None:
    decision = Decision.objects.select_related("charged_to").get(pk=decision_id)
    if decision.charged_to is None or released == (decision.released_at is not None):
        return
    _charge(decision, decision.charged_to, -1 if released else +1)
    decision.released_at = timezone.now() if released else None
    decision.save(update_fields=["released_at"])


@exact
def _charge(decision: Decision, total: DayTotal, sign: int) -> None:
    assert decision.value is not None, "An order without a value is never admitted."
    total.orders += sign
    total.value += sign * decision.value
    total.save()
