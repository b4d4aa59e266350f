"""Change profiles and limits. Each change applies from the next order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from django.db.models import Model, QuerySet
from django.utils import timezone

from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import Row, loosens, looser_fields
from riskguard.models import Assignment, DayTotal, Limit, Profile, Rate
from riskguard.policy import selectors
from riskguard.policy.coverage import resolve_symbol
from sibyl.access.models import DEMO, Account, User
from sibyl.access.roles import require_officer
from sibyl.access.users import other_officers
from sibyl.core.audit import record_change, stored_values
from sibyl.core.errors import Forbidden, Invalid
from sibyl.core.locks import write_lock

OWN_LIMITS = "This would loosen your own limits. Ask another risk officer to do it."
BANDS = ("band_through_percent", "band_away_percent", "option_band_percent")


def set_limit(officer: User, limit: Limit) -> Limit:
    """Save a limit row. A new permanent row replaces the existing one for the same scope."""
    if limit.limits == Limits():
        raise Invalid("invalid_input", "Set at least one limit, or remove the row.")
    with write_lock():
        if limit.pk is None and limit.expires_at is None:
            limit.pk = _permanent_row_id(limit)
            limit._state.adding = limit.pk is None
        limit.full_clean()
        resolve_symbol(limit)
        with _audited(officer, limit, limit.reason), _not_loosening_own_limits(officer):
            limit.save()
    return limit


def remove_limit(officer: User, limit: Limit, reason: str) -> None:
    with write_lock(), _audited(officer, limit, reason), _not_loosening_own_limits(officer):
        Limit.objects.filter(pk=limit.pk).delete()


def save_rule(officer: User, rule: Profile | Assignment | Rate, reason: str) -> None:
    with write_lock(), _audited(officer, rule, reason):
        _refuse_increase_for_its_author(officer, rule)
        if isinstance(rule, Assignment):
            _require_same_currency(rule)
        rule.save()


def remove_rate(officer: User, rate: Rate, reason: str) -> None:
    with write_lock(), _audited(officer, rate, reason):
        _refuse_increase_for_its_author(officer, rate)
        Rate.objects.filter(pk=rate.pk).delete()


def _require_same_currency(assignment: Assignment) -> None:
    """Refuse to change a traded account's currency, in which its positions' costs are stored."""
    was = Profile.objects.filter(assignments__account=assignment.account).first()
    if (
        was is None
        or was.currency == assignment.profile.currency
        or assignment.account.is_gate_only
    ):
        return
    has_books = assignment.account.ledgers.exclude(opened_at=None).exists()
    if has_books or DayTotal.objects.filter(account=assignment.account).exists():
        detail = (
            f"{assignment.account} has traded or kept books in {was.currency}, "
            "so its profile must be in that."
        )
        raise Invalid("other_currency", detail)


def _permanent_row_id(limit: Limit) -> int | None:
    same_scope = Limit.objects.filter(
        profile=limit.profile,
        trader=limit.trader,
        group=limit.group,
        account=limit.account,
        symbol=limit.symbol,
        expires_at=None,
    )
    return same_scope.values_list("pk", flat=True).first()


def _traders_under(rule: Model) -> QuerySet[User]:
    """Return the traders whose orders a shared rule affects."""
    if isinstance(rule, Assignment):
        accounts = Account.objects.filter(pk=rule.account_id)
    else:
        accounts = Account.objects.filter(assignment__profile=getattr(rule, "profile_id", rule.pk))
    traders = User.objects.filter(is_trader=True)
    return (
        traders if accounts.filter(venue=DEMO).exists() else traders.filter(accounts__in=accounts)
    )


def _refuse_increase_for_its_author(officer: User, rule: Profile | Assignment | Rate) -> None:
    """Refuse a change that may loosen the officer's own limits, if an unaffected officer exists."""
    traders = _traders_under(rule)
    has_stake = _may_loosen(rule) and traders.filter(pk=officer.pk).exists()
    if has_stake and other_officers(officer).exclude(pk__in=traders).exists():
        raise Forbidden("own_limits", OWN_LIMITS)


def _may_loosen(rule: Profile | Assignment | Rate) -> bool:
    """Assume that any change loosens the rule, except a tighter limit or a narrower price band."""
    if not isinstance(rule, Profile):
        return True
    if (stored := Profile.objects.filter(pk=rule.pk).first()) is None:
        return False
    was, now = selectors.rules_of(stored), selectors.rules_of(rule)
    widths = {band: (getattr(now, band), getattr(was, band)) for band in BANDS}
    narrowed = {
        band: old for band, (new, old) in widths.items() if None not in (new, old) and new < old
    }
    return replace(now, **narrowed) != was or any(looser_fields(stored.limits, [rule.limits]))


@contextmanager
def _audited(officer: User, row: Model, reason: str) -> Iterator[None]:
    require_officer(officer)
    before = stored_values(row)
    is_shared = not (isinstance(row, Limit) and (row.trader or row.group))
    is_own = is_shared and _traders_under(row).filter(pk=officer.pk).exists()
    yield
    # A shared rule may apply to every officer, so its change cannot always be left to another
    # officer. Alert the others instead.
    tell_others = is_own and other_officers(officer).exists()
    alert = f"{officer} changed limits that apply to their own orders" * tell_others
    kind = f"{row._meta.model_name}_changed"
    record_change(kind, row, actor=officer, before=before, reason=reason, alert=alert)


@contextmanager
def _not_loosening_own_limits(officer: User) -> Iterator[None]:
    """Roll back a change that raises the officer's own limits, if another officer exists."""
    if not other_officers(officer).exists():
        yield
        return
    now = timezone.now()

    def own_rows(profile: Profile) -> list[Row]:
        rows = selectors.current_rows(profile, now)
        return [row for row in rows if officer.username in (row.scope.traders or ())]

    before = {profile: own_rows(profile) for profile in Profile.objects.all()}
    yield
    for profile, rows in before.items():
        if loosens(profile.limits, rows, own_rows(profile), officer.username, now):
            raise Forbidden("own_limits", OWN_LIMITS)
