"""Reading many of an account's orders in few requests, for the tracker."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from orders.lifecycle.selectors import reread
from orders.models import Order, PollingState
from orders.models.statuses import CANCELABLE, FINAL, Status
from orders.tracking import schedule
from orders.tracking.apply_report import is_no_news, observe
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.types import Report, Span
from sibyl.access.models import Account
from sibyl.core import leases
from sibyl.core.batches import in_batches
from sibyl.core.errors import Problem
from sibyl.core.locks import write_lock

# Listing all open orders uses as much of a venue's rate limit as many single reads.
LISTING_GAP = timedelta(seconds=5)
# When this many leave the open list at once, as after a kill, look for them in the order history.
MANY_MISSING = 10
MAX_PAST_PAGES = 5
# A venue's clock may be behind this one.
CLOCK_MARGIN = timedelta(minutes=1)
# Reports are stored a few at a time, so that the write lock is never held for long.
BATCH = 100


def read_in_bulk(account: Account, due: QuerySet[Order]) -> bool:
    """Read the list of open orders, if that is worthwhile. Return whether a request was made."""
    listable = due.filter(status=Status.OPEN, polling__missing_from_list=False).order_by()
    asked_for = dict(listable.values_list("pk", "symbol"))
    if len(asked_for) < 2 or not leases.claim(f"open orders:{account.pk}", LISTING_GAP):
        return False
    return read_lists(account, listable, asked_for, past_from=MANY_MISSING)


def read_lists(
    account: Account, orders: QuerySet[Order], symbols: Mapping[UUID, str], *, past_from: int
) -> bool:
    """Look for these open orders in the venue's list and, if enough have left it, its history."""
    venue, markets = venue_for(account, None), set(symbols.values())
    try:
        reports = venue.open_orders(markets.pop() if len(markets) == 1 else None)
    except Problem as problem:
        with write_lock():
            for order in orders.all():
                # They are read singly next, in case it is only the list that fails.
                order.polling.change(missing_from_list=True)
                schedule.back_off(order, problem.detail, outage=True)
        raise
    if reports is None:
        return False
    missing = symbols.keys() - _take_in(account, reports)
    with write_lock():
        # They have probably ended, but only the venue's report on each can say how.
        for batch in in_batches(sorted(missing), BATCH):
            still_open = _open_on(account).filter(pk__in=batch)
            PollingState.objects.filter(order__in=still_open).update(missing_from_list=True)
        schedule.end_outage(account)
    if len(missing) >= past_from and "finished" in venue.supports.discovery:
        with suppress(Problem):
            _seek_among_past_orders(account, venue)
    return True


def _open_on(account: Account) -> QuerySet[Order]:
    orders = Order.objects.filter(account=account, status__in=CANCELABLE, polling__is_enabled=True)
    return orders.order_by()


def _take_in(account: Account, reports: Collection[Report]) -> set[UUID]:
    """Apply the reports that match open orders, and return those orders' ids."""
    listed: dict[object, Report] = {(each.symbol, each.venue_id): each for each in reports}
    known = _open_on(account).values_list("pk", "symbol", "exchange_order_id")
    found = {pk: listed[symbol, key] for pk, symbol, key in known if (symbol, key) in listed}
    for batch in in_batches(sorted(found), BATCH):
        with write_lock():
            unchanged = []
            orders = _open_on(account).filter(pk__in=batch).select_related("polling")
            for order in orders.defer("risk"):
                if is_no_news(order, found[order.pk]):
                    unchanged.append(order.pk)
                else:
                    observe(reread(order), found[order.pk])
            schedule.check_all_again(account, unchanged)
    return set(found)


def _seek_among_past_orders(account: Account, venue: Venue) -> None:
    """Look for missing orders in the order history. Any not found are read by id, as usual."""
    missing = _open_on(account).filter(polling__missing_from_list=True)
    pages_left = MAX_PAST_PAGES
    for symbol in (
        sorted(set(missing.values_list("symbol", flat=True))) if venue.lists_by_market else [None]
    ):
        here, cursor = missing.filter(symbol=symbol) if symbol else missing, None
        sent = list(here.values_list("created_at", flat=True))
        span = Span(symbol, min(sent, default=timezone.now()) - CLOCK_MARGIN, timezone.now())
        while pages_left and here.count() > 1:
            page, pages_left = venue.orders_page(span, cursor), pages_left - 1
            _take_in(account, [report for report in page.items if report.status in FINAL])
            if (cursor := page.cursor) is None:
                break
