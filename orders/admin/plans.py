from django.contrib import admin
from django.template.loader import render_to_string
from django.urls import reverse

from orders.execution.confirmation import cancel_phrase_for, check_phrase
from orders.models import Plan
from orders.models.plans import PlanStatus
from orders.plans import control, wording
from sibyl.access.backoffice import AdminAction, RecordAdmin, amount_column
from sibyl.access.models import User
from sibyl.core.templatetags.formats import amount


def _pause(officer: User, plan: Plan, answer: str) -> str:
    return control.pause_plan(user=officer, plan=plan).detail


def _resume(officer: User, plan: Plan, answer: str) -> str:
    plan = control.resume_plan(user=officer, plan=plan)
    return f"{plan} is {plan.status}. {plan.detail}"


def _cancel_question(plan: Plan) -> str:
    left = f" {amount(plan.holding)} {plan.base} will be left with no exit." * bool(plan.holding)
    return (
        f"{plan.trader}'s plan on {plan.account} ({plan.account.mode.upper()}) sends no more "
        f"orders, and those at the venue are canceled.{left} Type: {cancel_phrase_for(plan.symbol)}"
    )


def _cancel(officer: User, plan: Plan, phrase: str) -> str:
    check_phrase(phrase, cancel_phrase_for(plan.symbol))
    review = control.review_cancel(user=officer, plan=plan)
    plan = control.confirm_cancel(user=officer, plan=plan, cancel_id=review.pk, phrase=phrase)
    rest = " Sibyl keeps canceling its orders until they have ended." * plan.is_under_way
    return f"{plan} is {plan.status}.{rest}"


@admin.register(Plan)
class PlanAdmin(RecordAdmin[Plan]):
    terms = ["kind", "side", amount_column("quantity"), "symbol"]
    list_display = ["created_at", "trader", "account", *terms, "status", amount_column("filled")]
    list_filter = ["status", "kind", "account", "created_at"]
    list_select_related = ["trader", "account"]
    search_fields = ["id", "trader__username", "symbol"]
    details = ["summary", "detail", "unprotected_since", "approver", "decision", "timeline"]
    view_on_site = False
    row_actions = [
        AdminAction("pause", "Pause", _pause, lambda plan: plan.status == PlanStatus.WORKING),
        AdminAction("resume", "Resume", _resume, lambda plan: plan.status == PlanStatus.PAUSED),
        AdminAction(
            "cancel",
            "Cancel plan",
            _cancel,
            applies=lambda plan: plan.is_running,
            asks=_cancel_question,
            answer_label="Phrase",
        ),
    ]

    def links(self, row: Plan) -> list[tuple[str, str]]:
        if row.status == PlanStatus.AWAITING_APPROVAL:
            return [("Approve or decline…", reverse("plan-approval", args=[row.pk]))]
        return [("Its page and orders", row.get_absolute_url())]

    def summary(self, plan: Plan) -> str:
        return " ".join(wording.summary_of(plan))

    def timeline(self, plan: Plan) -> str:
        events = plan.events.select_related("actor")
        return render_to_string("orders/_timeline.html", {"events": events})
