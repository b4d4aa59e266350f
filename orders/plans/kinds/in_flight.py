"""Children whose outcome is not known yet: when to read them, and what to say meanwhile."""

from collections.abc import Iterable
from datetime import timedelta

from orders.models import Role
from orders.models.statuses import CancelState, Status
from orders.plans.kinds.situation import Child, Situation, name_of
from orders.plans.kinds.steps import Read, Wait, Withdraw

# A child is read this often just after it has changed, and then less often. Once its plan has ended
# it is left to the tracker, whose back-off is too long for a holding that waits for its stop.
AT_FIRST, FIRST_GAP = timedelta(seconds=2), timedelta(milliseconds=250)
FOLLOWED_FOR, LATER_GAP = timedelta(seconds=40), timedelta(seconds=2)
LAST_GAP = timedelta(seconds=5)
# Longer than a replacement's sender waits for the old order to end.
SENDER_TIMEOUT = timedelta(seconds=8)


def follow_up(situation: Situation) -> Read | Withdraw | None:
    now, children = situation.now, situation.children
    waiting = [child for child in children if child.status == Status.AWAITING_CANCEL]
    for child in waiting:
        if abs(now - child.created_at) >= SENDER_TIMEOUT:
            return Withdraw(child.id)
    for child in children:
        if child.role == Role.ENTRY and child.fills_due_at and child.fills_due_at <= now:
            return Read(child.id, of_its_fills=True)
        # A replacement's sender is reading the old order already.
        if not waiting and _is_due_a_read(situation, child):
            return Read(child.id)
    return None


def wait_for(situation: Situation, children: Iterable[Child]) -> Wait | None:
    """Wait for the first of them that is in flight. An unknown one counts in full."""
    if (child := next((each for each in children if each.is_in_flight), None)) is None:
        return None
    name = name_of(child)
    if child.status == Status.UNKNOWN:
        why = f"Its {name} is unknown, and may be live. It waits until that order is resolved."
    elif child.cancel_state and child.cancel_state != CancelState.CONFIRMED:
        why = f"Waiting for the venue to confirm that its {name} has ended."
    else:
        why = f"Waiting for the venue's report on its {name}."
    if child.failed_checks and child.status != Status.UNKNOWN:
        why += f" {child.last_error}"
    return situation.wait(why, _gap(situation, child))


def _is_due_a_read(situation: Situation, child: Child) -> bool:
    if not child.is_in_flight or child.status in (Status.SUBMITTING, Status.UNKNOWN):
        return False
    if child.id in situation.just_read:
        return False
    is_old = abs(situation.now - child.updated_at) >= FOLLOWED_FOR
    if (child.failed_checks or is_old) and not situation.plan.is_running:
        return False
    if child.observed_at is None or child.failed_checks:
        return True
    is_answered = child.cancel_state in (CancelState.REQUESTED, CancelState.UNKNOWN)
    has_just_been_canceled = is_answered and child.observed_at <= child.updated_at
    return has_just_been_canceled or abs(situation.now - child.observed_at) >= _gap(
        situation, child
    )


def _gap(situation: Situation, child: Child) -> timedelta:
    age = abs(situation.now - child.updated_at)
    if age < AT_FIRST and not child.failed_checks:
        return FIRST_GAP
    return LATER_GAP if age < FOLLOWED_FOR else LAST_GAP
