import json

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html

from riskguard.models import Decision
from sibyl.access.backoffice import RecordAdmin, amount_column


class ReasonFilter(admin.SimpleListFilter):
    """Django's own would read every decision to list the reasons. Refusals have an index."""

    title = parameter_name = "reason"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, str]]:
        refused = Decision.objects.filter(allowed=False).order_by("reason")
        return [(reason, reason) for reason in refused.values_list("reason", flat=True).distinct()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Decision]) -> QuerySet[Decision]:
        return queryset.filter(allowed=False, reason=self.value()) if self.value() else queryset


@admin.register(Decision)
class DecisionAdmin(RecordAdmin[Decision]):
    amounts = [amount_column("quantity"), amount_column("price"), amount_column("value")]
    list_display = ["at", "trader", "account", "side", "symbol", *amounts, "allowed", "reason"]
    list_filter = ["allowed", ReasonFilter, "profile", "mode", "account", "at"]
    list_select_related = ["trader", "account"]
    search_fields = ["id", "trader__username", "symbol", "reason", "client_order_id"]
    ordering = ["-at"]
    details = ["message", "strike", "profile", "mode", "released_at", "results", "judged_on"]

    def results(self, decision: Decision) -> str:
        return render_to_string("riskguard/_checks.html", {"checks": decision.checks})

    def judged_on(self, decision: Decision) -> str:
        return format_html("<pre>{}</pre>", json.dumps(decision.facts, indent=2))
