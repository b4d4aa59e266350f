"""A plan's review: for its trader's phrase, for an officer's approval, and from a draft's link."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from orders.models import Plan
from orders.models.plans import PlanStatus
from orders.pages.forms import ticket_url_of
from orders.plans import wording
from orders.plans.confirm import approve_plan, confirm_plan, decline_plan
from orders.plans.preview import review_again
from orders.plans.review import review as check_plan
from orders.plans.selectors import read_plan, visible_plan
from sibyl.access.pages import PageRequest, page
from sibyl.access.users import other_officers
from sibyl.core.errors import Invalid, Problem


@page
@require_http_methods(["GET", "POST"])
def review(request: PageRequest, plan_id: UUID) -> HttpResponse:
    plan, error, status = visible_plan(request.user, plan_id), None, 200
    if request.method == "POST":
        phrase = request.POST.get("confirmation", "")
        try:
            plan = confirm_plan(trader=request.user, plan=plan, phrase=phrase, by_person=True)
        except Problem as problem:
            plan, error, status = read_plan(plan.pk), problem.detail, problem.status
    if plan.status != PlanStatus.PREVIEW or plan.trader != request.user:
        return redirect(plan)
    return render(request, "orders/plan_review.html", _context(plan, error=error), status=status)


@page
@require_http_methods(["GET", "POST"])
def decide(request: PageRequest, plan_id: UUID) -> HttpResponse:
    """The review with fresh checks, for an officer. The trader can post here too, to withdraw."""
    user, note = request.user, request.POST.get("note", "")
    plan, status, checks_error = visible_plan(user, plan_id), 200, None
    try:
        if "approve" in request.POST:
            plan = approve_plan(officer=user, plan=plan, note=note)
        elif "decline" in request.POST:
            plan = decline_plan(user=user, plan=plan, note=note)
    except Problem as problem:
        messages.error(request, problem.detail)
        plan, status = read_plan(plan.pk), problem.status
    if plan.status != PlanStatus.AWAITING_APPROVAL or not user.is_officer or user == plan.trader:
        return redirect(plan)
    try:
        plan.risk = check_plan(plan, by_person=plan.by_person).advice()
    except Problem as problem:
        checks_error = problem.detail
    context = _context(plan, checks_error=checks_error)
    return render(request, "orders/plan_review.html", context, status=status)


@page
@require_GET
def open_draft(request: PageRequest, plan_id: UUID) -> HttpResponse:
    """Open a fresh review of the draft. Like any review, it reserves and sends nothing."""
    draft = visible_plan(request.user, plan_id)
    try:
        plan = review_again(trader=request.user, draft=draft)
    except Invalid as problem:
        messages.error(request, problem.detail)
        return redirect(ticket_url_of(draft))
    if plan.status != PlanStatus.PREVIEW:
        messages.warning(request, "You have confirmed this draft already. This is its plan.")
    return redirect("plan-review", plan.pk)


def _context(plan: Plan, **more: Any) -> dict[str, Any]:
    return {
        "plan": plan,
        "account": plan.account,
        "summary": wording.summary_of(plan),
        "needs_sibyl": wording.needs_sibyl(plan),
        "figures": wording.figures_of(plan),
        "ticket_url": ticket_url_of(plan),
        "live_trading": settings.SIBYL_ALLOW_LIVE_TRADING,
        "has_approver": other_officers(plan.trader).exists(),
        **more,
    }
