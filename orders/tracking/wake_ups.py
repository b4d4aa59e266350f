"""Read at once the orders that a stream has announced a change in.

A stream's message is only a reason to read: nothing in it is recorded. Whatever this job leaves
or fails at, the poller finds.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from orders.lifecycle.selectors import all_orders, reread
from orders.models import Order, PollingState
from orders.models.statuses import CANCELABLE, FINAL, WORKING, Status
from orders.tracking import schedule
from orders.tracking.fetch_fills import import_fills, import_recent_fills
from orders.tracking.fetch_open_orders import CLOCK_MARGIN, read_lists
from orders.tracking.fetch_order import refresh_order
from orders.venues import venue_class
from orders.venues.pacing import Caller, calling_as
from sibyl.access.accounts import tracked_accounts
from sibyl.access.models import Account
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work, stopping
from sibyl.core.locks import write_lock

# The most orders that one round takes.
BATCH = 500
# An order that is announced as new when it is older than this was amended, or its stop has fired.
JUST_SENT = timedelta(seconds=10)


def wake(account: Account, are_new: Mapping[str, bool]) -> set[str]:
    """Mark the orders with these venue ids for reading. Return the ids that no order has."""
    orders = Order.objects.filter(account=account, exchange_order_id__in=are_new).order_by()
    rows = list(orders.values_list("pk", "exchange_order_id", "submitted_at", "status"))
    now = timezone.now()
    # The poller reads an order that has just been sent in any case.
    changed = [
        (pk, status)
        for pk, venue_id, sent_at, status in rows
        if not (are_new[venue_id or ""] and sent_at and now - sent_at < JUST_SENT)
    ]
    if changed:
        with write_lock():
            PollingState.objects.filter(pk__in=[pk for pk, _ in changed]).update(announced_at=now)
            to_read = [pk for pk, status in changed if status != Status.FILLED]
            PollingState.objects.filter(pk__in=to_read, is_enabled=True).update(woken_at=now)
    return are_new.keys() - {row[1] for row in rows}


def _find_work() -> list[Work]:
    woken = PollingState.objects.filter(account=OuterRef("pk"), woken_at__isnull=False)
    return [work_for(account) for account in tracked_accounts().filter(Exists(woken))]


def work_for(account: Account) -> Work:
    return Work(account.pk, account.venue, partial(_read_woken, account))


# It takes no lease, as each round claims its own rows.
JOB = Job("wake-ups", _find_work, threads_per_group=8, shared_threads=8, needs_lease=False)


def _read_woken(account: Account) -> None:
    """What is announced during one round goes into the next, so a burst takes few."""
    # A failure is recorded on the order.
    with calling_as(Caller(is_wake_up=True)), suppress(Problem):
        while not stopping.is_set() and (orders := _claim(account)) is not None:
            _read(account, orders)


def _claim(account: Account) -> list[Order] | None:
    """The orders to read in one round. None once nothing is marked."""
    woken = PollingState.objects.filter(account=account, woken_at__isnull=False)
    if not (ids := list(woken.order_by("woken_at").values_list("pk", flat=True)[:BATCH])):
        return None
    if len(ids) < venue_class(account.venue).reads_worth_a_list:
        del ids[1:]  # The others may yet turn out to be the start of a burst.
    with write_lock():
        if not woken.filter(pk__in=ids).update(woken_at=None):
            return []
        orders = list(
            all_orders().filter(pk__in=ids).defer("risk").order_by("-origin", "created_at")
        )
        # An order that has ended and has a last read to come can wait for that.
        orders = [o for o in orders if not (o.status in FINAL and o.polling.next_check_at)]
        # If a read below fails, the poller has the rest.
        for order in orders:
            schedule.check_soon(order)
    return orders


def _read(account: Account, orders: Sequence[Order]) -> None:
    many = venue_class(account.venue).reads_worth_a_list
    if len(orders) >= many:
        _read_in_bulk(account, orders, many)
        unread = _those(orders).filter(status__in=CANCELABLE, polling__missing_from_list=True)
        orders = [*unread[:many], *(o for o in orders if o.status not in CANCELABLE)][:many]
    for before in orders:
        order = refresh_order(before)
        if order.polling.fills_due_at:
            import_fills(order)
        else:
            _look_again_if_unchanged([before])


def _look_again_if_unchanged(as_claimed: Sequence[Order]) -> None:
    """The venue's reply may have lagged behind its stream."""
    was = {order.pk: order.updated_at for order in as_claimed}
    working = _those(as_claimed).filter(status__in=WORKING).defer("risk")
    if unchanged := [order for order in working if order.updated_at == was[order.pk]]:
        with write_lock():
            for order in unchanged:
                schedule.check_soon(reread(order))


def _read_in_bulk(account: Account, orders: Sequence[Order], many: int) -> None:
    if listable := {order.pk: order.symbol for order in orders if order.status in CANCELABLE}:
        read_lists(account, _those(orders).filter(status__in=CANCELABLE), listable, past_from=2)
        _look_again_if_unchanged(orders)
    lacking = list(_those(orders).filter(polling__fills_due_at__isnull=False))
    if len(lacking) < many:
        for order in lacking:
            import_fills(order)
    else:
        since = min(order.observed_at or order.created_at for order in orders) - CLOCK_MARGIN
        import_recent_fills(account, lacking, since)


def _those(orders: Sequence[Order]) -> QuerySet[Order]:
    return all_orders().filter(pk__in=[order.pk for order in orders])
