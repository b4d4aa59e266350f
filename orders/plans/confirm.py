"""Admit a plan as a whole, on its trader's phrase or an officer's approval, and start it."""

from django.utils import timezone

from orders.execution.approval import check_may_approve, not_waiting, why_declined
from orders.execution.confirmation import (
    APPROVAL_LIFETIME,
    check_phrase,
    expired_reviews,
    has_expired,
)
from orders.execution.drafts import use_up_for
from orders.execution.preconditions import check_may_trade
from orders.execution.submit import MAX_AWAITING_APPROVAL, Consent
from orders.models import Plan
from orders.models.plans import PLAN_UNDER_REVIEW, PlanStatus
from orders.plans import runner, transitions
from orders.plans.preview import plan_that_came_of
from orders.plans.review import Reviewed, review
from orders.plans.selectors import read_plan
from riskguard.engine.slippage import midpoint_of
from riskguard.gate import admission
from sibyl.access.models import User
from sibyl.core import cache
from sibyl.core.errors import Conflict, Forbidden, Problem, required_text
from sibyl.core.locks import needs_write_lock, write_lock

BATCH = 200


def confirm_plan(*, trader: User, plan: Plan, phrase: str, by_person: bool = False) -> Plan:
    """Start the plan if the gate admits it. Confirming again returns the stored plan."""
    if plan.trader != trader:
        raise Forbidden("not_yours", "Only the trader who previewed a plan can confirm it.")
    return _admit_and_start(plan, PlanStatus.PREVIEW, Consent(phrase, by_person))


def approve_plan(*, officer: User, plan: Plan, note: str) -> Plan:
    check_may_approve(officer, plan)
    consent = Consent(None, plan.by_person, officer, required_text(note, "note"))
    return _admit_and_start(plan, PlanStatus.AWAITING_APPROVAL, consent)


def decline_plan(*, user: User, plan: Plan, note: str) -> Plan:
    """An officer declines it, or its trader withdraws it."""
    why = why_declined(user, plan, note)
    with write_lock():
        plan = read_plan(plan.pk)
        if plan.status == PlanStatus.AWAITING_APPROVAL:
            transitions.move(plan, PlanStatus.CANCELED, why, user)
        elif plan.status != PlanStatus.CANCELED or plan.started_at:
            raise not_waiting(plan)
    return plan


def lapse_reviews() -> None:
    due = Plan.objects.filter(expired_reviews(), status__in=PLAN_UNDER_REVIEW)
    for plan_id in due.values_list("pk", flat=True)[:BATCH]:
        with write_lock():
            _lapse_if_due(read_plan(plan_id))


def _admit_and_start(plan: Plan, waiting: PlanStatus, consent: Consent) -> Plan:
    try:
        if plan.status == waiting and not has_expired(plan.updated_at, plan.expires_at):
            _admit(plan, waiting, consent)
    except Problem:
        # An error must mean that nothing was sent. Another click may have started it.
        with write_lock():
            if read_plan(plan.pk).status == waiting:
                raise
    with write_lock():
        _lapse_if_due(plan := read_plan(plan.pk))
    if plan.status == PlanStatus.LAPSED:
        raise Conflict("lapsed", "This review has lapsed, and nothing was sent. Preview it again.")
    return plan


def _admit(plan: Plan, waiting: PlanStatus, consent: Consent) -> None:
    if consent.phrase is not None:
        check_phrase(consent.phrase, plan.confirmation)
    check_may_trade(plan.trader, plan.account)
    reviewed = review(plan, by_person=consent.by_person, approved=consent.approver is not None)
    with write_lock(durable=True), cache.checked_once():
        plan = read_plan(plan.pk)
        if plan.status != waiting or has_expired(plan.updated_at, plan.expires_at):
            return
        check_may_trade(plan.trader, plan.account)
        if (taken := plan_that_came_of(plan)) and taken != plan:
            raise Conflict("already_sent", f"This draft is confirmed already, as plan {taken.pk}.")
        use_up_for(plan)
        _decide(plan, reviewed, consent)
    # Its first children need not wait for the worker.
    if plan.started_at:
        runner.advance(plan.pk)


def _decide(plan: Plan, reviewed: Reviewed, consent: Consent) -> None:
    decision = admission.admit(reviewed.request, reviewed.other_orders())
    plan.risk, plan.by_person = decision.summary, consent.by_person
    if decision.needs_approval:
        _await_approval(plan)
        return
    plan.decision, plan.approver, actor = (
        decision,
        consent.approver,
        consent.approver or plan.trader,
    )
    how = f"Approved (“{consent.note}”)" if consent.approver else "Confirmed"
    if not decision.allowed:
        why = f"{how}, but refused. {decision.message}" if consent.approver else decision.message
        transitions.move(plan, PlanStatus.BLOCKED, why, actor)
        return
    plan.started_at, plan.start_price = decision.at, midpoint_of(reviewed.request.prices)
    if plan.sells_a_position and not plan.has_entry:
        plan.holding = plan.quantity
        plan.unprotected_since = decision.at if plan.stop_type else None
    transitions.move(plan, PlanStatus.WORKING, f"{how}, and admitted by the gate.", actor)


def _await_approval(plan: Plan) -> None:
    waiting = Plan.objects.filter(status=PlanStatus.AWAITING_APPROVAL, trader=plan.trader)
    if waiting.count() >= MAX_AWAITING_APPROVAL:
        detail = f"{MAX_AWAITING_APPROVAL} of your plans wait for approval. Withdraw one first."
        raise Conflict("too_many_waiting", detail)
    plan.expires_at = timezone.now() + APPROVAL_LIFETIME
    why, alert = (
        "Confirmed. It needs an officer's approval.",
        f"A plan of {plan.trader}'s waits for approval",
    )
    transitions.move(plan, PlanStatus.AWAITING_APPROVAL, why, plan.trader, alert)


@needs_write_lock
def _lapse_if_due(plan: Plan) -> None:
    if plan.status in PLAN_UNDER_REVIEW and has_expired(plan.updated_at, plan.expires_at):
        what = "confirmed" if plan.status == PlanStatus.PREVIEW else "approved"
        transitions.move(plan, PlanStatus.LAPSED, f"Not {what} in time. Nothing was sent.")
