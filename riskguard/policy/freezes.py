"""Impose and lift freezes. Both operations are idempotent."""

from typing import Any

from django.utils import timezone

from riskguard.models import Freeze, Strike
from riskguard.policy.coverage import coverage_of, resolve_symbol
from riskguard.policy.selectors import active_freezes
from sibyl.access.models import User
from sibyl.access.roles import require_officer
from sibyl.access.users import other_officers
from sibyl.core.audit import record_change, stored_values
from sibyl.core.errors import Forbidden, required_text
from sibyl.core.events import event_about, publish, state_of
from sibyl.core.locks import needs_write_lock, write_lock
from sibyl.core.models import EventType

IN_AN_EVENT = ("mode", "lifted_at")


def freeze(officer: User, **terms: Any) -> Freeze:
    return impose(author=require_officer(officer).username, **terms)


def freeze_in_words(officer: User, **terms: Any) -> tuple[Freeze, str]:
    """Freeze, and also return a message: what the freeze covers, or that it already existed."""
    with write_lock():
        if earlier := _in_force_like(Freeze(**terms)):
            require_officer(officer)
            since = f"{earlier.author}, {earlier.created_at:%Y-%m-%d %H:%M} UTC"
            return earlier, f"Nothing changed. {earlier} already: “{earlier.reason}” ({since})."
        frozen = freeze(officer, **terms)
    return frozen, f"{frozen}. {coverage_of(frozen)}"


def impose(*, author: str, reason: str, **scope: Any) -> Freeze:
    """Create a freeze for an officer, a shell command or the gate. `scope` holds Freeze fields."""
    frozen = Freeze(author=author, reason=required_text(reason, "reason"), **scope)
    with write_lock():
        if existing := _in_force_like(frozen):
            return existing
        resolve_symbol(frozen)
        frozen.save()
        details = {"actor": author, "reason": frozen.reason, "alert": str(frozen)}
        record_change("frozen", frozen, before={}, **details)
        _announce(frozen, EventType.FREEZE_CREATED)
    return frozen


def _in_force_like(other: Freeze) -> Freeze | None:
    """Return the active freeze with the same scope and level, if there is one."""
    same = ("trader", "account", "symbol", "mode", "level", "is_automatic")
    return active_freezes().filter(**{field: getattr(other, field) for field in same}).first()


def lift(officer: User, frozen: Freeze, reason: str) -> Freeze:
    require_officer(officer)
    with write_lock():
        frozen.refresh_from_db()
        if frozen.lifted_at:
            return frozen
        if frozen.trader == officer and other_officers(officer).exists():
            raise Forbidden("own_freeze", "Another officer must lift a freeze on your own trading.")
        mark_lifted(frozen, officer.username, reason, alert="A freeze was lifted")
        strikes = Strike.objects.filter(trader=frozen.trader)
        (strikes.filter(mode=frozen.mode) if frozen.mode else strikes).delete()
    return frozen


@needs_write_lock
def mark_lifted(frozen: Freeze, actor: str, reason: str, alert: str | None = None) -> None:
    before = stored_values(frozen)
    frozen.lifted_at, frozen.lifted_by, frozen.lift_reason = timezone.now(), actor, reason
    frozen.save()
    record_change("freeze_lifted", frozen, before=before, actor=actor, reason=reason, alert=alert)
    _announce(frozen, EventType.FREEZE_LIFTED)


def _announce(frozen: Freeze, type: EventType) -> None:
    account_id, trader_id, state = (
        frozen.account_id,
        frozen.trader_id,
        state_of(frozen, IN_AN_EVENT),
    )
    publish(event_about(frozen, type, account_id=account_id, trader_id=trader_id, state=state))
