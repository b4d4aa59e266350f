"""What needs an officer's eye."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from riskguard import history, plugins, selectors
from riskguard.engine.facts import LIMIT_FIELDS, Budget, Scope, Working
from riskguard.engine.limits import Kind, limits_in_force
from riskguard.engine.usage import day_start
from riskguard.models import Book, Profile
from riskguard.standing import Room, room_in
from riskguard.wording import TITLES
from sibyl.access.backoffice import admin_url
from sibyl.access.models import Account
from sibyl.core.amounts import exact
from sibyl.core.models import Alert

NEAR_PERCENT = 80
# Not the rates, which clear by themselves within a minute.
SLOW_LIMITS = ("max_daily_value", "max_orders_per_day", "max_open_orders")

WorkingOn = Callable[[QuerySet[Account]], Sequence[Working]]


@dataclass(frozen=True)
class NearLimit:
    who: str
    profile: str
    mode: str
    title: str
    room: Room
    percent: int


@exact
def near_limits(working_on: WorkingOn) -> list[NearLimit]:
    """Traders and caps that have used four fifths of a limit, the fullest first."""
    now, found = timezone.now(), []
    for name, mode in Book.objects.values_list("profile", "mode").distinct():
        accounts = Account.objects.filter(mode=mode, assignment__profile=name)
        for budget in _budgets(Profile.objects.get(pk=name), mode, working_on(accounts), now):
            for field in SLOW_LIMITS:
                room = room_in(budget, field)
                if room and room.used and room.used * 100 >= room.limit * NEAR_PERCENT:
                    percent = int(room.used * 100 // room.limit) if room.left else 100
                    found.append(NearLimit(budget.name, name, mode, TITLES[field], room, percent))
    return sorted(found, key=lambda near: -near.percent)


def gaps() -> Iterator[tuple[str, str | None]]:
    """What is not set or not working, and where to mend it."""
    if not settings.SIBYL_ALERT_URLS:
        yield "Alerts go nowhere. Set SIBYL_ALERT_URLS on the server.", None
    if late := Alert.objects.filter(next_attempt_at__isnull=False, attempts__gt=0).count():
        yield f"Alerts not yet delivered: {late}.", reverse("admin:core_alert_changelist")
    for plugin in plugins.loaded():
        if not (health := plugin.health()).is_well:
            yield f"The check {plugin.name}: {health.words}", reverse("office-checks")
    firm_caps = selectors.current_limits(timezone.now()).filter(
        trader=None, group=None, account=None, symbol=""
    )
    for profile in Profile.objects.filter(assignments__account__is_active=True).distinct():
        unset = [f for f in LIMIT_FIELDS if f.startswith("max_") and getattr(profile, f) is None]
        if unset:
            names = ", ".join(TITLES[field].lower() for field in unset)
            yield f"{profile} sets no limit on: {names}.", admin_url(profile)
        for field in ("require_confirmation", "auto_freeze", "check_anomaly"):
            if not getattr(profile, field):
                yield f"{profile} has “{TITLES[field]}” turned off.", admin_url(profile)
        if not firm_caps.filter(profile=profile).exists():
            add = reverse("admin:riskguard_limit_add", query={"profile": profile.pk})
            yield f"{profile} has no cap on the whole firm.", add


def _budgets(
    profile: Profile, mode: str, working: Sequence[Working], now: datetime
) -> list[Budget]:
    """Each trader's own, under the trader's name, and then each cap."""
    rows, named = selectors.current_rows(profile, now), []
    books = Book.objects.filter(profile=profile, mode=mode)
    for trader in books.values_list("trader__username", flat=True):
        own = limits_in_force(profile.limits, rows, trader, None, None, now).own
        named.append((trader, Scope(frozenset([trader])), own))
    named += [(row.name, row.scope, row.limits) for row in rows if row.kind == Kind.CAP]
    scopes = [scope for _, scope, _ in named]
    day = day_start(now, selectors.rules_of(profile))
    used = history.usages(profile.pk, mode, None, scopes, working, day)
    return [Budget(name, limits, use) for (name, _, limits), use in zip(named, used, strict=True)]
