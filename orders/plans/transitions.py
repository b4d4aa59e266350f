"""The only way that a plan changes: with a new revision, an event and, mostly, a timeline line."""

from uuid import UUID

from django.utils import timezone

from orders.models import Plan, PlanEvent
from orders.models.plans import PlanStatus
from orders.plans.selectors import read_plan
from sibyl.access.models import User
from sibyl.core import sql
from sibyl.core.audit import SIBYL, link_to, record
from sibyl.core.errors import Conflict
from sibyl.core.events import event_about, publish, put_back, state_of
from sibyl.core.locks import needs_write_lock
from sibyl.core.models import Event, EventType

_ENDINGS = (PlanStatus.COMPLETED, PlanStatus.EXPIRED, PlanStatus.CANCELED)
_FROM_REVIEW = (PlanStatus.LAPSED, PlanStatus.BLOCKED, PlanStatus.WORKING)
MOVES: dict[str, tuple[PlanStatus, ...]] = {
    PlanStatus.PREVIEW: (*_FROM_REVIEW, PlanStatus.AWAITING_APPROVAL),
    PlanStatus.AWAITING_APPROVAL: (*_FROM_REVIEW, PlanStatus.CANCELED),
    PlanStatus.WORKING: (*_ENDINGS, PlanStatus.PAUSED),
    PlanStatus.PAUSED: (*_ENDINGS, PlanStatus.WORKING),
}
IN_AN_EVENT = (
    "status",
    "detail",
    "updated_at",
    "expires_at",
    "approver_id",
    "started_at",
    "start_price",
    "filled",
    "cost",
    "sold",
    "proceeds",
    "holding",
    "unprotected_since",
    "ended_at",
)


class Outdated(Conflict):
    def __init__(self) -> None:
        super().__init__("plan_changed", "The plan changed meanwhile.")


@needs_write_lock
def if_unchanged(as_read: Plan) -> Plan:
    """The stored plan, unless something has happened that a step from `as_read` does not know."""
    if (plan := read_plan(as_read.pk)).revision != as_read.revision:
        raise Outdated
    return plan


@needs_write_lock
def save(plan: Plan, *, is_news: bool = True) -> None:
    """Store a plan that was read under this lock, and have the runner look at it."""
    plan.revision += 1
    if plan.started_at:
        plan.next_step_at = timezone.now()
    if is_news:
        plan.updated_at = timezone.now()
    sql.save_fields(plan, *(field.name for field in Plan._meta.fields if not field.primary_key))
    if is_news:
        account_id, trader_id, state = plan.account_id, plan.trader_id, state_of(plan, IN_AN_EVENT)
        type = EventType.PLAN_UPDATED
        publish(event_about(plan, type, account_id=account_id, trader_id=trader_id, state=state))


@needs_write_lock
def log(plan: Plan, message: str, actor: User | None = None) -> None:
    save(plan)
    at, status = plan.updated_at, plan.status
    sql.insert([PlanEvent(plan=plan, at=at, status=status, message=message, actor=actor)])


@needs_write_lock
def move(
    plan: Plan, status: PlanStatus, why: str, actor: User | None = None, alert: str | None = None
) -> None:
    if status not in MOVES.get(plan.status, ()):
        raise RuntimeError(f"A plan cannot go from {plan.status} to {status}.")
    was, plan.status, plan.detail = plan.status, status, why
    if not plan.is_running:
        plan.unprotected_since = None
    log(plan, why, actor)
    record(
        "plan_moved",
        actor=actor or SIBYL,
        subject=named(plan),
        reason=why + link_to(plan.get_absolute_url()) * bool(alert),
        before={"status": was},
        after={"status": status},
        alert=alert,
    )


def named(plan: Plan) -> str:
    return f"{plan} for {plan.trader} on {plan.account_id}, plan {plan.pk}"


def plan_as_of(event: Event) -> Plan:
    """For showing only. It must never be saved."""
    put_back(plan := read_plan(UUID(event.subject)), IN_AN_EVENT, event)
    return plan
