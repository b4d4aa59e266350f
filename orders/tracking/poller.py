"""The tracker: poll venues until each order reaches its final status. It only reads."""

import logging
import uuid
from concurrent.futures import Executor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet
from django.utils import timezone

from orders.lifecycle.selectors import all_orders
from orders.models import Lease, Order, Origin
from orders.models.statuses import FINAL
from orders.tracking import schedule
from orders.tracking.fetch_fills import import_fills
from orders.tracking.fetch_open_orders import read_in_bulk
from orders.tracking.fetch_order import refresh_order
from orders.venues import venue_class
from orders.venues.pacing import Caller, calling_as
from sibyl.access.models import Account
from sibyl.core.errors import Problem
from sibyl.core.jobs import as_job
from sibyl.core.locks import quick_write, write_lock

logger = logging.getLogger(__name__)

THREADS = 16
# After this, a dead worker's account is taken over.
LEASE = timedelta(seconds=45)
UNPACED_BATCH = 100
# Final reads of ended orders, hundreds after a kill, come before live ones in one turn of this
# many.
TURNS_PER_LAST_READ = 4


def tick(threads: Executor) -> None:
    """Hand each account that is due to a thread, and return: a slow venue delays no other."""
    now = timezone.now()
    for account in Account.objects.filter(is_active=True).exclude(lease__free_at__gt=now):
        has_work = _due(account, now).exists() or _lacking_fills(account, now).exists()
        if has_work and (lease := _take_lease(account)):
            threads.submit(_serve, lease)


def _due(account: Account, now: datetime, ended_first: bool = False) -> QuerySet[Order]:
    """Orders due for a check. Sibyl's own come first, however many imported ones are waiting."""
    due = all_orders().filter(account=account, tracking=True, next_check_at__lte=now)
    has_ended = ExpressionWrapper(Q(status__in=FINAL), BooleanField())
    return due.order_by("-origin", has_ended.desc() if ended_first else has_ended, "next_check_at")


def _lacking_fills(account: Account, now: datetime) -> QuerySet[Order]:
    lacking = all_orders().filter(account=account, tracking=True, fills_due_at__lte=now)
    return lacking.order_by("fills_due_at")


def _take_lease(account: Account) -> Lease | None:
    with write_lock():
        now = timezone.now()
        lease, _ = Lease.objects.get_or_create(account=account, defaults={"free_at": now})
        if lease.free_at > now:
            return None
        lease.account, lease.holder, lease.free_at = account, uuid.uuid4(), now + LEASE
        lease.turns += 1
        lease.save()
    return lease


def _renew(lease: Lease) -> None:
    with quick_write():
        Lease.objects.filter(pk=lease.pk, holder=lease.holder).update(
            free_at=timezone.now() + LEASE
        )


def _serve(lease: Lease) -> None:
    with as_job(logger, f"Tracking {lease.account_id}"):
        # If the lease ran out while this waited for a thread, another has it now.
        if timezone.now() < lease.free_at:
            pause = _check_account(lease)
            with write_lock():
                ours = Lease.objects.filter(pk=lease.pk, holder=lease.holder)
                ours.update(holder=None, free_at=timezone.now() + pause, listed_at=lease.listed_at)


def _check_account(lease: Lease) -> timedelta:
    """Check one order or the list, or for an unpaced venue a batch. Returns how long to pause."""
    gap = venue_class(lease.account.venue).request_gap
    due = _due(lease.account, timezone.now(), ended_first=lease.turns % TURNS_PER_LAST_READ == 0)
    # A failure is recorded on the order.
    with calling_as(Caller(gap=gap, hold_on=partial(_renew, lease))), suppress(Problem):
        if lacking := _fills_next_in_line(lease.account, due):
            import_fills(lacking)
        elif not read_in_bulk(lease, due):
            for order in due[: 1 if gap else UNPACED_BATCH]:
                _check_order(order)
    return gap


def _fills_next_in_line(account: Account, due: QuerySet[Order]) -> Order | None:
    order = _lacking_fills(account, timezone.now()).first()
    live = due.filter(origin=Origin.LOCAL).exclude(status__in=FINAL)
    if order and live.filter(next_check_at__lte=order.fills_due_at).exists():
        return None
    return order


def _check_order(order: Order) -> None:
    try:
        refresh_order(order)
    except Problem:
        raise
    except Exception:
        # Left due, this order would come first at every turn and starve the others.
        logger.exception("Checking an order failed", extra={"fields": {"order_id": order.pk}})
        with write_lock():
            order.refresh_from_db()
            schedule.back_off(order, "Sibyl failed to check this order.", outage=False)
