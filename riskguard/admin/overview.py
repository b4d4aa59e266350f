"""What needs an officer's eye."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from riskguard import plugins
from riskguard.engine.facts import Budget, Exposure, Scope, Working
from riskguard.engine.headroom import Headroom, headroom_in
from riskguard.engine.limit_table import LIMIT_FIELDS, LIMITS, Limits
from riskguard.engine.limits import Kind, Row, differences, limits_in_force
from riskguard.models import Assignment, Profile, TraderUsage
from riskguard.models.scoped import place_in_words
from riskguard.policy import selectors
from riskguard.policy.coverage import coverage_of
from riskguard.usage import queries
from sibyl.access.backoffice import admin_url
from sibyl.access.models import Account
from sibyl.core.amounts import exact
from sibyl.core.models import Alert

NEAR_PERCENT = 80

# Each gives what is on all the accounts that share this one's budgets.
WorkingOn = Callable[[Account], Sequence[Working]]
ExposuresOn = Callable[[Account], Sequence[Exposure]]


@dataclass(frozen=True)
class NearLimit:
    who: str
    profile: str
    mode: str
    title: str
    headroom: Headroom
    # None if the use is not known, or the limit is 0.
    percent: int | None


@exact
def near_limits(working_on: WorkingOn, exposures_on: ExposuresOn) -> list[NearLimit]:
    """Traders and caps that have, or may have, used four fifths of a limit, the fullest first."""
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
    """What is not set or not working, and where to mend it."""
    if not settings.SIBYL_ALERT_URLS:
        yield "Alerts go nowhere. Set SIBYL_ALERT_URLS on the server.", None
    if late := Alert.objects.filter(next_attempt_at__isnull=False, attempts__gt=0).count():
        yield f"Alerts not yet delivered: {late}.", reverse("admin:core_alert_changelist")
    for plugin in plugins.loaded():
        if not (health := plugin.health()).is_well:
            yield f"The check {plugin.name}: {health.words}", reverse("office-checks")
    limits = selectors.current_limits(timezone.now())
    for limit in limits.exclude(symbol=""):
        # A broker's names are never known, so the mark would stay here for good.
        if (coverage := coverage_of(limit)).unmatched and not coverage.gate_only_accounts:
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
    working: Sequence[Working],
    exposures: Callable[[], Sequence[Exposure]],
    now: datetime,
) -> list[Budget]:
    """Each trader's own, under the trader's name, and then each cap."""
    rows = selectors.current_rows(profile, now)
    usages = TraderUsage.objects.filter(profile=profile, mode=mode)
    traders = {*usages.values_list("trader__username", flat=True), *(w.trader for w in working)}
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
    """The trader's limits, then what an exception changes on one account or in some markets."""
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
