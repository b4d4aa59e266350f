"""Load stored profiles, limits and freezes, and convert them to the engine's dataclasses."""

from dataclasses import replace
from datetime import datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet

from riskguard.engine import facts
from riskguard.engine.limits import InForce, Row, limits_in_force
from riskguard.models import Assignment, Freeze, Level, Limit, Profile, Rate
from sibyl.access.models import Account, User
from sibyl.core.compiled import compiled, first
from sibyl.core.errors import Conflict, Invalid


def profile_named(name: str) -> Profile:
    profile = Profile.objects.filter(name__iexact=name).first()
    if profile is None:
        names = ", ".join(Profile.objects.order_by("name").values_list("name", flat=True))
        raise Invalid("unknown_profile", f"There is no profile “{name}”. There are: {names}.")
    return profile


def profile_of(account: Account) -> Profile:
    profile = first(_profiles_of(account.pk))
    if profile is None:
        raise Conflict("no_profile", f"A risk officer must give {account} a profile first.")
    return profile


@compiled
def _profiles_of(account_id: str) -> QuerySet[Profile]:
    return Profile.objects.filter(assignments__account=account_id)


def accounts_sharing_budgets(account_id: str, mode: str) -> QuerySet[Account]:
    profile = Assignment.objects.filter(account=account_id).values("profile")
    return Account.objects.filter(mode=mode, assignment__profile__in=profile).order_by()


@compiled
def _rates(profile_id: str) -> QuerySet[Rate, tuple[str, Decimal]]:
    return Rate.objects.filter(profile=profile_id).values_list("asset", "rate")


def rules_of(profile: Profile) -> facts.Rules:
    return facts.Rules(
        currency=profile.currency,
        band_through_percent=profile.band_through_percent,
        band_away_percent=profile.band_away_percent,
        rates=dict(_rates(profile.pk)),
        option_band_percent=profile.option_band_percent,
        duplicates_ignore_price=profile.duplicates_ignore_price,
        zone=ZoneInfo(profile.time_zone),
        day_starts_at=profile.day_starts_at,
        quiet_hours=_span(profile.quiet_from, profile.quiet_until),
        session=_span(profile.session_opens, profile.session_closes),
        closed_on_weekends=profile.closed_on_weekends,
    )


def _span(start: time | None, end: time | None) -> tuple[time, time] | None:
    return None if start is None or end is None else (start, end)


def current_limits(now: datetime) -> QuerySet[Limit]:
    limits = Limit.objects.select_related("trader", "group")
    return limits.filter(Q(expires_at=None) | Q(expires_at__gt=now))


def limit_rows(profile: Profile, trader: User, now: datetime) -> list[Row]:
    """The rows that can apply to this trader, oldest first."""
    limits = _limits_on(profile.pk, trader.pk, now)
    return [as_row(limit, _traders_named_by(limit)) for limit in limits]


@compiled
def _limits_on(profile_id: str, trader_id: int, now: datetime) -> QuerySet[Limit]:
    groups = User.groups.through.objects.filter(user=trader_id).values("group")
    theirs = Q(trader=trader_id) | Q(group__in=groups) | Q(trader=None, group=None)
    return current_limits(now).filter(theirs, profile=profile_id)


def every_row(profile: Profile) -> list[Row]:
    """Return all of a profile's rows, including expired ones. Temporary rows get `starts_at`."""
    return [
        replace(
            as_row(limit, _traders_named_by(limit)), starts_at=limit.expires_at and limit.created_at
        )
        for limit in Limit.objects.filter(profile=profile).select_related("trader", "group")
    ]


def current_rows(profile: Profile, now: datetime) -> list[Row]:
    return [row for row in every_row(profile) if not row.has_expired(now)]


def as_row(limit: Limit, traders: frozenset[str] | None) -> Row:
    scope = facts.Scope(traders, limit.account_id, limit.symbol or None, limit.is_asset)
    return Row(limit.kind, limit.name, scope, limit.limits, limit.expires_at)


def limits_for(
    profile: Profile, trader: User, connection_id: str | None, symbol: str | None, now: datetime
) -> InForce:
    rows = limit_rows(profile, trader, now)
    return limits_in_force(profile.limits, rows, trader.username, connection_id, symbol, now)


def active_freezes() -> QuerySet[Freeze]:
    return Freeze.objects.filter(lifted_at=None).select_related("trader")


def freezes_on(account: Account) -> list[Freeze]:
    """The freezes that can cover an order on this account, oldest first."""
    return _freezes_on(account.pk, account.mode)


@compiled
def _freezes_on(account_id: str, mode: str) -> QuerySet[Freeze]:
    return active_freezes().filter(
        Q(account=None) | Q(account=account_id), Q(mode="") | Q(mode=mode)
    )


def as_fact(freeze: Freeze, account: Account) -> facts.Freeze:
    scope = facts.Scope(
        _traders_named_by(freeze), freeze.account_id, freeze.symbol or None, freeze.is_asset
    )
    is_reduce_only = freeze.level_on(account) == Level.REDUCE_ONLY
    return facts.Freeze(scope, is_reduce_only, freeze.describe_on(account), freeze.reason)


def _traders_named_by(row: Limit | Freeze) -> frozenset[str] | None:
    if isinstance(row, Limit) and row.group:
        return frozenset(row.group.user_set.values_list("username", flat=True))
    return frozenset([row.trader.username]) if row.trader else None
