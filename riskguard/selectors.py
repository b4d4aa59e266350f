"""Stored rows as the engine's plain facts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet

from riskguard.engine import facts
from riskguard.engine.limits import InForce, Row, limits_in_force
from riskguard.engine.usage import MINUTE, day_start
from riskguard.models import DayTotal, Decision, Freeze, Level, Limit, Profile
from sibyl.access.models import Account, User
from sibyl.core.errors import Conflict, Invalid


def profile_named(name: str) -> Profile:
    profile = Profile.objects.filter(name__iexact=name).first()
    if profile is None:
        names = ", ".join(Profile.objects.order_by("name").values_list("name", flat=True))
        raise Invalid("unknown_profile", f"There is no profile “{name}”. There are: {names}.")
    return profile


def profile_of(account: Account) -> Profile:
    profile = Profile.objects.filter(assignments__account=account).first()
    if profile is None:
        raise Conflict("no_profile", f"A risk officer must give {account} a profile first.")
    return profile


def accounts_sharing_budgets(account: Account) -> QuerySet[Account]:
    profile = Profile.objects.filter(assignments__account=account)
    return Account.objects.filter(mode=account.mode, assignment__profile__in=profile)


def rules_of(profile: Profile) -> facts.Rules:
    return facts.Rules(
        currency=profile.currency,
        band_through_percent=profile.band_through_percent,
        band_away_percent=profile.band_away_percent,
        rates=dict(profile.rates.values_list("asset", "rate")),
    )


def start_of_day(profile: Profile, now: datetime) -> datetime:
    return day_start(now, profile.day_starts_at, ZoneInfo(profile.time_zone))


def current_limits(now: datetime) -> QuerySet[Limit]:
    limits = Limit.objects.select_related("trader", "group")
    return limits.filter(Q(expires_at=None) | Q(expires_at__gt=now))


def limit_rows(profile: Profile, trader: User, now: datetime) -> list[Row]:
    """The rows that can apply to this trader, oldest first."""
    theirs = Q(trader=trader) | Q(group__in=trader.groups.all()) | Q(trader=None, group=None)
    limits = current_limits(now).filter(theirs, profile=profile)
    return [as_row(limit, _traders_named_by(limit)) for limit in limits]


def as_row(limit: Limit, traders: frozenset[str] | None) -> Row:
    scope = facts.Scope(traders, limit.account_id, limit.symbol or None)
    return Row(limit.kind, limit.name, scope, limit.limits, limit.expires_at)


def limits_for(
    profile: Profile, trader: User, connection_id: str | None, symbol: str | None, now: datetime
) -> InForce:
    rows = limit_rows(profile, trader, now)
    return limits_in_force(profile.limits, rows, trader.username, connection_id, symbol, now)


def active_freezes() -> QuerySet[Freeze]:
    return Freeze.objects.filter(lifted_at=None).select_related("trader")


def as_fact(freeze: Freeze) -> facts.Freeze:
    scope = facts.Scope(_traders_named_by(freeze), freeze.account_id, freeze.symbol or None)
    return facts.Freeze(scope, freeze.level == Level.REDUCE_ONLY, str(freeze), freeze.reason)


def history_for(
    profile: Profile,
    account: Account,
    trader: User,
    in_force: InForce,
    working: Sequence[facts.Working],
    now: datetime,
) -> facts.History:
    """What these limits count. Other traders' rows are read only if a cap adds them in."""
    booked = Q(profile=profile, mode=account.mode)
    if all(cap.scope.traders == frozenset([trader.username]) for cap in in_force.caps):
        booked &= Q(trader=trader)
    totals = DayTotal.objects.filter(booked, charged_at__gte=start_of_day(profile, now))

    every_limit = [in_force.own, *(cap.limits for cap in in_force.caps)]
    window = timedelta(seconds=max(each.duplicate_window_seconds or 0 for each in every_limit))
    recent = Decision.objects.filter(booked, allowed=True, at__gt=now - max(MINUTE, window))

    place = ("trader__username", "account_id", "symbol")
    return facts.History(
        totals=[facts.Total(*row) for row in totals.values_list(*place, "orders", "value")],
        recent=[
            facts.Admission(*row)
            for row in recent.values_list(*place, "side", "quantity", "price", "at")
        ],
        working=working,
    )


def _traders_named_by(row: Limit | Freeze) -> frozenset[str] | None:
    if isinstance(row, Limit) and row.group:
        return frozenset(row.group.user_set.values_list("username", flat=True))
    return frozenset([row.trader.username]) if row.trader else None
