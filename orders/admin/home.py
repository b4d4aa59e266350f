"""The officers' home page, and their queue of orders to resolve."""

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from orders.controls.kill_progress import unfinished_kill_reports
from orders.controls.limit_requests import waiting_requests
from orders.dashboard.account_health import Health, health_of_accounts
from orders.execution.exposure import exposures_to_show
from orders.imports.outside_trading import recent_outside_fills, recent_outside_orders
from orders.lifecycle.selectors import all_orders, orders_for_an_officer, working_orders
from orders.models import Kill, RestoreHold
from orders.models.plans import PlanStatus
from orders.models.statuses import Status
from orders.plans.selectors import all_plans, running_plans
from orders.reconciliation.breaks import open_breaks
from riskguard.admin import overview
from riskguard.admin.forms import QuickFreezeForm
from riskguard.models import Decision, Freeze
from riskguard.policy import freezes
from riskguard.policy.coverage import Coverages
from riskguard.policy.selectors import active_freezes
from sibyl.access.backoffice import AnswerForm, actor, admin_page, is_officer, officer_of
from sibyl.access.models import Account
from sibyl.access.users import recent_user_changes
from sibyl.core.errors import Problem
from sibyl.core.forms import show_problem

ROWS = 10


def home(request: HttpRequest, freeze_id: int | None = None) -> HttpResponse:
    """Show the home page. A POST lifts the freeze `freeze_id`, or without one imposes a freeze."""
    is_post = request.method == "POST"
    form = QuickFreezeForm(request.POST if is_post and freeze_id is None else None)
    try:
        if form.is_valid():
            _freeze(request, form)
        elif is_post and freeze_id is not None:
            _lift(request, freeze_id)
    except Problem as problem:
        if form.is_bound:
            show_problem(form, problem)
        else:
            messages.error(request, problem.detail)
    if is_post and not form.errors:
        return redirect("office")
    if not is_officer(request):
        return admin.site.index(request)

    unknown, breaks = orders_for_an_officer(), open_breaks(actor(request))
    reports = unfinished_kill_reports(actor(request))
    refusals = Decision.objects.filter(allowed=False).select_related("trader").order_by("-at")
    coverages = Coverages()
    context = {
        "freeze_form": form,
        "freezes": [(freeze, coverages.of(freeze)) for freeze in active_freezes()],
        "unfinished_kills": reports,
        "troubled": _troubled_accounts(request),
        "to_compare": RestoreHold.objects.order_by("pk"),
        "approvals": all_orders().filter(status=Status.AWAITING_APPROVAL).order_by("expires_at"),
        "plan_approvals": all_plans().filter(status=PlanStatus.AWAITING_APPROVAL),
        "stalled_plans": running_plans().filter(Q(is_alerted=True) | Q(status=PlanStatus.PAUSED))[
            :ROWS
        ],
        "requests": waiting_requests(),
        "finished_kills": Kill.objects.filter(freeze__in=active_freezes())
        .exclude(pk__in=[report.kill.pk for report in reports])
        .order_by("confirmed_at"),
        "unknown": unknown[:ROWS],
        "unknown_count": unknown.count(),
        "breaks": breaks[:ROWS],
        "break_count": breaks.count(),
        "outside_orders": recent_outside_orders()[:ROWS],
        "outside_fills": recent_outside_fills().order_by("-counted_at")[:ROWS],
        "inactive": Account.objects.filter(is_active=False, is_archived=False).exclude(
            connected_by=None
        ),
        "near": overview.near_limits(working_orders, exposures_to_show),
        "refusals": refusals[:ROWS],
        "user_changes": recent_user_changes(),
        "gaps": list(overview.gaps()),
    }
    return admin.site.index(request, context)


def queue(request: HttpRequest) -> HttpResponse:
    officer_of(request)
    orders = Paginator(orders_for_an_officer(), 50).get_page(request.GET.get("page"))
    context = {"orders": orders, "troubled": _troubled_accounts(request)}
    return admin_page(request, "admin/queue.html", "Orders that need an officer", **context)


def _troubled_accounts(request: HttpRequest) -> list[Health]:
    return [each for each in health_of_accounts(actor(request)) if each.troubles]


def _freeze(request: HttpRequest, form: QuickFreezeForm) -> None:
    messages.warning(request, freezes.freeze_in_words(officer_of(request), **form.cleaned_data)[1])


def _lift(request: HttpRequest, freeze_id: int) -> None:
    officer, form = officer_of(request), AnswerForm(request.POST)
    if form.is_valid():
        freezes.lift(officer, get_object_or_404(Freeze, pk=freeze_id), form.cleaned_data["answer"])
        messages.info(request, "The freeze is lifted.")
    else:
        messages.error(request, "Give a reason for lifting it, of up to 500 characters.")
