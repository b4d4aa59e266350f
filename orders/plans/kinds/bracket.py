"""A bracket: an optional entry, and exits for what it holds.

A spot venue locks the coins of a resting sell, so only one exit rests. It is the stop, where the
venue has stops, and the take-profit replaces it when the bid gets there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

from orders.models import Role, Side, TimeInForce
from orders.models.plans import PlanStatus
from orders.models.statuses import VOID, Status
from orders.plans.kinds import in_flight
from orders.plans.kinds.prices import (
    HUNDRED,
    in_steps,
    limit_of_stop,
    reaching,
    smallest_order,
    stop_level,
)
from orders.plans.kinds.situation import Child, Situation
from orders.plans.kinds.steps import End, Send, Step, Update, Wait
from orders.venues.errors import VenueError
from sibyl.core.amounts import divide_up, exact, readable

MOVE_GAP = timedelta(seconds=10)
# An entry that fills in many pieces does not have its stop replaced for each.
RESIZE_GAP = timedelta(seconds=2)
# A trailing stop moves once it gains a tenth of its trail. A new high is looked for in finer steps.
TENTH, FINER = Decimal("0.1"), Decimal("0.02")
# A market entry that is held up for longer is no longer the order that was reviewed.
ENTRY_LIFETIME = timedelta(minutes=5)
JUST_NOW = timedelta(seconds=1)
STOP_STAYS = "Its stop stays at the venue"


@dataclass(frozen=True)
class Holding:
    """What the bracket holds, at one bid."""

    situation: Situation
    bid: Decimal
    # Where the stop is to be, the exit that rests, and the quantity that an exit can be for.
    level: Decimal | None
    resting: Child | None
    size: Decimal

    @property
    def replaces(self) -> UUID | None:
        return self.resting.id if self.resting else None


@exact
def next_step(situation: Situation) -> Step:
    plan, entry = situation.plan, _entry_of(situation)
    if plan.has_entry and entry is None:
        return _enter(situation)
    is_buying = entry is not None and not entry.is_settled
    has_exited = plan.is_stopped_out or any(child.filled for child in situation.exits)
    if entry and has_exited and (cancel := situation.cancel_if_due(entry, "An exit has begun.")):
        return cancel
    if not plan.is_stopped_out and any(child.has_fired for child in situation.exits):
        return Update({"is_stopped_out": True}, "The stop has fired.")
    if wait := in_flight.wait_for(situation, situation.exits):
        return wait

    resting = next((child for child in situation.exits if child.is_resting), None)
    if situation.left and (step := _manage(situation, resting)):
        return _in_time_for(situation, entry, step)
    if resting and resting.remaining > situation.left:
        why = "Too little is left of the position for this order."
        return situation.cancel_if_due(resting, why) or situation.wait(why, in_flight.LATER_GAP)
    if resting:
        return situation.wait("Waiting for the rest of its exit to fill.")
    if entry and is_buying:
        idle = situation.wait("Waiting for its entry to fill.")
        return _in_time_for(situation, entry, in_flight.wait_for(situation, [entry]) or idle)
    if entry and entry.fills_due_at and not situation.exits:
        return situation.wait("Waiting for its entry's fills.", in_flight.LATER_GAP)
    return _finish(situation, entry)


def _entry_of(situation: Situation) -> Child | None:
    entries = situation.in_role(Role.ENTRY)
    return next((child for child in reversed(entries) if child.status not in VOID), None)


def _enter(situation: Situation) -> Step:
    plan = situation.plan
    if situation.keeps_only_its_stop:
        return End(PlanStatus.CANCELED, "A kill ended it before its entry was placed.")
    if not situation.is_working:
        return situation.wait(plan.detail)
    assert plan.started_at
    waited = situation.now - (plan.resumed_at or plan.started_at)
    if plan.limit_price is None and waited >= ENTRY_LIFETIME:
        why = "Its entry could not be placed within five minutes. Nothing was bought."
        return End(PlanStatus.EXPIRED, why, is_alarming=True)
    step = situation.unless_too_soon(Send(Role.ENTRY, plan.quantity, plan.limit_price))
    # The confirmation has only just compared the bid with the stop.
    is_late = situation.children or situation.failures or plan.resumed_at or waited >= JUST_NOW
    if is_late and plan.stop_loss and isinstance(step, Send):
        bid = situation.quote().bid
        if bid and bid <= plan.stop_loss:
            why = "The bid reached its stop before its entry was placed. Nothing was bought."
            return End(PlanStatus.EXPIRED, why, is_alarming=True)
    return step


def _in_time_for(situation: Situation, entry: Child | None, step: Step) -> Step:
    """Cut a wait short while the entry is to be read, or its cancel repeated."""
    if not (isinstance(step, Wait) and entry):
        return step
    needs_attention = entry.is_in_flight or entry.fills_due_at or entry.cancel_state
    if needs_attention and (entry.fills_due_at or not entry.is_settled):
        until = min(step.until, situation.now + in_flight.LATER_GAP)
        return Wait(step.why, until, step.above, step.below)
    return step


def _manage(situation: Situation, resting: Child | None) -> Step | None:
    """The next step for what it holds. None if that is too little for an order."""
    plan, market = situation.plan, situation.market()
    if (bid := situation.quote().bid) is None:
        raise VenueError("no_reference_price", f"There is no bid for {plan.symbol}.")
    is_trailing = situation.is_working or not plan.highest_bid
    if plan.trail_percent and is_trailing and bid > (plan.highest_bid or 0):
        return Update({"highest_bid": bid})
    level = stop_level(plan, plan.highest_bid, market.price_step)
    lowest = plan.take_profit
    if level:
        lowest = reaching(Side.SELL, min(level, bid), situation.reach, market.price_step)
    assert lowest
    least, size = smallest_order(market, lowest), in_steps(situation.sendable, market)
    if situation.left < least:
        return None
    holding = Holding(situation, bid, level, resting, size)
    if not plan.is_stopped_out and _is_hit(holding):
        return Update({"is_stopped_out": True}, f"The bid of {readable(bid)} has reached the stop.")
    if size < least:
        why = "Its trader's other orders are selling the position."
        return situation.wait(why, in_flight.LATER_GAP)
    if plan.is_stopped_out:
        return _sell_at_once(holding, lowest)
    if situation.keeps_only_its_stop and (end := _leave_under_its_stop(holding)):
        return end

    waits = []
    for wanted in _wanted(holding) if level else _rest_the_take_profit(holding):
        step = situation.unless_too_soon(wanted) if isinstance(wanted, Send) else wanted
        if not isinstance(step, Wait):
            return step
        waits.append(step)
    return _watch(holding, waits)


def _is_hit(holding: Holding) -> bool:
    """Whether the bid is at the stop, and no order at the venue is going to act on that."""
    resting, bid = holding.resting, holding.bid
    if holding.level is None:
        return False
    if resting is None or _has_gained(holding):
        return bid <= holding.level
    return resting.limit_price is not None and bid < resting.limit_price


def _has_gained(holding: Holding) -> bool:
    """Whether a trailing stop is due to be higher than the one that rests."""
    situation, resting = holding.situation, holding.resting
    if not (situation.is_working and holding.level and resting and resting.trigger_price):
        return False
    return (
        bool(_trail(situation))
        and holding.level - resting.trigger_price >= _trail(situation) * TENTH
    )


def _trail(situation: Situation) -> Decimal:
    plan = situation.plan
    return (plan.highest_bid or 0) * (plan.trail_percent or 0) / HUNDRED


def _sell_at_once(holding: Holding, limit_price: Decimal) -> Step:
    situation, resting = holding.situation, holding.resting
    if resting and resting.has_fired and holding.bid >= (resting.limit_price or 0):
        wait = situation.wait("The stop has fired. Waiting for it to fill.")
        step = situation.market().price_step
        return Wait(wait.why, wait.until, below=resting.limit_price and resting.limit_price - step)
    sale = Send(Role.STOP_SALE, holding.size, limit_price, None, TimeInForce.IOC, holding.replaces)
    return situation.unless_too_soon(sale)


def _leave_under_its_stop(holding: Holding) -> End | None:
    situation, resting, entry = holding.situation, holding.resting, _entry_of(holding.situation)
    is_known = entry is None or (entry.is_settled and not entry.fills_due_at)
    if not (is_known and resting and resting.remaining == holding.size):
        return None
    return ended_by_a_kill(situation, resting)


def ended_by_a_kill(situation: Situation, stop: Child | None) -> End:
    stays = f" {STOP_STAYS}, for {situation.in_words(stop.remaining)}." if stop else ""
    return End(PlanStatus.CANCELED, f"A kill ended it.{stays}")


def _wanted(holding: Holding) -> Iterator[Send | Wait]:
    """What a bracket with a stop would send now, the most urgent first."""
    situation, plan, resting = holding.situation, holding.situation.plan, holding.resting
    assert holding.level
    replaces, exits = holding.replaces, situation.exits
    # After a take-profit, what is left gets its stop before the next try.
    owes_a_stop = plan.stop_type and not resting and exits and exits[-1].role == Role.TAKE_PROFIT
    take_profit = None
    if situation.is_working and plan.take_profit and holding.bid >= plan.take_profit:
        terms = (holding.size, plan.take_profit, None, TimeInForce.IOC, replaces)
        take_profit = Send(Role.TAKE_PROFIT, *terms)
    if take_profit and not owes_a_stop:
        yield take_profit
    if plan.stop_type:
        yield from _stop(holding, holding.level)
    if take_profit and owes_a_stop:
        yield take_profit


def _stop(holding: Holding, level: Decimal) -> Iterator[Send | Wait]:
    situation, resting = holding.situation, holding.resting
    trigger = max(level, resting.trigger_price or level) if resting else level
    is_move = resting is not None and resting.remaining == holding.size
    if resting:
        if is_move and not _has_gained(holding):
            return
        if not (is_move or _has_gained(holding)):
            trigger = resting.trigger_price or trigger
        gap = MOVE_GAP if is_move else RESIZE_GAP * (resting.remaining < holding.size)
        if abs(situation.now - resting.created_at) < gap:
            yield Wait("", resting.created_at + gap)
            return
    limit = limit_of_stop(situation.plan, trigger, situation.reach, situation.market().price_step)
    yield Send(Role.STOP, holding.size, limit, trigger, replaces=holding.replaces, is_move=is_move)


def _rest_the_take_profit(holding: Holding) -> Iterator[Step]:
    situation, resting = holding.situation, holding.resting
    if resting and resting.remaining > holding.size:
        why = "The position has shrunk below this order."
        yield situation.cancel_if_due(resting, why) or situation.wait(why, in_flight.LATER_GAP)
    elif not situation.is_working or (resting and resting.remaining == holding.size):
        return
    elif resting and abs(situation.now - resting.created_at) < RESIZE_GAP:
        yield Wait("", resting.created_at + RESIZE_GAP)
    else:
        price = situation.plan.take_profit
        yield Send(Role.TAKE_PROFIT, holding.size, price, replaces=holding.replaces)


def _watch(holding: Holding, waits: list[Wait]) -> Wait:
    """Sleep until the bid reaches a price that calls for a step, or until an attempt is due."""
    situation, plan, resting = holding.situation, holding.situation.plan, holding.resting
    step, above, below = situation.market().price_step, [], None
    if holding.level:
        if plan.take_profit and situation.is_working:
            above.append(plan.take_profit)
        if plan.highest_bid and situation.is_working:
            above.append(plan.highest_bid + divide_up(_trail(situation) * FINER, Decimal(1), step))
        if resting is None or _has_gained(holding):
            below = holding.level
        elif resting.limit_price:
            below = resting.limit_price - step
    idle = situation.wait(_standing(holding))
    if holding.size < in_steps(situation.left, situation.market()):
        why = "Its trader's other orders are selling a part of the position."
        idle = situation.wait(why, in_flight.LATER_GAP)
    return Wait(
        next((wait.why for wait in waits if wait.why), idle.why),
        min(wait.until for wait in [*waits, idle]),
        min((price for price in above if price > holding.bid), default=None),
        below,
    )


def _standing(holding: Holding) -> str:
    situation, plan = holding.situation, holding.situation.plan
    if not plan.has_stop:
        return "Waiting for its take-profit to fill."
    stop = "The stop rests at the venue" if plan.stop_type else "Sibyl is watching the stop"
    if situation.keeps_only_its_stop:
        return f"A kill has ended all but its stop. {stop}."
    if plan.take_profit:
        return f"{stop}. Waiting for the bid to reach it or the take-profit."
    return f"{stop}. Waiting for the bid to reach it."


def _finish(situation: Situation, entry: Child | None) -> End:
    plan = situation.plan
    sold = sum(child.filled for child in situation.exits)
    words = []
    if sold:
        at = "its stop" if plan.is_stopped_out else "its take-profit"
        words.append(f"Sold {situation.in_words(sold)}, ending at {at}.")
    if plan.shrunk_by:
        words.append(f"{situation.in_words(plan.shrunk_by)} left the position in another way.")
    if situation.left:
        words.append(
            f"The last {situation.in_words(situation.left)} is below the market's minimum."
        )
    if entry and entry.status == Status.CLOSED:
        why = "An officer closed its entry, so what that filled is not known, and has no exit."
        return End(PlanStatus.CANCELED, " ".join([why, *words]), is_alarming=True)
    if sold:
        return End(PlanStatus.COMPLETED, " ".join(words))
    if entry and not entry.filled:
        is_canceled = entry.can_rest and entry.status != Status.EXPIRED
        status = PlanStatus.CANCELED if is_canceled else PlanStatus.EXPIRED
        return End(status, "Its entry ended with nothing filled.")
    return End(PlanStatus.CANCELED, " ".join(["Nothing is left to protect.", *words]))
