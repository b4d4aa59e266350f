"""Ledger entries and breaks, which nobody can edit or delete."""

from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html_join

from orders.models import Break, Entry
from orders.reconciliation.adjustments import reverse_entry
from sibyl.access.backoffice import AdminAction, RecordAdmin, admin_url, amount_column
from sibyl.access.models import User
from sibyl.core.templatetags.formats import amount


def _reverse(officer: User, entry: Entry, note: str) -> str:
    reverse_entry(officer=officer, entry=entry, note=note)
    return "The entry is reversed. It stays in the ledger, beside its reversal."


@admin.register(Entry)
class EntryAdmin(RecordAdmin[Entry]):
    list_display = ["id", "at", "ledger", "what", amount_column("quantity"), "asset", "author"]
    list_filter = ["kind", "ledger__account", "at"]
    list_select_related = ["ledger__trader"]
    search_fields = ["asset", "note", "author"]
    ordering = ["-id"]
    details = [
        "note",
        "legs",
        "giver",
        "receiver",
        amount_column("cost"),
        amount_column("rate"),
        "other_account",
        "fill",
        "of_break",
        "reverses",
        "reversed_by",
        "recorded_at",
        "hash",
    ]
    row_actions = [
        AdminAction(
            "reverse",
            "Reverse",
            _reverse,
            applies=lambda entry: entry.can_be_reversed and not entry.reversals.exists(),
            asks=lambda entry: (
                "This adds an opposite entry. If the books then differ from the venue, "
                "the next comparison opens a break."
            ),
        )
    ]

    @admin.display(description="kind")
    def what(self, entry: Entry) -> str:
        return f"Reversed {entry.kind}" if entry.reverses_id else entry.get_kind_display()

    def legs(self, entry: Entry) -> str:
        legs = ((book.replace("_", " "), amount(size), asset) for book, asset, size in entry.legs)
        return format_html_join("", "<div>{}: {} {}</div>", legs)

    def reversed_by(self, entry: Entry) -> str:
        reversals = ((admin_url(each), each.pk, each.note) for each in entry.reversals.all())
        return format_html_join("", '<a href="{}">Entry {}</a>: {}', reversals) or "-"


@admin.register(Break)
class BreakAdmin(RecordAdmin[Break]):
    list_display = ["found_at", "ledger", amount_column("quantity"), "asset", "status", "is_dust"]
    list_filter = ["status", "ledger__account", "is_dust"]
    list_select_related = ["ledger"]
    search_fields = ["asset", "explanation"]
    details = [amount_column("unexplained"), "explanation", "explained_by", "explained_at"]

    def links(self, row: Break) -> list[tuple[str, str]]:
        entries = reverse("admin:orders_entry_changelist", query={"of_break": row.pk})
        explain = [("Explain…", reverse("office-explain", args=[row.pk]))]
        return explain * (row.status == Break.Status.OPEN) + [("Its entries", entries)]
