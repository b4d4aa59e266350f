"""Freezing and lifting. Doing either twice changes nothing."""

from typing import Any

from django.utils import timezone

from riskguard.models import Freeze, Level, Strike
from riskguard.selectors import active_freezes
from sibyl.access.models import Account, User
from sibyl.access.tokens import require_officer
from sibyl.access.users import other_officers
from sibyl.core.audit import record_change, stored_values
from sibyl.core.errors import Forbidden, required_text
from sibyl.core.locks import write_lock


def freeze(officer: User, **terms: Any) -> Freeze:
    return impose(author=require_officer(officer).username, **terms)


def impose(
    *,
    author: str,
    reason: str,
    trader: User | None = None,
    account: Account | None = None,
    symbol: str = "",
    mode: str = "",
    level: str = Level.HALT,
) -> Freeze:
    """Freeze, for an officer, the shell or the gate itself."""
    reason = required_text(reason, "reason")
    scope = {"trader": trader, "account": account, "symbol": symbol, "mode": mode, "level": level}
    with write_lock():
        if existing := active_freezes().filter(**scope).first():
            return existing
        frozen = Freeze.objects.create(author=author, reason=reason, **scope)
        record_change("frozen", frozen, actor=author, before={}, reason=reason, alert=str(frozen))
    return frozen


def lift(officer: User, frozen: Freeze, reason: str) -> Freeze:
    require_officer(officer)
    with write_lock():
        frozen.refresh_from_db()
        if frozen.lifted_at:
            return frozen
        if frozen.trader == officer and other_officers(officer).exists():
            raise Forbidden("own_freeze", "This freeze is on you. Ask another officer to lift it.")
        before = stored_values(frozen)
        frozen.lifted_at = timezone.now()
        frozen.lifted_by, frozen.lift_reason = officer.username, reason
        frozen.save()
        strikes = Strike.objects.filter(trader=frozen.trader)
        (strikes.filter(mode=frozen.mode) if frozen.mode else strikes).delete()
        details = {"actor": officer, "reason": reason, "alert": "A freeze was lifted"}
        record_change("freeze_lifted", frozen, before=before, **details)
    return frozen
