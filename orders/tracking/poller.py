"""The tracker: poll venues until each order reaches its final status. It only reads."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet
from django.utils import timezone

from orders.lifecycle.selectors import all_orders, one_by_one, order_where
from orders.models import Order, Origin
from orders.models.statuses import FINAL, Status
from orders.tracking import schedule
from orders.tracking.fetch_fills import import_fills
from orders.tracking.fetch_open_orders import read_in_bulk
from orders.tracking.fetch_order import refresh_order
from orders.venues import venue_class
from orders.venues.pacing import Caller, calling_as
from sibyl.access.directory import directory
from sibyl.access.models import Account
from sibyl.core import leases, sql
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import write_lock

logger = logging.getLogger(__name__)

UNPACED_BATCH = 100
# Final reads of ended orders, hundreds after a kill, come before live ones in one turn of this
# many.
TURNS_PER_LAST_READ = 4
# An unknown order blocks its trader's next ones, so it goes ahead of any backlog in one turn of
# this many, which is never a turn of those final reads.
TURNS_PER_SEARCH = 2


def _find_work() -> list[Work]:
    due = sql.accounts_with_due_orders(timezone.now())
    return [
        Work(account.pk, account.venue, partial(_check_account, account))
        for account in directory().accounts()
        if account.pk in due and account.is_tracked
    ]


JOB = Job("tracking", _find_work, threads_per_group=10, shared_threads=11)


def _due(account: Account, now: datetime, ended_first: bool) -> QuerySet[Order]:
    """Orders due for a check. Sibyl's own come first, however many imported ones are waiting."""
    due = all_orders().filter(
        polling__account=account, polling__is_enabled=True, polling__next_check_at__lte=now
    )
    has_ended = ExpressionWrapper(Q(status__in=FINAL), BooleanField())
    by_status = has_ended.desc() if ended_first else has_ended
    return due.order_by("-origin", by_status, "polling__next_check_at")


def _check_account(account: Account) -> timedelta:
    """Check one order or the list, or for an unpaced venue a batch. Returns how long to pause."""
    gap, turn = venue_class(account.venue).request_gap, leases.current().turns
    due = _due(account, timezone.now(), ended_first=turn % TURNS_PER_LAST_READ == 0)
    # A failure is recorded on the order.
    with calling_as(Caller(gap=gap)), suppress(Problem):
        if turn % TURNS_PER_SEARCH == 1 and (unknown := _next_unknown(due)):
            _check_order(unknown)
        elif lacking := _fills_next_in_line(account, due):
            import_fills(lacking)
        elif not read_in_bulk(account, due):
            for order in one_by_one(due[: 1 if gap else UNPACED_BATCH]):
                _check_order(order)
    return gap


def _next_unknown(due: QuerySet[Order]) -> Order | None:
    """Any answer from the venue makes a failed search due again, but that one waits in line."""
    unknown = one_by_one(due.filter(status=Status.UNKNOWN))
    return next((order for order in unknown if schedule.has_waited_out_failures(order)), None)


def _fills_next_in_line(account: Account, due: QuerySet[Order]) -> Order | None:
    order_id = sql.next_to_import_fills(account.pk, timezone.now())
    order = order_where(id=order_id) if order_id else None
    # Another thread may have imported them since.
    if order is None or (due_at := order.polling.fills_due_at) is None:
        return None
    live = due.filter(origin=Origin.LOCAL).exclude(status__in=FINAL)
    return None if live.filter(polling__next_check_at__lte=due_at).exists() else order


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
