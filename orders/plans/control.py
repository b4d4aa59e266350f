"""Pausing, resuming and canceling a plan, and what a kill and a restore do to plans."""

from uuid import UUID

from django.utils import timezone

from orders.execution.confirmation import (
    REVIEW_LIFETIME,
    cancel_phrase_for,
    check_phrase,
    has_expired,
)
from orders.execution.preconditions import check_may_trade
from orders.lifecycle.client_ids import client_id_for
from orders.lifecycle.selectors import where_given
from orders.lifecycle.transitions import withdraw
from orders.models import Kill, Order, Plan, PlanCancellation
from orders.models.plans import PLAN_UNDER_REVIEW, RUNNING, PlanStatus
from orders.models.statuses import Status
from orders.plans import runner, transitions
from orders.plans.children import key_of
from orders.plans.selectors import all_plans, children_of, read_plan
from sibyl.access.accounts import is_traded_by
from sibyl.access.models import User
from sibyl.core.errors import Conflict, Forbidden, NotFound
from sibyl.core.locks import needs_write_lock, write_lock

# How many of a restored plan's next children are looked for among the venue's orders.
LOOK_AHEAD = 200
RESTORED = "Paused, as it was restored from a backup. It sends nothing, not even its stop."


def pause_plan(*, user: User, plan: Plan) -> Plan:
    """What rests at the venue stays, and a bracket keeps its stop in force."""
    with write_lock():
        plan = _require_running(read_plan(plan.pk))
        if plan.status == PlanStatus.WORKING:
            but = ", all but its stop" * plan.has_stop
            transitions.move(plan, PlanStatus.PAUSED, f"Paused by {user}{but}.", user)
    return plan


def resume_plan(*, user: User, plan: Plan) -> Plan:
    if user != plan.trader and not user.is_officer:
        raise Forbidden("not_yours", "Only its trader or a risk officer can resume a plan.")
    with write_lock():
        plan = _require_running(read_plan(plan.pk))
        if plan.status == PlanStatus.WORKING:
            return plan
        check_may_trade(plan.trader, plan.account)
        if plan.is_restored:
            _check_did_not_go_on(plan)
        plan.resumed_at, plan.is_restored, plan.failures = timezone.now(), False, {}
        transitions.move(plan, PlanStatus.WORKING, f"Resumed by {user}.", user)
    return _after_its_steps(plan)


def review_cancel(*, user: User, plan: Plan) -> PlanCancellation:
    """It asks the venue nothing, so it works in an outage."""
    now = timezone.now()
    with write_lock():
        return PlanCancellation.objects.create(
            plan=_require_running(read_plan(plan.pk)),
            reviewer=user,
            confirmation=cancel_phrase_for(plan.symbol),
            created_at=now,
            expires_at=now + REVIEW_LIFETIME,
        )


def own_review(user: User, plan: Plan, cancel_id: UUID) -> PlanCancellation:
    if (review := plan.cancellations.filter(pk=cancel_id, reviewer=user).first()) is None:
        raise NotFound("not_found", "You have no cancel review with this id for this plan.")
    return review


def confirm_cancel(*, user: User, plan: Plan, cancel_id: UUID, phrase: str) -> Plan:
    """End the plan, and cancel its children until they have ended. Repeating it changes nothing."""
    review = own_review(user, plan, cancel_id)
    check_phrase(phrase, review.confirmation)
    with write_lock(durable=True):
        if not (plan := read_plan(plan.pk)).is_running:
            return plan
        if has_expired(review.created_at, review.expires_at):
            detail = "This cancel review has lapsed, and nothing was done. Review again."
            raise Conflict("lapsed", detail)
        cancel_plan(plan, user, f"Canceled by {user}.")
    return _after_its_steps(plan)


@needs_write_lock
def cancel_plan(plan: Plan, user: User, why: str) -> None:
    plan.canceled_by = user
    transitions.move(plan, PlanStatus.CANCELED, why, user)
    for child in children_of(plan).filter(status=Status.AWAITING_CANCEL):
        withdraw(child, "The new order was not sent, as its plan was canceled.", user)


def plans_in_scope(kill: Kill) -> list[Plan]:
    """Those that may yet send an order."""
    scope = where_given(trader=kill.trader, account=kill.account, account__mode=kill.mode)
    plans = all_plans().filter(scope, status__in=[*RUNNING, PlanStatus.AWAITING_APPROVAL])
    return [
        plan
        for plan in plans
        if kill.covers_market(plan.symbol) and (kill.level or is_traded_by(plan, kill.author))
    ]


@needs_write_lock
def end_for_kill(kill: Kill) -> None:
    """The kill cancels their children. A bracket whose stop it keeps goes on with that alone."""
    for plan in plans_in_scope(kill):
        was_killed, plan.kill = plan.kill_id is not None, kill
        why = f"{kill.author} canceled {kill}"
        if kill.include_stops or not (plan.is_running and plan.has_stop):
            transitions.move(plan, PlanStatus.CANCELED, f"Ended, as {why}.", kill.author)
        elif not was_killed:
            transitions.log(plan, f"Only its stop goes on, as {why}.", kill.author)


@needs_write_lock
def hold_after_restore() -> None:
    """The install that was backed up may have gone on with any of them."""
    for plan in all_plans().filter(status__in=[*RUNNING, *PLAN_UNDER_REVIEW]):
        plan.is_restored = plan.is_running
        if plan.status == PlanStatus.PAUSED:
            plan.detail = RESTORED
            transitions.log(plan, RESTORED)
        elif plan.status == PlanStatus.WORKING:
            transitions.move(plan, PlanStatus.PAUSED, RESTORED)
        else:
            why = "Lapsed in a backup. It may have been confirmed since."
            transitions.move(plan, PlanStatus.LAPSED, why)


def _require_running(plan: Plan) -> Plan:
    if not plan.is_running:
        raise Conflict("wrong_state", f"This plan is {plan.status}, not working or paused.")
    return plan


def _check_did_not_go_on(plan: Plan) -> None:
    sent = plan.children.count()
    later = (key_of(plan, sent + number) for number in range(1, LOOK_AHEAD + 1))
    client_ids = [client_id_for(plan.trader, key) for key in later]
    if Order.objects.filter(client_order_id__in=client_ids).exists():
        detail = (
            "This plan sent more orders after the backup was taken, so it cannot tell what is "
            "left to do. Cancel it, and make another."
        )
        raise Conflict("already_sent", detail)


def _after_its_steps(plan: Plan) -> Plan:
    runner.advance(plan.pk)
    return read_plan(plan.pk)
