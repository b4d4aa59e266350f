"""The officer's overview: limits that are nearly used up, and gaps in the configuration."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from riskguard import plugins
from riskguard.engine.facts import Budget, Exposure, Scope
from riskguard.engine.headroom import Headroom, headroom_in
from riskguard.engine.limit_table import LIMIT_FIELDS, LIMITS, Limits
from riskguard.engine.limits import Kind, Row, differences, limits_in_force
from riskguard.models import Assignment, Profile, TraderUsage
from riskguard.models.scoped import place_in_words
from riskguard.policy import selectors
from riskguard.policy.coverage import Coverages
from riskguard.usage import queries
from sibyl.access.backoffice import admin_url
from sibyl.access.models import Account
from sibyl.core.amounts import exact
from sibyl.core.models import Alert

NEAR_PERCENT = 80

# Each returns the data for every account that shares budgets with the given one.
WorkingOn = Callable[[Account], queries.CountWorking]
ExposuresOn = Callable[[Account], Sequence[Exposure]]


@dataclass(frozen=True)
class NearLimit:
    who: str
    profile: str
    mode: str
    title: str
    headroom: Headroom
    # None if the usage is unknown or the limit is 0.
    percent: int | None


@exact
def near_limits(working_on: WorkingOn, exposures_on: ExposuresOn) -> list[NearLimit]:
    """List the traders and caps at 80% of a limit or more, or whose usage is unknown.

    Unknown usage comes first, then the highest percentage.
    """
    now, found = timezone.now(), []
    assigned = Assignment.objects.select_related("account", "profile")
    for (name, mode), each in {(a.profile_id, a.account.mode): a for a in assigned}.items():
        working, exposures = working_on(each.account), partial(exposures_on, each.account)
        for budget in _budgets(each.profile, mode, working, exposures, now):
            for field in (field for field, spec in LIMITS.items() if spec.used_by):
                headroom = headroom_in(budget, field)
                if headroom and _is_near(headroom):
                    percent = (
                        int(headroom.used * 100 // headroom.limit)
                        if headroom.used and headroom.limit
                        else None
                    )
                    found.append(
                        NearLimit(budget.name, name, mode, LIMITS[field].label, headroom, percent)
                    )
    return sorted(found, key=lambda near: (near.percent is not None, -(near.percent or 0)))


def _is_near(headroom: Headroom) -> bool:
    return headroom.used is None or (
        headroom.used > 0 and headroom.used * 100 >= headroom.limit * NEAR_PERCENT
    )


def gaps() -> Iterator[tuple[str, str | None]]:
    """Yield each missing or broken setting, with the URL of the admin page for it, if any."""
    if not settings.SIBYL_ALERT_URLS:
        yield "Alerts go nowhere. Set SIBYL_ALERT_URLS on the server.", None
    if late := Alert.objects.filter(next_attempt_at__isnull=False, attempts__gt=0).count():
        yield f"Alerts not yet delivered: {late}.", reverse("admin:core_alert_changelist")
    for plugin in plugins.loaded():
        if not (health := plugin.health()).is_well:
            yield f"The check {plugin.name}: {health.words}", reverse("office-checks")
    limits, coverages = selectors.current_limits(timezone.now()), Coverages()
    for limit in limits.exclude(symbol=""):
        # Sibyl never knows a gate-only broker's symbols, so that warning would never clear.
        if (coverage := coverages.of(limit)).unmatched and not coverage.gate_only_accounts:
            yield f"{limit}. {coverage}", admin_url(limit)
    firm_caps = limits.filter(trader=None, group=None, account=None, symbol="")
    for profile in Profile.objects.filter(assignments__account__is_active=True).distinct():
        unset = [f for f in LIMIT_FIELDS if f.startswith("max_") and getattr(profile, f) is None]
        if unset:
            names = ", ".join(LIMITS[field].label.lower() for field in unset)
            yield f"{profile} sets no limit on: {names}.", admin_url(profile)
        for field in ("require_confirmation", "auto_freeze", "check_anomaly"):
            if not getattr(profile, field):
                yield f"{profile} has “{LIMITS[field].label}” turned off.", admin_url(profile)
        if not firm_caps.filter(profile=profile).exists():
            add = reverse("admin:riskguard_limit_add", query={"profile": profile.pk})
            yield f"{profile} has no cap on the whole firm.", add


def _budgets(
    profile: Profile,
    mode: str,
    working: queries.CountWorking,
    exposures: Callable[[], Sequence[Exposure]],
    now: datetime,
) -> list[Budget]:
    """Return a budget for each trader, named after the trader, and then one for each cap."""
    rows = selectors.current_rows(profile, now)
    usages = TraderUsage.objects.filter(profile=profile, mode=mode)
    traders = {*usages.values_list("trader__username", flat=True)}
    traders |= {trader for trader, *_ in working(None, frozenset())}
    limited = [
        (name, Scope(frozenset([trader])), limits)
        for trader in sorted(traders)
        for name, limits in _own_limits(profile, rows, trader, now)
    ]
    limited += [(row.name, row.scope, row.limits) for row in rows if row.kind == Kind.CAP]
    rules = selectors.rules_of(profile)
    budgets = queries.measure(profile.pk, mode, None, limited, working, rules, now)
    return queries.with_exposures(budgets, [scope for _, scope, _ in limited], exposures)


def _own_limits(
    profile: Profile, rows: Sequence[Row], trader: str, now: datetime
) -> Iterator[tuple[str, Limits]]:
    """Yield the trader's usual limits, then those that exceptions change per account or market."""
    usual = limits_in_force(profile.limits, rows, trader, None, None, now).own
    yield trader, usual
    places = dict.fromkeys(
        (row.scope.connection_id, row.scope.symbol)
        for row in rows
        if row.kind == Kind.EXCEPTION and trader in (row.scope.traders or ())
    )
    for account_id, symbol in places:
        there = limits_in_force(profile.limits, rows, trader, account_id, symbol, now).own
        yield trader + place_in_words(symbol, account_id), differences(there, usual)
