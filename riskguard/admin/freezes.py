from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from riskguard.admin.forms import ScopedForm
from riskguard.admin.limits import covers_column
from riskguard.models import Freeze
from riskguard.policy import freezes
from sibyl.access.backoffice import AdminAction, EditableAdmin, actor
from sibyl.access.models import User


def _lift(officer: User, freeze: Freeze, reason: str) -> str:
    freezes.lift(officer, freeze, reason)
    return "The freeze is lifted."


class InForceFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("active", "In force"), ("lifted", "Lifted")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Freeze]) -> QuerySet[Freeze]:
        state = self.value()
        return queryset.filter(lifted_at__isnull=state == "active") if state else queryset


@admin.register(Freeze)
class FreezeAdmin(EditableAdmin[Freeze]):
    """Officers can add and lift a freeze but not edit it, since its row records both events."""

    form = ScopedForm
    list_filter = [InForceFilter, "level"]
    search_fields = ["trader__username", "account__id", "symbol", "reason"]
    ordering = ["-id"]
    row_actions = [
        AdminAction(
            "lift",
            "Lift",
            _lift,
            applies=lambda freeze: freeze.lifted_at is None,
            asks=lambda freeze: f"It was frozen because: “{freeze.reason}”. Lift it?",
        )
    ]

    def has_change_permission(self, request: HttpRequest, obj: Freeze | None = None) -> bool:
        return False

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        record = ["reason", "author", "created_at", "lifted_at"]
        return ["__str__", "in_force", covers_column(), *record]

    def get_fieldsets(self, request: HttpRequest, obj: Freeze | None = None) -> Any:
        fields = ["trader", "account", "symbol", "mode", "level", "reason"]
        if obj:
            record = ["author", "created_at", "lifted_at", "lifted_by", "lift_reason"]
            return [(None, {"fields": fields + record})]
        hint = "Name nothing to freeze everyone. A freeze stops new orders and cancels none."
        return [(None, {"fields": fields, "description": hint})]

    @admin.display(boolean=True)
    def in_force(self, freeze: Freeze) -> bool:
        return freeze.lifted_at is None

    def save_model(self, request: HttpRequest, obj: Freeze, form: Any, change: bool) -> None:
        frozen, outcome = freezes.freeze_in_words(actor(request), **form.cleaned_data)
        obj.pk = frozen.pk
        messages.warning(request, outcome)

    def response_add(self, request: HttpRequest, obj: Freeze, *args: Any) -> HttpResponse:
        """Omit Django's "added successfully" message, which is untrue of a duplicate freeze."""
        return self.response_post_save_add(request, obj)
