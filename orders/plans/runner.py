"""Carry out a plan's steps until it has to wait.

Any number of workers may do this at once. Each write checks the plan's revision under the write
lock, so of two that worked out the same step only one takes it.
"""

import logging
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from orders.models import Plan, Role
from orders.models.plans import Kind, PlanStatus
from orders.plans import children, transitions
from orders.plans.kinds import decide, twap
from orders.plans.kinds.situation import FIRST_RETRY, IDLE, LONGEST_WAIT, Situation
from orders.plans.kinds.steps import (
    VENUE,
    Cancel,
    Close,
    End,
    Pause,
    Read,
    Send,
    Step,
    Update,
    Wait,
    Withdraw,
)
from orders.plans.loading import MarketData, position_of, situation_of
from orders.plans.selectors import read_plan
from orders.plans.transitions import Outdated, if_unchanged
from orders.venues.errors import VenueError
from riskguard.usage import reservations
from sibyl.core import sql
from sibyl.core.amounts import ZERO, exact, total_of
from sibyl.core.errors import Problem
from sibyl.core.locks import quick_write, write_lock
from sibyl.core.waits import backoff

logger = logging.getLogger(__name__)

# A plan that has more to do is still due after these, and takes its turn with the others.
MAX_STEPS = 12
AFTER_A_CRASH = timedelta(seconds=5)
# A watched stop is without a price for no longer than this between two tries.
LONGEST_WAIT_FOR_A_PRICE = timedelta(seconds=4)
NO_STOP = " No stop is known to be in force. "
# The refusals that end by themselves, or when an officer lifts a freeze. Any other pauses a plan.
PASSING = frozenset(
    [
        "global_freeze",
        "trading_frozen",
        "no_reference_price",
        "slippage_limit",
        "circuit_breached",
        "otr_band_violation",
        "self_trade",
        "off_hours_blocked",
        "market_closed",
        "order_value_limit",
        "subprocess_unavailable",
        "trigger_would_fire",
        "position_changed",
    ]
)


def advance(plan_id: UUID) -> None:
    try:
        _take_steps(plan_id)
    except Exception:
        logger.exception("A plan's step failed", extra={"fields": {"plan_id": plan_id}})
        # Left due, it would fail twenty times a second.
        with write_lock():
            if (plan := read_plan(plan_id)).is_running:
                why = "Sibyl failed to take its next step, and tries again."
                _note_failure(plan, VENUE, why)
                if plan.has_stop and not plan.stop_type:
                    plan.unprotected_since = plan.unprotected_since or timezone.now()
                _save_waiting(plan, why)
            _sleep(plan, Wait("", timezone.now() + AFTER_A_CRASH))


def _take_steps(plan_id: UUID) -> None:
    data, just_read = None, set[UUID]()
    for _ in range(MAX_STEPS):
        if (plan := read_plan(plan_id)).next_step_at is None:
            return
        data = data or MarketData(plan)
        situation = situation_of(plan, data, just_read)
        with suppress(Outdated):
            if changes := _changes_in_progress(situation):
                _update(situation, Update(changes), data)
            elif _take(situation, data, just_read):
                return


def _take(situation: Situation, data: MarketData, just_read: set[UUID]) -> bool:
    """Take one step, and return whether the plan now waits."""
    step: Step | None = None
    try:
        step = decide.next_step(situation)
        if data.has_answered and VENUE in situation.failures:
            step = Update()
        match step:
            case Send():
                children.send(situation, step, data.venue())
                data.forget_quote()
            case Cancel():
                children.cancel(situation, step, data.venue())
            case Read():
                just_read.add(step.child)
                children.read(step)
            case Withdraw():
                children.give_up(step)
            case Update():
                _update(situation, step, data)
            case Pause() | End():
                _change_status(situation, step)
            case Close():
                _close(situation)
            case Wait():
                _wait(situation, step)
    except Outdated:
        raise
    except Problem as problem:
        if not isinstance(step, Send):
            _wait_for_the_venue(situation, problem)
            return True
        _refused(situation, step, problem)
    return isinstance(step, Wait | Close)


@exact
def _changes_in_progress(situation: Situation) -> dict[str, Any]:
    """What the children add up to, where the plan's row says otherwise."""
    plan, exits = situation.plan, situation.exits
    own = situation.in_role(Role.ENTRY) if plan.has_entry else situation.children
    is_exposed = decide.unprotected(situation) > 0
    now = {
        "filled": sum((child.filled for child in own), ZERO),
        "cost": total_of(child.cost for child in own if child.filled),
        "sold": sum((child.filled for child in exits), ZERO),
        "proceeds": total_of(child.cost for child in exits if child.filled),
        "holding": situation.left if plan.sells_a_position and plan.is_running else ZERO,
        "unprotected_since": (plan.unprotected_since or situation.now) if is_exposed else None,
        "is_alerted": plan.is_alerted and is_exposed,
    }
    return {name: value for name, value in now.items() if getattr(plan, name) != value}


def _update(situation: Situation, step: Update, data: MarketData) -> None:
    with write_lock():
        plan = if_unchanged(situation.plan)
        # Read outside the lock, a position can miss a fill that is being booked.
        if "shrunk_by" in step.changes and position_of(plan)[0] != situation.position:
            raise Outdated
        for name, value in step.changes.items():
            setattr(plan, name, value)
        if data.has_answered:
            plan.failures.pop(VENUE, None)
        if step.message:
            transitions.log(plan, step.message)
        else:
            transitions.save(
                plan, is_news=not step.changes.keys().isdisjoint(transitions.IN_AN_EVENT)
            )


def _change_status(situation: Situation, step: Pause | End) -> None:
    with write_lock():
        plan = if_unchanged(situation.plan)
        if isinstance(step, Pause):
            _pause(plan, step.why)
        else:
            alert = f"A plan of {plan.trader}'s on {plan.account_id} has ended early"
            transitions.move(plan, step.status, step.why, alert=alert if step.is_alarming else None)


def _pause(plan: Plan, why: str) -> None:
    alert = f"A plan of {plan.trader}'s on {plan.account_id} is paused"
    transitions.move(plan, PlanStatus.PAUSED, f"Paused. {why}", alert=alert)


def _close(situation: Situation) -> None:
    """It is closed again if a child turns up later, or a stop that a kill kept changes."""
    with write_lock():
        plan = if_unchanged(situation.plan)
        reservations.keep_only(plan.decision_id, decide.most_ever_sent(situation))
        if plan.ended_at is None:
            plan.ended_at = timezone.now()
            transitions.save(plan)
        Plan.objects.filter(pk=plan.pk).update(next_step_at=None)


def _wait(situation: Situation, step: Wait) -> None:
    plan = situation.plan
    if _detail_while_waiting(plan, step.why) != plan.detail:
        with write_lock():
            plan = if_unchanged(plan)
            _save_waiting(plan, step.why)
            _sleep(plan, step)
        return
    with quick_write(f"plan:{plan.pk}"):
        _sleep(plan, step)


def _save_waiting(plan: Plan, why: str) -> None:
    was, plan.detail = plan.detail, _detail_while_waiting(plan, why)
    transitions.save(plan, is_news=plan.detail != was)


def _detail_while_waiting(plan: Plan, why: str) -> str:
    """A paused plan goes on saying why it is paused, and adds why its stop is missing."""
    if plan.status == PlanStatus.WORKING:
        return why
    if plan.status != PlanStatus.PAUSED:
        return plan.detail
    paused = plan.detail.partition(NO_STOP)[0]
    if not plan.unprotected_since:
        return paused
    return plan.detail if why == plan.detail else f"{paused}{NO_STOP}{why}"


def _sleep(plan: Plan, step: Wait) -> None:
    """A plan that has been woken since it was read stays due."""
    if plan.next_step_at:
        sql.update_where(
            Plan,
            {"id": plan.pk, "revision": plan.revision},
            next_step_at=min(step.until, timezone.now() + IDLE),
            wake_above=step.above,
            wake_below=step.below,
        )


def _refused(situation: Situation, step: Send, problem: Problem) -> None:
    why = f"Its {step.role.label.lower()} cannot be sent. {problem.detail}"
    if step.is_move:
        why = f"Its stop cannot move. {problem.detail}"
    is_passing = isinstance(problem, VenueError) or problem.code in PASSING
    with write_lock():
        plan = if_unchanged(situation.plan)
        _note_failure(plan, step.attempt, why)
        if is_passing or plan.status != PlanStatus.WORKING:
            transitions.save(plan, is_news=False)
        else:
            _pause(plan, why)


def _wait_for_the_venue(situation: Situation, problem: Problem) -> None:
    """Its market or its price could not be read."""
    with write_lock():
        plan, why = if_unchanged(situation.plan), f"Waiting for the venue. {problem.detail}"
        times = _note_failure(plan, VENUE, why)
        if plan.has_stop and not plan.stop_type and plan.holding:
            plan.unprotected_since = plan.unprotected_since or situation.now
        _save_waiting(plan, why)
        longest = LONGEST_WAIT_FOR_A_PRICE if plan.kind == Kind.BRACKET else LONGEST_WAIT
        until = timezone.now() + backoff(FIRST_RETRY, times - 1, longest)
        if plan.kind == Kind.TWAP and plan.is_running:
            until = min(until, twap.end_of(plan))
        _sleep(plan, Wait(why, until))


def _note_failure(plan: Plan, attempt: str, why: str) -> int:
    times: int = plan.failures.get(attempt, {}).get("times", 0) + 1
    plan.failures[attempt] = {"times": times, "at": timezone.now().isoformat(), "why": why}
    return times
