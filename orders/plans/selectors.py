"""Reading plans, and who may see which."""

from uuid import UUID

from django.db.models import Q, QuerySet

from orders.lifecycle.selectors import all_orders, where_given
from orders.models import Order, Plan
from orders.models.plans import PLAN_DRAFT, RUNNING
from sibyl.access.accounts import is_traded_by, rows_visible_to
from sibyl.access.directory import directory
from sibyl.access.models import User
from sibyl.core import sql
from sibyl.core.errors import NotFound


def all_plans() -> QuerySet[Plan]:
    return Plan.objects.select_related("account", "trader", "approver")


def find_plan(**unique_columns: object) -> Plan | None:
    if plan := sql.row_where(Plan, **unique_columns):
        known = directory()
        plan.trader, plan.account = known.user(plan.trader_id), known.account(plan.account_id)
    return plan


def read_plan(plan_id: UUID) -> Plan:
    if (plan := find_plan(id=plan_id)) is None:
        raise Plan.DoesNotExist
    return plan


def visible_plan(user: User, plan_id: UUID) -> Plan:
    plan = find_plan(id=plan_id)
    if plan is None or not (user.is_officer or is_traded_by(plan, user)):
        raise NotFound("not_found", "You have no plan with this id.")
    return plan


def listed_plans(
    user: User,
    *,
    connection_id: str | None = None,
    symbol: str | None = None,
    kind: str | None = None,
    status: str | None = None,
) -> QuerySet[Plan]:
    """Newest first. Plans that nobody confirmed show only when their status is asked for."""
    wanted = where_given(account=connection_id, symbol=symbol, kind=kind, status=status)
    plans = all_plans().filter(rows_visible_to(user, trader_field="trader"), wanted)
    return plans if status else plans.filter(~Q(status__in=PLAN_DRAFT))


def running_plans() -> QuerySet[Plan]:
    return all_plans().filter(status__in=RUNNING)


def children_of(plan: Plan) -> QuerySet[Order]:
    """Newest first."""
    return all_orders().filter(plan=plan).order_by("-sequence")
