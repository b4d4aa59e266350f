"""Run imports one page at a time, saving the job's cursor after each page."""

import logging
import uuid
from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from orders.imports import restore_hold
from orders.imports.external_orders import take_in, with_news
from orders.imports.jobs import DISCOVERY_RANGE, discoveries_in_scope, restart
from orders.imports.outside_trading import report_outside
from orders.ledger import marks
from orders.ledger.fills import book_fills, still_to_book
from orders.models import Fill, Import, Kill, Order
from orders.models.statuses import UNLOCATED
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.errors import NotSent, VenueError
from orders.venues.pacing import Caller, calling_as
from orders.venues.types import Execution, Page, Span
from sibyl.access.accounts import tracked_accounts
from sibyl.core.batches import in_batches
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import quick_write, write_lock
from sibyl.core.symbols import CASH
from sibyl.core.waits import backoff

logger = logging.getLogger(__name__)

DISCOVERY_PAUSE = timedelta(seconds=30)
FIRST_RETRY, LONGEST_WAIT = timedelta(seconds=2), timedelta(minutes=15)
TRIES_BEFORE_RESTART = 4
MAX_MARKETS = 200
MAX_PAGES = 100_000
# Orders and fills are stored a few at a time, so that the write lock is never held for long.
BATCH, FILL_BATCH = 20, 100


def _find_work() -> list[Work]:
    due = _due().values_list("pk", "account", "kind", "account__venue")
    return [Work(f"{account}:{kind}", venue, partial(_run, pk)) for pk, account, kind, venue in due]


JOB = Job("imports", _find_work, threads_per_group=2, shared_threads=1)


def _due() -> QuerySet[Import]:
    due = Import.objects.filter(next_run_at__lte=timezone.now(), account__in=tracked_accounts())
    return due.order_by("next_run_at")


def _run(job_id: int) -> None:
    holder = uuid.uuid4()
    with quick_write(f"import:{job_id}"):
        # One table only, so that PostgreSQL checks the condition again if the row has just changed.
        Import.objects.filter(pk=job_id, next_run_at__lte=timezone.now()).update(holder=holder)
    ours = Import.objects.filter(pk=job_id, holder=holder)
    if (job := ours.select_related("account").first()) is None:
        return
    try:
        with calling_as(Caller(is_background=True)):
            _advance(job, venue_for(job.account, None))
    except Problem as problem:
        _back_off(job, problem.detail)
    except Exception:
        logger.exception("%s failed", job)
        _back_off(job, "Sibyl failed to store a page.")
    with write_lock():
        if ours.exists():
            job.holder = None
            if _is_awaited_by_a_kill(job):
                job.next_run_at = timezone.now()
            job.save()


def _is_awaited_by_a_kill(job: Import) -> bool:
    """Whether a kill came during the pass that has just ended. Only a later pass can clear it."""
    if job.kind != Import.Kind.DISCOVERY or job.steps or job.failures or not job.read_up_to:
        return False
    kills = Kill.objects.filter(confirmed_at__gt=job.read_up_to, confirmed_at__lte=timezone.now())
    return any(discoveries_in_scope(kill).filter(pk=job.pk).exists() for kill in kills)


def _advance(job: Import, venue: Venue) -> None:
    """Plan the steps, or read and store one page. Storing a page again adds nothing."""
    if not job.steps:
        job.until, job.rows_left_out = timezone.now(), 0
        job.since = min(job.since, restore_hold.missing_since(job) or job.since)
        job.steps = _plan(job, venue)
    else:
        what, symbol = job.steps[job.steps_done]
        page = _read(job, venue, what, Span(symbol, job.since, job.until))
        _store(job, venue, what, page)
        if page.cursor is not None and (page.cursor == job.cursor or job.pages >= MAX_PAGES):
            raise VenueError("venue_unreadable", f"{venue.name} keeps sending more pages.")
        job.cursor, job.pages = page.cursor, job.pages + 1
        job.rows_left_out += page.unreadable
        job.steps_done += page.cursor is None
    job.failures, job.last_error, job.next_run_at = 0, "", timezone.now()
    if job.steps_done == len(job.steps):
        job.read_up_to, job.finished_at, job.next_run_at = job.until, timezone.now(), None
        if job.kind == Import.Kind.DISCOVERY:
            restore_hold.discovery_finished(job, venue)
            restart(job, job.finished_at - DISCOVERY_RANGE)
            job.next_run_at = job.finished_at + DISCOVERY_PAUSE


def _plan(job: Import, venue: Venue) -> list[list[str | None]]:
    markets: list[str | None] = [*_markets_in_use(job, venue)] if venue.lists_by_market else [None]
    steps: list[list[str | None]] = []
    if job.kind == Import.Kind.DISCOVERY:
        if "open" in venue.supports.discovery:
            # A venue that Sibyl does not know may need a market here too.
            steps += [
                ["open", symbol] for symbol in ([None] if venue.supports.order_types else markets)
            ]
        if "finished" in venue.supports.discovery:
            steps += [["orders", symbol] for symbol in markets]
    return steps + [["fills", symbol] for symbol in markets if venue.supports.history]


def _markets_in_use(job: Import, venue: Venue) -> list[str]:
    """The markets to read.

    These are the requested ones, those with orders, and each held asset against cash or another
    held asset.
    """
    listed, held = venue.markets(), set(venue.funds())
    orders = Order.objects.filter(account=job.account, exchange_order_id__isnull=False)
    if job.kind == Import.Kind.DISCOVERY and not restore_hold.missing_since(job):
        orders = orders.filter(updated_at__gte=job.since)
    known = orders.order_by("symbol").values_list("symbol", flat=True).distinct()
    likely = [
        s for s, m in listed.items() if m.base in held and (m.quote in held or m.quote in CASH)
    ]
    wanted = dict.fromkeys([*job.more_markets, *known, *likely])
    chosen = [symbol for symbol in wanted if symbol in listed][:MAX_MARKETS]
    job.markets_left_out = [symbol for symbol in wanted if symbol not in chosen]
    if job.kind == Import.Kind.DISCOVERY:
        # An asset that is sold out before the next round shows only in this round's balances.
        job.more_markets = likely
    return chosen


def _read(job: Import, venue: Venue, what: str, span: Span) -> Page[Any]:
    try:
        if what == "open":
            return Page(venue.open_orders(span.symbol) or [])
        return (venue.orders_page if what == "orders" else venue.fills_page)(span, job.cursor)
    except NotSent as error:
        if error.code != "market_delisted":
            raise
    if span.symbol not in job.markets_left_out:
        job.markets_left_out.append(span.symbol)
    return Page([])


def _store(job: Import, venue: Venue, what: str, page: Page[Any]) -> None:
    if what == "fills":
        fills: list[Execution] = [
            fill for fill in page.items if (fill.at or job.since) >= job.since
        ]
        marks.refresh_for_fills(job.account, fills)
        for batch in in_batches(still_to_book(job.account, fills), FILL_BATCH):
            with write_lock():
                added = book_fills(job.account, batch)
                job.fills_added += len(added)
                if job.kind == Import.Kind.DISCOVERY and "finished" not in venue.supports.discovery:
                    _report_fills_without_order(job, added)
        return
    news = with_news(job.account, page.items)
    for reports in in_batches(news, BATCH):
        with write_lock():
            job.orders_added += sum(take_in(job.account, venue, report) for report in reports)


def _report_fills_without_order(job: Import, fills: list[Fill]) -> None:
    """This venue lists no finished orders, so its fills are the only sign of one."""
    unlocated = Order.objects.filter(account=job.account, status__in=UNLOCATED)
    for fill in {fill.exchange_order_id: fill for fill in fills if fill.order is None}.values():
        if not unlocated.filter(symbol=fill.symbol, side=fill.side).exists():
            report_outside(job.account, fill, fill.counted_at)


def _back_off(job: Import, error: str) -> None:
    wait = backoff(FIRST_RETRY, job.failures, LONGEST_WAIT)
    if job.kind == Import.Kind.DISCOVERY and job.failures >= TRIES_BEFORE_RESTART:
        # One step that keeps failing must not keep new open orders from being found.
        job.steps, job.steps_done, job.cursor = [], 0, None
        job.since = timezone.now() - DISCOVERY_RANGE
    job.failures, job.last_error, job.next_run_at = job.failures + 1, error, timezone.now() + wait
