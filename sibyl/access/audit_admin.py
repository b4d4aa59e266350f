"""The audit trail and the alert outbox in the admin."""

import json

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.urls import URLPattern, path
from django.utils.html import format_html_join

from sibyl.access.backoffice import RecordAdmin, officer_of
from sibyl.core.models import Alert, AuditEvent
from sibyl.core.spreadsheets import csv_download

COLUMNS = ["id", "at", "kind", "actor", "subject", "reason", "before", "after"]


@admin.register(AuditEvent)
class AuditEventAdmin(RecordAdmin[AuditEvent]):
    list_display = ["at", "kind", "actor", "subject", "reason"]
    details = ["changes"]
    list_filter = ["kind", "at"]
    search_fields = ["kind", "actor", "subject", "reason"]
    ordering = ["-id"]
    change_list_template = "admin/audit_list.html"

    def changes(self, event: AuditEvent) -> str:
        pairs = {
            name: (event.before.get(name), event.after.get(name))
            for name in event.before | event.after
        }
        changed = ((name, old, new) for name, (old, new) in pairs.items() if old != new)
        return format_html_join("", "{}: {} → {}<br>", changed)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.export)
        return [path("export.csv", view, name="audit-export"), *super().get_urls()]

    def export(self, request: HttpRequest) -> StreamingHttpResponse:
        """Every event that the list's search and filters match."""
        officer_of(request)
        try:
            events = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise BadRequest from None
        return csv_download("sibyl-audit.csv", COLUMNS, map(_cells, events.iterator()))


def _cells(event: AuditEvent) -> list[str]:
    values = [json.dumps(each, ensure_ascii=False) for each in (event.before, event.after)]
    return [
        str(event.pk),
        event.at.isoformat(),
        event.kind,
        event.actor,
        event.subject,
        event.reason,
        *values,
    ]


@admin.register(Alert)
class AlertAdmin(RecordAdmin[Alert]):
    list_display = ["title", "raised_at", "outcome", "attempts", "next_attempt_at"]
    details = ["event"]
    list_select_related = ["event"]
    search_fields = ["title"]
    ordering = ["-id"]

    def raised_at(self, alert: Alert) -> object:
        return alert.event.at
