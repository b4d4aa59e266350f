"""Following orders to their venue's final word. It only ever reads."""

import logging
import uuid
from concurrent.futures import Executor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from orders import schedule
from orders.models import Lease, Order, Origin
from orders.observe import observe
from orders.reconcile import import_fills
from orders.refresh import refresh_order
from orders.selectors import all_orders
from orders.statuses import Status
from orders.sweep import sweep
from orders.venues import venue_class, venue_for
from orders.venues.pacing import Caller, calling_as
from sibyl.access.models import Account
from sibyl.core.errors import Problem
from sibyl.core.locks import quick_write, write_lock

logger = logging.getLogger(__name__)

THREADS = 16
# After this, a dead worker's account is taken over.
LEASE = timedelta(seconds=45)
# A list of all open orders costs many single reads of a venue's allowance.
LISTING_GAP = timedelta(seconds=5)
UNPACED_BATCH = 100


def tick(threads: Executor) -> None:
    """Hand each account that is due to a thread, and return: a slow venue delays no other."""
    sweep()
    now = timezone.now()
    for account in Account.objects.filter(is_active=True).exclude(lease__free_at__gt=now):
        has_work = _due(account, now).exists() or _lacking_fills(account, now).exists()
        if has_work and (lease := _take_lease(account)):
            threads.submit(_serve, lease)


def _tracked(account: Account) -> QuerySet[Order]:
    return all_orders().filter(account=account, tracking=True, next_check_at__isnull=False)


def _due(account: Account, now: datetime) -> QuerySet[Order]:
    """Sibyl's own come first, however many orders from elsewhere are waiting."""
    return _tracked(account).filter(next_check_at__lte=now).order_by("-origin", "next_check_at")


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
        lease.save()
    return lease


def _renew(lease: Lease) -> None:
    with quick_write():
        Lease.objects.filter(pk=lease.pk, holder=lease.holder).update(
            free_at=timezone.now() + LEASE
        )


def _serve(lease: Lease) -> None:
    try:
        # If the lease ran out while this waited for a thread, another has it now.
        if timezone.now() < lease.free_at:
            pause = _check_account(lease)
            with write_lock():
                ours = Lease.objects.filter(pk=lease.pk, holder=lease.holder)
                ours.update(holder=None, free_at=timezone.now() + pause, listed_at=lease.listed_at)
    except Exception:
        logger.exception("Tracking %s failed", lease.account_id)
    finally:
        connection.close()


def _check_account(lease: Lease) -> timedelta:
    """Check one order or the list, or for an unpaced venue a batch. Returns how long to pause."""
    gap = venue_class(lease.account.venue).request_gap
    due = _due(lease.account, timezone.now())
    # A failure shows on the order.
    with calling_as(Caller(gap=gap, hold_on=partial(_renew, lease))), suppress(Problem):
        if lacking := _fills_next_in_line(lease.account, due):
            import_fills(lacking)
        elif not _read_in_bulk(lease, due):
            for order in due[: 1 if gap else UNPACED_BATCH]:
                _check_order(order)
    return gap


def _fills_next_in_line(account: Account, due: QuerySet[Order]) -> Order | None:
    order = _lacking_fills(account, timezone.now()).first()
    if order and due.filter(origin=Origin.LOCAL, next_check_at__lte=order.fills_due_at).exists():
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


def _read_in_bulk(lease: Lease, due: QuerySet[Order]) -> bool:
    """Read the list of open orders, if that is worth it. Whether a request was made."""
    now = timezone.now()
    listable = {"status": Status.OPEN, "missing_from_list": False}
    waiting = list(due.filter(**listable))
    if len(waiting) < 2 or (lease.listed_at and now < lease.listed_at + LISTING_GAP):
        return False
    symbols = {order.symbol for order in waiting}
    venue = venue_for(lease.account, waiting[0].trader)
    lease.listed_at = now
    try:
        reports = venue.open_orders(symbols.pop() if len(symbols) == 1 else None)
    except Problem as problem:
        with write_lock():
            for order in due.filter(**listable):
                # They are read singly next, in case it is only the list that fails.
                order.missing_from_list = True
                schedule.back_off(order, problem.detail, outage=True)
        raise
    if reports is None:
        return False

    listed = {(report.symbol, report.venue_id): report for report in reports}
    asked_for = {order.pk for order in waiting}
    with write_lock():
        for order in _tracked(lease.account).filter(status=Status.OPEN):
            if report := listed.get((order.symbol, order.exchange_order_id or "")):
                observe(order, report)
            elif order.pk in asked_for:
                # It has probably ended, but only reading it by its id can say how.
                order.missing_from_list = True
                order.save(update_fields=["missing_from_list"])
        schedule.end_outage(lease.account)
    return True
