import json

from django.contrib import admin
from django.template.loader import render_to_string
from django.utils.html import format_html

from riskguard.models import Decision
from sibyl.access.backoffice import RecordAdmin, amount_column


@admin.register(Decision)
class DecisionAdmin(RecordAdmin[Decision]):
    amounts = [amount_column("quantity"), amount_column("price"), amount_column("value")]
    list_display = ["at", "trader", "account", "side", "symbol", *amounts, "allowed", "reason"]
    list_filter = ["allowed", "reason", "profile", "mode", "account", "at"]
    list_select_related = ["trader", "account"]
    search_fields = ["id", "trader__username", "symbol", "reason", "client_order_id"]
    ordering = ["-at"]
    details = ["message", "strike", "profile", "mode", "released_at", "results", "judged_on"]

    def results(self, decision: Decision) -> str:
        return render_to_string("riskguard/_checks.html", {"checks": decision.checks})

    def judged_on(self, decision: Decision) -> str:
        return format_html("<pre>{}</pre>", json.dumps(decision.facts, indent=2))
