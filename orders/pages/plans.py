"""The list of plans, a plan's page, and pausing, resuming and canceling it."""

from decimal import Decimal
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from orders.models import Plan, Side
from orders.models.plans import Kind
from orders.models.statuses import UNFINISHED
from orders.pages.chart import INTERVALS_OFFERED, chart_context
from orders.pages.forms import ticket_url_of
from orders.pages.market_data import CANDLES
from orders.pages.outcome import outcome_of
from orders.plans import control, wording
from orders.plans.kinds import twap
from orders.plans.kinds.prices import reaching
from orders.plans.protection import unprotected_plans
from orders.plans.selectors import children_of, listed_plans, visible_plan
from orders.venues.types import INTERVALS
from sibyl.access.pages import PageRequest, page
from sibyl.core.errors import Conflict, Problem
from sibyl.core.paging import newest_page

PAGE_SIZE = 25
TIMELINE_LINES = 50


@page
@require_GET
def index(request: PageRequest) -> HttpResponse:
    plans = listed_plans(request.user).defer("risk")
    rows = newest_page(plans, [plans], "created_at", request.GET.get("page"), PAGE_SIZE)
    return render(request, "orders/plans.html", {"plans": rows})


@page
@require_GET
def detail(request: PageRequest, plan_id: UUID) -> HttpResponse:
    plan = visible_plan(request.user, plan_id)
    if outcome := outcome_of(request, plan, {"plan": plan}):
        return outcome
    events = plan.events.select_related("actor").order_by("-pk")[:TIMELINE_LINES]
    context = {
        "plan": plan,
        "account": plan.account,
        "summary": wording.summary_of(plan),
        "needs_sibyl": wording.needs_sibyl(plan),
        "pins": _prices_to_try(plan),
        "ends_at": twap.end_of(plan) if plan.kind == Kind.TWAP and plan.started_at else None,
        "is_unprotected": plan.is_running and plan in unprotected_plans(plan.trader),
        "orders": Paginator(children_of(plan), PAGE_SIZE).get_page(request.GET.get("page")),
        "events": list(events)[::-1],
        "ticket_url": ticket_url_of(plan),
    }
    return render(request, "orders/plan.html", context)


@page
@require_GET
def chart(request: PageRequest, plan_id: UUID) -> HttpResponse:
    plan = visible_plan(request.user, plan_id)
    if not request.htmx:
        return redirect(plan)
    context = chart_context(plan.trader, plan.account, plan.symbol, _interval_for(plan), plan)
    return render(request, "orders/_chart.html", context)


@page
@require_POST
def pause_or_resume(request: PageRequest, plan_id: UUID) -> HttpResponse:
    plan = visible_plan(request.user, plan_id)
    change = control.resume_plan if "resume" in request.POST else control.pause_plan
    try:
        change(user=request.user, plan=plan)
    except Problem as problem:
        messages.error(request, problem.detail)
    return redirect(plan)


@page
@require_POST
def start_cancel(request: PageRequest, plan_id: UUID) -> HttpResponse:
    plan = visible_plan(request.user, plan_id)
    try:
        review = control.review_cancel(user=request.user, plan=plan)
    except Conflict as conflict:
        messages.error(request, conflict.detail)
        return redirect(plan)
    return redirect("plan-cancel-review", plan.pk, review.pk)


@page
@require_http_methods(["GET", "POST"])
def cancel_review(request: PageRequest, plan_id: UUID, cancel_id: UUID) -> HttpResponse:
    plan = visible_plan(request.user, plan_id)
    review, error, status = control.own_review(request.user, plan, cancel_id), None, 200
    if request.method == "POST":
        phrase = request.POST.get("confirmation", "")
        try:
            plan = control.confirm_cancel(
                user=request.user, plan=plan, cancel_id=cancel_id, phrase=phrase
            )
        except Conflict as conflict:
            messages.error(request, conflict.detail)
            return redirect(plan)
        except Problem as problem:
            error, status = problem.detail, problem.status
    if not plan.is_running:
        return redirect(plan)
    context = {
        "plan": plan,
        "account": plan.account,
        "review": review,
        "error": error,
        "orders": children_of(plan).filter(status__in=UNFINISHED),
    }
    return render(request, "orders/plan_cancel.html", context, status=status)


def _interval_for(plan: Plan) -> str:
    """The shortest whose candles reach back to its start."""
    age = timezone.now() - plan.created_at
    return next((each for each in INTERVALS_OFFERED if age < INTERVALS[each] * CANDLES), "1d")


def _prices_to_try(plan: Plan) -> list[tuple[str, Decimal]]:
    """On Demo, an officer can move the price to where the plan acts."""
    levels = {
        "at the limit": plan.limit_price if plan.filled < plan.quantity else None,
        "at the take-profit": plan.take_profit,
        "at the stop": wording.stop_price_of(plan),
    }
    if plan.highest_bid and plan.trail_percent and plan.price_step:
        higher = reaching(Side.BUY, plan.highest_bid, plan.trail_percent, plan.price_step)
        levels["higher, to move the stop"] = higher
    return [(name, price) for name, price in levels.items() if price]
