import json
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.html import format_html

from riskguard import freezes, limits
from riskguard.coverage import coverage_of
from riskguard.engine.facts import LIMIT_FIELDS
from riskguard.forms import HOURS, PRICE_RULES, LimitForm, ReasonForm, ScopedForm
from riskguard.in_force import limits_now_in_force
from riskguard.models import Assignment, Decision, Freeze, Limit, Profile, Rate
from riskguard.office import trial_url
from riskguard.wording import describe
from sibyl.access.backoffice import Act, EditableAdmin, RecordAdmin, actor, amount_column
from sibyl.access.models import User


class RuleAdmin(EditableAdmin[Any]):
    form = ReasonForm
    fixed_once_saved: list[str]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return self.fixed_once_saved if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        limits.save_rule(actor(request), obj, form.cleaned_data["reason"])


@admin.register(Profile)
class ProfileAdmin(RuleAdmin):
    list_display = ["name", "currency", "defaults"]
    # Stored totals are in the currency, so another currency needs another profile.
    fixed_once_saved = ["name", "currency"]
    fieldsets = [
        (None, {"fields": ["name", "currency", "day_starts_at", "time_zone"]}),
        (
            "Each trader's default limits",
            {"fields": LIMIT_FIELDS, "description": "Empty means no limit. A maximum of 0 blocks."},
        ),
        ("Prices", {"fields": [*PRICE_RULES]}),
        ("Hours", {"fields": [*HOURS], "description": "In the time zone above. Empty means none."}),
        ("This change", {"fields": ["reason"]}),
    ]

    def links(self, row: Profile) -> list[tuple[str, str]]:
        return [("Try other values", trial_url(row))]

    def defaults(self, profile: Profile) -> str:
        return describe(profile.limits)

    def save_model(self, request: HttpRequest, obj: Profile, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        _show_limits_in_force(request, Limit(profile=obj))


@admin.register(Assignment)
class AssignmentAdmin(RuleAdmin):
    list_display = ["account", "profile"]
    fields = ["account", "profile", "reason"]
    fixed_once_saved = ["account"]


def _remove_rate(officer: User, rate: Rate, reason: str) -> str:
    limits.remove_rate(officer, rate, reason)
    return "The rate is removed."


@admin.register(Rate)
class RateAdmin(RuleAdmin):
    list_display = ["asset", "profile", amount_column("rate")]
    fields = ["profile", "asset", "rate", "reason"]
    fixed_once_saved = ["profile", "asset"]
    acts = [Act("remove", "Remove", _remove_rate, asks=lambda rate: "Remove this rate?")]


def _remove_limit(officer: User, limit: Limit, reason: str) -> str:
    limits.remove_limit(officer, limit, reason)
    return f"The row is removed. {limits_now_in_force(limit)}"


def _show_limits_in_force(request: HttpRequest, limit: Limit) -> None:
    coverage = coverage_of(limit)
    has_gap = coverage.unmatched or coverage.inapplicable_limits
    messages.add_message(request, messages.WARNING if has_gap else messages.INFO, str(coverage))
    messages.info(request, str(limits_now_in_force(limit)))


@admin.display(description="covers")
def _covers(row: Limit | Freeze) -> str:
    return str(coverage_of(row))


@admin.register(Limit)
class LimitAdmin(EditableAdmin[Limit]):
    form = LimitForm
    list_display = ["__str__", "kind", "sets", _covers, "expires_at", "reason"]
    list_filter = ["profile", "account"]
    list_select_related = ["trader", "group"]
    search_fields = ["trader__username", "group__name", "symbol", "reason"]
    fieldsets = [
        (
            "Whom it covers",
            {
                "fields": ["profile", "trader", "group", "account", "symbol", "expires_at"],
                "description": "A row that names only a trader, or only a group, replaces the "
                "profile's defaults. With a trader and an end time it is an exception. Any other "
                "row is an extra cap on all the orders that it matches, added together.",
            },
        ),
        (
            "Limits",
            {"fields": LIMIT_FIELDS, "description": "Empty inherits. A maximum of 0 blocks."},
        ),
        ("This change", {"fields": ["reason"]}),
    ]
    acts = [Act("remove", "Remove", _remove_limit, asks=lambda limit: "Remove this row?")]

    def links(self, row: Limit) -> list[tuple[str, str]]:
        return [("Try other values", trial_url(row))]

    def sets(self, limit: Limit) -> str:
        return describe(limit.limits)

    def save_model(self, request: HttpRequest, obj: Limit, form: Any, change: bool) -> None:
        _show_limits_in_force(request, limits.set_limit(actor(request), obj))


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
    """A freeze is added and lifted, never rewritten: its row is the record of both."""

    form = ScopedForm
    list_display = ["__str__", "in_force", _covers, "reason", "author", "created_at", "lifted_at"]
    list_filter = [InForceFilter, "level"]
    search_fields = ["trader__username", "account__id", "symbol", "reason"]
    ordering = ["-id"]
    acts = [
        Act(
            "lift",
            "Lift",
            _lift,
            applies=lambda freeze: freeze.lifted_at is None,
            asks=lambda freeze: f"It was frozen because: “{freeze.reason}”. Lift it?",
        )
    ]

    def has_change_permission(self, request: HttpRequest, obj: Freeze | None = None) -> bool:
        return False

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
        """Without Django's "added successfully", which a repeated freeze is not."""
        return self.response_post_save_add(request, obj)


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
        return render_to_string("orders/_checks.html", {"checks": decision.checks})

    def judged_on(self, decision: Decision) -> str:
        return format_html("<pre>{}</pre>", json.dumps(decision.facts, indent=2))
