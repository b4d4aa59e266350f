from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest

from riskguard.admin.forms import HOURS, PRICE_RULES, LimitForm, ReasonForm
from riskguard.admin.pages import trial_url
from riskguard.engine.limit_table import LIMIT_FIELDS
from riskguard.models import Assignment, Freeze, Limit, Profile, Rate
from riskguard.policy import limits
from riskguard.policy.coverage import Coverages, coverage_of
from riskguard.policy.in_force import limits_now_in_force
from riskguard.policy.labels import describe
from sibyl.access.backoffice import AdminAction, EditableAdmin, actor, amount_column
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
    row_actions = [
        AdminAction("remove", "Remove", _remove_rate, asks=lambda rate: "Remove this rate?")
    ]


def _remove_limit(officer: User, limit: Limit, reason: str) -> str:
    limits.remove_limit(officer, limit, reason)
    return f"The row is removed. {limits_now_in_force(limit)}"


def _show_limits_in_force(request: HttpRequest, limit: Limit) -> None:
    coverage = coverage_of(limit)
    has_gap = coverage.unmatched or coverage.inapplicable_limits
    messages.add_message(request, messages.WARNING if has_gap else messages.INFO, str(coverage))
    messages.info(request, str(limits_now_in_force(limit)))


def covers_column() -> Callable[[Limit | Freeze], str]:
    """A column for one request."""
    coverages = Coverages()

    def covers(row: Limit | Freeze) -> str:
        return str(coverages.of(row))

    return covers


@admin.register(Limit)
class LimitAdmin(EditableAdmin[Limit]):
    form = LimitForm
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
    row_actions = [
        AdminAction("remove", "Remove", _remove_limit, asks=lambda limit: "Remove this row?")
    ]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return ["__str__", "kind", "sets", covers_column(), "expires_at", "reason"]

    def links(self, row: Limit) -> list[tuple[str, str]]:
        return [("Try other values", trial_url(row))]

    def sets(self, limit: Limit) -> str:
        return describe(limit.limits)

    def save_model(self, request: HttpRequest, obj: Limit, form: Any, change: bool) -> None:
        _show_limits_in_force(request, limits.set_limit(actor(request), obj))
