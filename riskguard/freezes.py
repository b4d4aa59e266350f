"""Freezing and lifting. Doing either twice changes nothing."""

from django.utils import timezone

from riskguard.models import Freeze, Level
from riskguard.selectors import active_freezes
from sibyl.access.models import Account, User
from sibyl.access.tokens import require_officer
from sibyl.access.users import other_officers
from sibyl.core.audit import record_change, stored_values
from sibyl.core.errors import Forbidden, Invalid
from sibyl.core.locks import write_lock


def freeze(
    officer: User,
    *,
    reason: str,
    trader: User | None = None,
    account: Account | None = None,
    symbol: str = "",
    level: str = Level.HALT,
) -> Freeze:
    require_officer(officer)
    if not (reason := reason.strip()):
        raise Invalid("invalid_input", "A freeze needs a reason.")
    scope = {"trader": trader, "account": account, "symbol": symbol, "level": level}
    with write_lock():
        if existing := active_freezes().filter(**scope).first():
            return existing
        created = Freeze.objects.create(author=officer.username, reason=reason, **scope)
        record_change("frozen", created, actor=officer, before={}, reason=reason)
    return created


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
        record_change("freeze_lifted", frozen, actor=officer, before=before, reason=reason)
    return frozen
