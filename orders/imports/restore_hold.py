"""After a restore, block an account's orders until it has been compared with its venue.

Until then a repeated idempotency key looks new. Lifting the freeze does not end this hold.
"""

from datetime import datetime

from orders.models import Import, RestoreHold
from orders.venues.base import Venue
from sibyl.access.models import Account, User
from sibyl.access.roles import require_officer
from sibyl.core.audit import SIBYL, record
from sibyl.core.cache import cached_until_changed
from sibyl.core.errors import Conflict, Invalid
from sibyl.core.locks import write_lock


def require_compared(account: Account) -> None:
    if not account.is_demo and account.pk in _accounts_on_hold():
        detail = (
            f"Sibyl was restored from a backup, and {account} is not yet compared with its venue. "
            "If you sent this order before, it may be there. Repeat it later, with the same key."
        )
        raise Conflict("not_compared", detail)


@cached_until_changed
def _accounts_on_hold() -> frozenset[str]:
    return frozenset(RestoreHold.objects.values_list("account", flat=True))


def missing_since(job: Import) -> datetime | None:
    """How far back this job must read, if it is the discovery of an account on restore hold."""
    waiting = RestoreHold.objects.filter(account=job.account).first()
    return waiting.since if waiting and job.kind == Import.Kind.DISCOVERY else None


def discovery_finished(job: Import, venue: Venue) -> None:
    if job.rows_left_out or job.markets_left_out:
        return
    # A list of open orders says nothing of those that filled.
    if "finished" in venue.supports.discovery and (since := missing_since(job)):
        with write_lock():
            is_current = Import.objects.filter(pk=job.pk, holder=job.holder).exists()
            if is_current and job.since <= since:
                _end_wait(job.account, SIBYL, "Discovery has read the orders since the backup.")


def mark_compared(*, officer: User, account: Account, note: str) -> None:
    require_officer(officer)
    if not note.strip():
        raise Invalid("invalid_input", "Write what you saw at the venue.")
    with write_lock():
        _end_wait(account, officer, note)


def _end_wait(account: Account, actor: object, reason: str) -> None:
    if RestoreHold.objects.filter(account=account).delete()[0]:
        alert = f"{account} is compared with its venue"
        record("account_compared", actor=actor, subject=account, reason=reason, alert=alert)
