"""Say so when a bracket's holding has no stop in force: by an alert, and on its trader's pages."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from orders.models import Plan
from orders.models.plans import Kind
from orders.plans import transitions
from orders.plans.selectors import read_plan, running_plans
from orders.tracking.heartbeat import tracking_is_late
from sibyl.access.models import User
from sibyl.core import sql
from sibyl.core.audit import SIBYL, link_to, record
from sibyl.core.locks import write_lock

GRACE = timedelta(seconds=5)


def alert_if_unprotected() -> None:
    """It is a step of the worker's tick, so a plan's own thread may hang meanwhile."""
    if not sql.has_waiting_plans():
        return
    overdue = running_plans().filter(_for_too_long(), is_alerted=False)
    for plan_id in overdue.values_list("pk", flat=True):
        with write_lock():
            if overdue.filter(pk=plan_id).exists():
                _alert(read_plan(plan_id))


def unprotected_plans(trader: User) -> list[Plan]:
    """Without a worker, a stop that Sibyl watches is not in force, and nothing has noted that."""
    if not sql.has_waiting_plans():
        return []
    theirs = running_plans().filter(trader=trader, kind=Kind.BRACKET).defer("risk")
    if not tracking_is_late():
        return list(theirs.filter(_for_too_long()))
    return [plan for plan in theirs if plan.has_stop and _depends_on_the_worker(plan)]


def _for_too_long() -> Q:
    now = timezone.now()
    return Q(unprotected_since__lte=now - GRACE) | Q(unprotected_since__gt=now + GRACE)


def _depends_on_the_worker(plan: Plan) -> bool:
    may_still_buy = plan.has_entry and plan.filled < plan.quantity
    return bool(plan.unprotected_since) or may_still_buy or not plan.stop_type


def _alert(plan: Plan) -> None:
    plan.is_alerted = True
    message = f"Its holding has had no stop in force for {GRACE.seconds} s."
    transitions.log(plan, message)
    record(
        "plan_unprotected",
        actor=SIBYL,
        subject=transitions.named(plan),
        reason=f"{message} {plan.detail}{link_to(plan.get_absolute_url())}",
        alert=f"{plan.trader}'s {plan.base} on {plan.account_id} has no stop",
    )
