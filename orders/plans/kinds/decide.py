"""A plan's next step: what all kinds do alike, and then what its own kind does."""

from collections.abc import Callable
from decimal import Decimal

from orders.models import Role
from orders.models.plans import Kind, PlanStatus
from orders.models.statuses import ENDED, UNFINISHED, VOID, Status
from orders.plans.kinds import bracket, iceberg, in_flight, slices, twap
from orders.plans.kinds.situation import Child, Situation, name_of
from orders.plans.kinds.steps import VENUE, Cancel, Close, End, Pause, Step, Update
from sibyl.core.amounts import ZERO, exact

KINDS: dict[str, Callable[[Situation], Step]] = {
    Kind.BRACKET: bracket.next_step,
    Kind.TWAP: twap.next_step,
    Kind.ICEBERG: iceberg.next_step,
}
# After this many in a row, the cause is taken to last.
MAX_REJECTIONS = 3


@exact
def next_step(situation: Situation) -> Step:
    plan = situation.plan
    if step := in_flight.follow_up(situation):
        return step
    if not plan.is_running:
        return _wind_down(situation)
    if end := _ended_by_a_person(situation):
        return end
    if plan.status == PlanStatus.WORKING and (why := _reason_to_pause(situation)):
        return Pause(why)
    if (plan.is_restored or situation.obstacle) and not _is_over(situation):
        return _end_if_killed(situation) or situation.wait(plan.detail)
    return _cancel_surplus(situation) or _shrink(situation) or KINDS[plan.kind](situation)


@exact
def unprotected(situation: Situation) -> Decimal:
    """How much a bracket should have under its stop, and is not known to."""
    plan = situation.plan
    if not (plan.has_stop and plan.is_running):
        return ZERO
    if any(map(_may_have_filled_unseen, situation.in_role(Role.ENTRY))):
        return Decimal(plan.quantity)
    if plan.stop_type:
        covered = sum(child.remaining for child in situation.in_role(Role.STOP) if child.is_resting)
    else:
        cannot_act = plan.is_restored or situation.obstacle or VENUE in situation.failures
        is_held_up = plan.is_stopped_out or any(child.is_in_flight for child in situation.exits)
        covered = 0 if cannot_act or is_held_up else situation.sendable
    if plan.is_stopped_out and Role.STOP_SALE in situation.failures:
        covered = 0
    exposed = situation.left - covered
    return exposed if exposed >= (plan.min_quantity or 0) else ZERO


@exact
def most_ever_sent(situation: Situation) -> Decimal:
    """The most of its quantity that had filled, or was at the venue, at any one time."""
    most = filled = ZERO
    for child in situation.in_role(Role.ENTRY) if situation.plan.has_entry else situation.children:
        if child.status not in VOID:
            most, filled = max(most, filled + child.quantity), filled + child.filled
    return most


def _may_have_filled_unseen(entry: Child) -> bool:
    cannot_be_read = entry.failed_checks > 0 and entry.is_in_flight and entry.status in UNFINISHED
    return entry.status == Status.UNKNOWN or cannot_be_read


def _is_over(situation: Situation) -> bool:
    """A TWAP ends on time, whatever holds it."""
    return situation.plan.kind == Kind.TWAP and situation.now >= twap.end_of(situation.plan)


def _ended_by_a_person(situation: Situation) -> End | None:
    """Canceling a bracket's entry leaves its exits, and the end of an IOC is nobody's cancel."""
    for child in situation.children:
        name = name_of(child)
        if child.status == Status.CLOSED and child.role != Role.ENTRY:
            why = f"An officer closed its {name}, so what that filled is not known."
            return End(PlanStatus.CANCELED, why, is_alarming=True)
        if child.role == Role.ENTRY or not child.can_rest:
            continue
        if child.is_canceled_by_another and child.status != Status.FILLED:
            return End(
                PlanStatus.CANCELED, f"Someone canceled its {name}.{_what_is_left(situation)}"
            )
        if child.is_canceled_by_another and child.role == Role.SLICE and situation.left:
            return End(
                PlanStatus.CANCELED, f"Someone asked to cancel its {name}, which had filled."
            )
        if _was_canceled_at_the_venue(child):
            why = f"Its {name} was canceled at the venue.{_what_is_left(situation)}"
            return End(PlanStatus.CANCELED, why, is_alarming=child.role == Role.STOP)
    return None


def _was_canceled_at_the_venue(child: Child) -> bool:
    """A venue may itself cancel what is left of a stop that has fired."""
    return child.status == Status.CANCELED and not (child.cancels_by_plan or child.has_fired)


def _what_is_left(situation: Situation) -> str:
    if situation.plan.kind != Kind.BRACKET:
        return f" {slices.progress(situation)}"
    return f" {situation.in_words(situation.left)} is left with no exit." * bool(situation.left)


def _reason_to_pause(situation: Situation) -> str:
    if situation.obstacle:
        return situation.obstacle
    # By role, as a stop is put back between two tries of a take-profit.
    for role in Role:
        fruitless = situation.fruitless(situation.in_role(role))
        rejected = [each for each in fruitless if each.status in (Status.REJECTED, Status.EXPIRED)]
        if len(rejected) >= MAX_REJECTIONS:
            why = f"The venue turned down {len(rejected)} orders in a row."
            return f"{why} {rejected[0].last_error}".strip()
    return ""


def _end_if_killed(situation: Situation) -> End | None:
    """A bracket that can send nothing need not outlast a kill, unless its stop is missing."""
    is_buying = not all(child.is_settled for child in situation.in_role(Role.ENTRY))
    if situation.keeps_only_its_stop and not (is_buying or unprotected(situation)):
        stop = next((each for each in situation.in_role(Role.STOP) if each.is_resting), None)
        return bracket.ended_by_a_kill(situation, stop)
    return None


def _cancel_surplus(situation: Situation) -> Cancel | None:
    """A child that was marked `not_placed` can turn up after another has taken its place."""
    entries = situation.in_role(Role.ENTRY)
    for alike in (entries, [child for child in situation.children if child not in entries]):
        sent = [child for child in alike if child.status not in (*VOID, Status.AWAITING_CANCEL)]
        if surplus := next((child for child in sent[:-1] if child.is_resting), None):
            return situation.cancel_if_due(surplus, "A later order has taken its place.")
    return None


def _shrink(situation: Situation) -> Update | None:
    """It never grows back: coins that the trader buys later are not the plan's."""
    plan, missing = situation.plan, situation.left - situation.position
    sells = [child for child in situation.children if child.role != Role.ENTRY]
    if not plan.sells_a_position or missing <= 0 or any(child.is_in_flight for child in sells):
        return None
    message = (
        f"The position is down to {situation.in_words(situation.position)}, and so is the plan."
    )
    return Update({"shrunk_by": plan.shrunk_by + missing}, message)


def _wind_down(situation: Situation) -> Step:
    """Under a kill, it is the kill that cancels."""
    plan, is_left_to_a_kill = (
        situation.plan,
        situation.plan.kill_id and not situation.plan.canceled_by_id,
    )
    left = [
        child
        for child in situation.children
        if not (child.is_settled or (child.role == Role.STOP and situation.keeps_only_its_stop))
    ]
    if bracket.STOP_STAYS in plan.detail and all(each.status in ENDED for each in situation.exits):
        why = "A kill ended it. The stop that it left at the venue has ended too."
        return Update({"detail": why}, why)
    if not left:
        return Close()
    for child in () if is_left_to_a_kill else left:
        if child.can_rest and (cancel := situation.cancel_if_due(child, "Its plan has ended.")):
            return cancel
    wait = in_flight.wait_for(situation, left) or situation.wait("", in_flight.LATER_GAP)
    return situation.wait(plan.detail, wait.until - situation.now)
