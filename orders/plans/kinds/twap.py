"""A TWAP: IOC slices at slightly irregular times. What one misses is spread over the rest."""

from bisect import bisect_right
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from hashlib import sha256

from orders.models import Plan, Side, TimeInForce
from orders.models.plans import PlanStatus
from orders.models.statuses import VOID, Status
from orders.plans.kinds import in_flight, slices
from orders.plans.kinds.situation import Situation
from orders.plans.kinds.steps import End, Send, Step, Wait
from sibyl.core.amounts import divide_up, exact, readable

# A slice is late by up to this share of the interval, so that others cannot foresee it.
MOST_DELAY_PERCENT = 30
# How often it looks again at a price that is beyond its limit, at most.
PRICE_GAP = timedelta(seconds=5)
# A slice that was sent in time may settle for this long after the end.
GRACE = timedelta(seconds=10)


def interval_of(plan: Plan) -> timedelta:
    assert plan.duration_seconds
    assert plan.slices
    return timedelta(seconds=plan.duration_seconds) / plan.slices


def end_of(plan: Plan) -> datetime:
    assert plan.started_at
    return plan.started_at + timedelta(seconds=plan.duration_seconds or 0)


def reviewed_size(plan: Plan) -> Decimal:
    assert plan.quantity_step
    return divide_up(plan.quantity, Decimal(plan.slices or 1), plan.quantity_step)


def time_of_slice(plan: Plan, number: int) -> datetime:
    """The first, number 0, is due at the start."""
    assert plan.started_at
    draw = sha256(f"{plan.pk} {number}".encode()).digest()[0] if number else 0
    return (
        plan.started_at + interval_of(plan) * (number * 25_600 + draw * MOST_DELAY_PERCENT) / 25_600
    )


@exact
def next_step(situation: Situation) -> Step:
    plan, now, ends_at = situation.plan, situation.now, end_of(situation.plan)
    if wait := in_flight.wait_for(situation, situation.children):
        is_unknown = any(child.status == Status.UNKNOWN for child in situation.children)
        if now < ends_at + (timedelta(0) if is_unknown else GRACE):
            return wait
    elif not situation.left:
        return slices.finished(situation)
    if now >= ends_at:
        unfilled = f"{situation.in_words(situation.left)} is left unfilled"
        return End(PlanStatus.EXPIRED, f"Its time is up. {slices.progress(situation)} {unfilled}.")
    step = _next_slice(situation) if situation.is_working else situation.wait(plan.detail)
    if isinstance(step, Send):
        return replace(step, not_after=ends_at)
    return Wait(step.why, min(step.until, ends_at)) if isinstance(step, Wait) else step


def _next_slice(situation: Situation) -> Step:
    plan, count, due_at = (
        situation.plan,
        situation.plan.slices or 1,
        partial(time_of_slice, situation.plan),
    )
    number = max(bisect_right(range(count), situation.now, key=due_at) - 1, 0)
    sent = [child.created_at for child in situation.children if child.status not in VOID]
    if sent and sent[-1] >= due_at(number):
        if number + 1 == count:
            return Wait("Its last slice has been sent. It ends on time.", end_of(plan))
        return Wait("Waiting for its next slice.", due_at(number + 1))
    # After a delay, a late slice is not followed at once by the next.
    if sent and situation.now < (earliest := sent[-1] + interval_of(plan) / 2):
        return Wait("Waiting for its next slice.", earliest)
    if beyond := _beyond_the_limit(situation):
        return situation.wait(beyond, min(interval_of(plan) / 2, PRICE_GAP))
    wanted = divide_up(situation.left, Decimal(count - number), situation.market().quantity_step)
    return slices.next_slice(situation, wanted, 2 * reviewed_size(plan), TimeInForce.IOC)


def _beyond_the_limit(situation: Situation) -> str | None:
    plan, quote = situation.plan, situation.quote()
    assert plan.limit_price
    limit = f"its limit of {readable(plan.limit_price)}"
    if plan.side == Side.BUY:
        is_within = quote.ask and quote.ask <= plan.limit_price
        return None if is_within else f"Waiting for the ask to come down to {limit}."
    is_within = quote.bid and quote.bid >= plan.limit_price
    return None if is_within else f"Waiting for the bid to come up to {limit}."
