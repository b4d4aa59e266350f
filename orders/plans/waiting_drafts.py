"""The orders and plans that a trader's programs and assistants have drafted, and left to them."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from orders.execution.drafts import NOT_TAKEN
from orders.lifecycle.selectors import all_orders
from orders.models import Order, Plan
from orders.models.plans import PLAN_DRAFT, TAKEN
from orders.models.statuses import DRAFT
from orders.plans.selectors import all_plans
from sibyl.access.models import User

KEPT_FOR, MOST_SHOWN = timedelta(days=1), 50


def drafts_of_programs(trader: User) -> list[Order | Plan]:
    """Newest first."""
    lately = Q(trader=trader, created_at__gt=timezone.now() - KEPT_FOR, drafted_by__isnull=False)
    orders = all_orders().filter(
        lately,
        ~Exists(Order.objects.filter(first_draft=OuterRef("pk")).exclude(status__in=NOT_TAKEN)),
        ~Exists(Plan.objects.filter(TAKEN, trader=trader, order_draft=OuterRef("pk"))),
        status__in=DRAFT,
    )
    plans = all_plans().filter(
        lately,
        ~Exists(Plan.objects.filter(TAKEN, first_draft=OuterRef("pk"))),
        status__in=PLAN_DRAFT,
    )
    drafts: list[Order | Plan] = [
        *orders.defer("risk")[:MOST_SHOWN],
        *plans.defer("risk")[:MOST_SHOWN],
    ]
    return sorted(drafts, key=lambda draft: draft.created_at, reverse=True)[:MOST_SHOWN]
