"""Load stored profiles, limits and freezes, and convert them to the engine's dataclasses."""

from dataclasses import replace
from datetime import datetime, time
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet

from riskguard.engine import facts
from riskguard.engine.limits import Row
from riskguard.models import Freeze, Level, Limit, Profile, Rate
from sibyl.access.models import Account
from sibyl.core.errors import Conflict, Invalid


def profile_named(name: str) -> Profile:
    profile = Profile.objects.filter(name__iexact=name).first()
    if profile is None:
        names = ", ".join(Profile.objects.order_by("name").values_list("name", flat=True))
        raise Invalid("unknown_profile", f"There is no profile “{name}”. There are: {names}.")
    return profile


def profile_of(account: Account) -> Profile:
    if (profile := Profile.objects.filter(assignments__account=account).first()) is None:
        raise no_profile(account)
    return profile


def no_profile(account: Account) -> Conflict:
    return Conflict("no_profile", f"A risk officer must give {account} a profile first.")


def rules_of(profile: Profile) -> facts.Rules:
    return facts.Rules(
        currency=profile.currency,
        band_through_percent=profile.band_through_percent,
        band_away_percent=profile.band_away_percent,
        rates=dict(Rate.objects.filter(profile=profile.pk).values_list("asset", "rate")),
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


def every_row(profile: Profile) -> list[Row]:
    """Return all of a profile's rows, including expired ones. Temporary rows get `starts_at`."""
    return _as_rows(Limit.objects.filter(profile=profile))


def current_rows(profile: Profile, now: datetime) -> list[Row]:
    return _as_rows(current_limits(now).filter(profile=profile))


def _as_rows(limits: QuerySet[Limit]) -> list[Row]:
    return [
        replace(
            as_row(limit, _traders_named_by(limit)), starts_at=limit.expires_at and limit.created_at
        )
        for limit in limits.select_related("trader", "group").prefetch_related("group__user_set")
    ]


def as_row(limit: Limit, traders: frozenset[str] | None) -> Row:
    scope = facts.Scope(traders, limit.account_id, limit.symbol or None, limit.is_asset)
    return Row(limit.kind, limit.name, scope, limit.limits, limit.expires_at)


def active_freezes() -> QuerySet[Freeze]:
    return Freeze.objects.filter(lifted_at=None).select_related("trader")


def as_fact(freeze: Freeze, account: Account) -> facts.Freeze:
    scope = facts.Scope(
        _traders_named_by(freeze), freeze.account_id, freeze.symbol or None, freeze.is_asset
    )
    is_reduce_only = freeze.level_on(account) == Level.REDUCE_ONLY
    return facts.Freeze(scope, is_reduce_only, freeze.describe_on(account), freeze.reason)


def _traders_named_by(row: Limit | Freeze) -> frozenset[str] | None:
    if isinstance(row, Limit) and row.group:
        return frozenset(user.username for user in row.group.user_set.all())
    return frozenset([row.trader.username]) if row.trader else None
