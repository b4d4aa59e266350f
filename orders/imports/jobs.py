"""Start and stop an account's imports. `orders.imports.worker` runs them."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from orders.lifecycle.selectors import where_given
from orders.models import Import, Kill
from orders.venues import venue_class, venue_for
from sibyl.access.models import Account, User
from sibyl.core.audit import record
from sibyl.core.errors import Conflict, Invalid
from sibyl.core.locks import needs_write_lock, write_lock

DISCOVERY_RANGE = timedelta(days=1)
MAX_DAYS = 3650


def set_discovery(*, user: User, account: Account, enabled: bool) -> Import:
    venue = venue_for(account, user)
    if enabled and not venue.supports.discovery:
        raise Invalid("not_supported", f"Sibyl cannot list outside orders at {venue.name}.")
    with write_lock():
        if enabled:
            _require_not_archived(account)
        job = job_of(account, Import.Kind.DISCOVERY)
        if job.is_on != enabled:
            restart(job, timezone.now() - DISCOVERY_RANGE)
            job.next_run_at = job.until if enabled else None
            record("discovery_switched", actor=user, subject=account, after={"enabled": enabled})
        job.save()
    return job


def discover_by_default(account: Account) -> None:
    """Switch discovery on for a live account, unless someone has ever switched it off."""
    stored = account.imports.filter(kind=Import.Kind.DISCOVERY)
    if account.is_live and venue_class(account.venue).supports.discovery and not stored.exists():
        with write_lock():
            if not stored.exists() and Account.objects.filter(pk=account.pk).exists():
                job = job_of(account, Import.Kind.DISCOVERY)
                restart(job, timezone.now() - DISCOVERY_RANGE)
                job.next_run_at = job.until
                job.save()


@needs_write_lock
def hurry_discovery(account: Account) -> None:
    """Start its next pass now, unless it is off or failing."""
    now, discovery = timezone.now(), account.imports.filter(kind=Import.Kind.DISCOVERY)
    discovery.filter(failures=0, next_run_at__gt=now).update(next_run_at=now)


def discoveries_in_scope(kill: Kill) -> QuerySet[Import]:
    """Discovery jobs that may still find an external order.

    A kill on one trader has none, as external orders belong to no trader.
    """
    scope = where_given(account=kill.account, account__mode=kill.mode)
    running = Import.objects.filter(kind=Import.Kind.DISCOVERY, next_run_at__isnull=False)
    return running.none() if kill.trader_id else running.filter(scope)


def start_history(*, account: Account, days: int, more_markets: Sequence[str] = ()) -> Import:
    """Import the fills of the last days. It replaces an import that is under way."""
    if account.is_demo or not venue_for(account, None).supports.history:
        raise Invalid("not_supported", f"{account} has no past fills to import.")
    if not 1 <= days <= MAX_DAYS:
        raise Invalid("invalid_input", f"Choose from 1 to {MAX_DAYS:,} days.", field="days")
    with write_lock():
        _require_not_archived(account)
        job = job_of(account, Import.Kind.HISTORY)
        restart(job, timezone.now() - timedelta(days=days))
        job.more_markets, job.fills_added, job.finished_at = list(more_markets), 0, None
        job.next_run_at = job.until
        job.save()
    return job


def stop_history(*, user: User, account: Account) -> Import:
    """Stop the import of past fills, if it is under way. What it has imported stays."""
    with write_lock():
        job = account.imports.filter(kind=Import.Kind.HISTORY).first()
        if job is None:
            raise Conflict("no_import", f"No past fills are being imported for {account}.")
        stop(job, actor=user)
    return job


@needs_write_lock
def stop(job: Import, *, actor: object) -> None:
    if job.is_on:
        # Without its holder, a worker that is reading a page cannot switch the job on again.
        job.next_run_at, job.holder, job.failures, job.last_error = None, None, 0, ""
        job.save()
        record("import_stopped", actor=actor, subject=job)


def _require_not_archived(account: Account) -> None:
    if Account.objects.filter(pk=account.pk, is_archived=True).exists():
        raise Conflict("account_inactive", f"The account {account} is archived.")


def restart(job: Import, since: datetime) -> None:
    job.since, job.until, job.holder = since, timezone.now(), None
    job.steps, job.steps_done, job.cursor, job.pages = [], 0, None, 0
    job.failures, job.last_error = 0, ""


def job_of(account: Account, kind: Import.Kind) -> Import:
    now = timezone.now()
    return account.imports.filter(kind=kind).first() or Import(
        account=account, kind=kind, since=now, until=now
    )
