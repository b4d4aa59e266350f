"""Compare each account's books with its venue's balances, about once a minute."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone

from orders.imports.jobs import discover_by_default, hurry_discovery
from orders.ledger import marks
from orders.ledger.entries import find_ledger, ledger_of, rules_of
from orders.ledger.opening import can_open, is_open, read_funds
from orders.ledger.stored_funds import read_and_store
from orders.models import BalanceReading, Import, Ledger, Order
from orders.models.statuses import UNFINISHED
from orders.reconciliation import differences, movements
from orders.reconciliation.breaks import book_differences, explain_by_the_opening
from orders.reconciliation.differences import Comparison, Difference
from orders.venues import venue_class
from orders.venues.pacing import Caller, calling_as
from riskguard.engine.usage import day_start
from sibyl.access.accounts import require_active, tracked_accounts
from sibyl.access.models import DEMO, EXTERNAL, Account, User
from sibyl.core.errors import Conflict, Invalid, Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import needs_write_lock, write_lock

# The pause after books that agree, and after a difference that is yet to be confirmed.
EVERY, SOON = timedelta(seconds=60), timedelta(seconds=12)
# A difference waits this long at most for fills that may explain it. A later one still can.
GRACE = timedelta(minutes=3)
MAX_READINGS = 30


def _find_work() -> list[Work]:
    accounts = tracked_accounts().exclude(venue__in=[DEMO, EXTERNAL]).exclude(assignment=None)
    work = [Work(each.pk, each.venue, partial(_compare_again, each)) for each in accounts]
    # A Demo wallet that has traded before it had books.
    wallets = Ledger.objects.filter(account=DEMO, opened_at=None).select_related(
        "account", "trader"
    )
    return work + [
        Work(f"{DEMO}:{each.pk}", DEMO, partial(_compare_again, each.account, each.trader))
        for each in wallets
        if each.account
    ]


JOB = Job("comparisons", _find_work, threads_per_group=3, shared_threads=2)


def _compare_again(account: Account, trader: User | None = None) -> timedelta:
    discover_by_default(account)
    with suppress(Problem), calling_as(Caller(is_background=True)):
        movements.import_if_due(account)
        return EVERY if compare(account, trader) else SOON
    return EVERY


def compare_for_a_request(account: Account, trader: User | None = None) -> None:
    """Listing movements can take minutes, so a difference only hurries the worker, which does."""
    if not compare(account, trader):
        JOB.hurry(account.pk)


def compare(account: Account, trader: User | None = None) -> bool:
    """Read the balances, and book any difference that is confirmed. Return whether none is left.

    The first reading opens the books. A failure is noted on the ledger, and raised.
    """
    if account.is_gate_only:
        raise Invalid("not_supported", f"{account} is gate-only, so Sibyl keeps no books for it.")
    if not (is_open(account, trader) or can_open(account, trader)):
        require_active(account)
        raise Conflict("books_not_open", f"You have no books on {account}.")
    trader_id = trader.pk if trader else None
    try:
        if not is_open(account, trader):
            read_funds(account, trader)
            return True
        asked_at, funds = read_and_store(account, trader)
    except Problem as problem:
        with write_lock():
            if Account.objects.filter(pk=account.pk).exists():
                failing = Ledger.objects.filter(pk=ledger_of(account, trader_id).pk)
                failing.update(last_error=problem.detail)
        raise
    totals = {asset: each.total for asset, each in funds.items() if each.total}
    reading = BalanceReading(asked_at=asked_at, answered_at=timezone.now(), totals=totals)
    with write_lock():
        if (ledger := find_ledger(account, trader_id)) is None:
            return True
        explain_by_the_opening(ledger)
        _store(ledger, reading)
        comparisons = _evaluate(ledger)
        due = [] if account.is_demo else _due(account, ledger, comparisons)
    if due:
        marks.read(account, {difference.asset for difference in due})
        with write_lock():
            ledger = ledger_of(account, trader_id)
            book_differences(ledger, _due(account, ledger, _evaluate(ledger)))
            comparisons = _evaluate(ledger_of(account, trader_id))
    return not (comparisons and comparisons[0].differing)


def latest_comparison(ledger: Ledger) -> Comparison | None:
    newest = ledger.readings.order_by("-pk")[:1]
    return next(iter(differences.compare_with_books(ledger, list(newest))), None)


@needs_write_lock
def _store(ledger: Ledger, reading: BalanceReading) -> None:
    """Each day's last reading is kept, for statements."""
    today = ledger.readings.filter(answered_at__gte=day_start(reading.asked_at, rules_of(ledger)))
    # However often they are read, the undecided ones that stay must reach back past the grace.
    kept: list[BalanceReading] = []
    for each in reversed(differences.undecided_readings(ledger)):
        if not kept or abs(each.asked_at - kept[-1].asked_at) >= differences.APART:
            kept.append(each)
    today.exclude(pk__in=[each.pk for each in kept[-MAX_READINGS:]]).delete()
    reading.ledger = ledger
    reading.save()
    ledger.checked_at, ledger.last_error = reading.answered_at, ""
    ledger.save(update_fields=["checked_at", "last_error"])


@needs_write_lock
def _evaluate(ledger: Ledger) -> list[Comparison]:
    """Note when the books last agreed, and return the comparisons since then, newest first."""
    comparisons = differences.compare_with_books(ledger, differences.undecided_readings(ledger))
    for place, comparison in enumerate(comparisons):
        if not comparison.differing:
            ledger.agreed_at = comparison.reading.answered_at
            ledger.save(update_fields=["agreed_at"])
            return comparisons[:place]
    return comparisons


@needs_write_lock
def _due(account: Account, ledger: Ledger, comparisons: Sequence[Comparison]) -> list[Difference]:
    """For each asset, the newest confirmed difference that nothing in flight can explain."""
    if not comparisons:
        return []
    assert ledger.agreed_at
    now, due = timezone.now(), []
    read_up_to, of_assets = _account_read_up_to(account, ledger), _orders_read_up_to(account)
    for asset in sorted({asset for each in comparisons for asset in each.differing}):
        known_up_to = max(min(read_up_to, of_assets.get(asset, now)), now - GRACE)
        found = differences.confirmed(asset, comparisons, min(ledger.agreed_at, now))
        due += [each for each in found if each.reading.answered_at <= known_up_to][:1]
    return due


def _account_read_up_to(account: Account, ledger: Ledger) -> datetime:
    """Up to when outside fills and movements have been imported. It hurries discovery along."""
    now = timezone.now()
    times = [now]
    if venue_class(account.venue).supports.movements and not ledger.movements_error:
        times.append(ledger.movements_tried_at or now - GRACE)
    discovery = account.imports.filter(kind=Import.Kind.DISCOVERY, next_run_at__isnull=False)
    times += [at or now - GRACE for at in discovery.values_list("read_up_to", flat=True)]
    hurry_discovery(account)
    return min(times)


def _orders_read_up_to(account: Account) -> dict[str, datetime]:
    """For each asset that an order may have moved, up to when all their fills are booked."""
    long_ago, times = timezone.now() - GRACE, dict[str, datetime]()
    working = Order.objects.filter(account=account, status__in=UNFINISHED)
    lacking = Order.objects.filter(polling__account=account, polling__fills_due_at__isnull=False)
    seen = [
        (symbol, observed_at or created_at)
        for symbol, observed_at, created_at in working.order_by().values_list(
            "symbol", "observed_at", "created_at"
        )
    ]
    seen += [(symbol, long_ago) for symbol in lacking.order_by().values_list("symbol", flat=True)]
    for symbol, at in seen:
        for asset in symbol.split("/"):
            times[asset] = min(times.get(asset, at), at)
    return times
