"""The worker's side of plans: notice which are due, by the clock or by a price, and run them."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial

from django.utils import timezone

from orders.models.plans import PlanStatus
from orders.plans.kinds.situation import IDLE
from orders.plans.runner import advance
from orders.venues import dialect_of, streamed_quotes, venue_for
from orders.venues.pacing import Caller, calling_as
from paper.prices import price_of
from sibyl.access.directory import Directory, directory
from sibyl.access.models import Account
from sibyl.core import cache as snapshots
from sibyl.core import sql
from sibyl.core.connections import release_connection
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Runner, Work, stopping
from sibyl.core.locks import write_lock

LOOK_SECONDS = 0.05
# The pause between two requests for the price of a market that no stream covers.
POLL_PAUSE = timedelta(seconds=1)
# No wait is this long, so one that is was set before the clock was put back.
IMPLAUSIBLE = 2 * IDLE

BidOf = Callable[[str, str], Decimal | None]


def _find_due() -> list[Work]:
    if not (plans := sql.waiting_plans()):
        return []
    with snapshots.checked_once():
        known, now = directory(), timezone.now()
        bid_of, account_of = _free_bids(known), cache(known.account)
        return [
            Work(str(plan.pk), account_of(plan.account_id).venue, partial(advance, plan.pk))
            for plan in plans
            if not timedelta(0) < plan.next_step_at - now < IMPLAUSIBLE
            or (_watches(plan) and _is_reached(plan, bid_of(plan.account_id, plan.symbol)))
            or _has_lost_access(plan, known)
        ]


# A stop must not wait for a dead worker's lease to end, so it takes none.
JOB = Job("plans", _find_due, threads_per_group=6, shared_threads=6, needs_lease=False)


def watch_job_for(runner: Runner) -> Job:
    """While any plan is under way, look for due ones far more often than the worker ticks."""

    def watch() -> None:
        release_connection()
        while not stopping.wait(LOOK_SECONDS) and sql.has_waiting_plans():
            if not runner.tick(JOB):
                return

    def find_work() -> list[Work]:
        return [Work("all", "all", watch)] if sql.has_waiting_plans() else []

    return Job("watching plans", find_work, needs_lease=False)


def _find_markets_to_poll() -> list[Work]:
    if not (watching := [plan for plan in sql.waiting_plans() if _watches(plan)]):
        return []
    known = directory()
    bid_of, markets = _free_bids(known), {}
    for plan in watching:
        if bid_of(plan.account_id, plan.symbol) is None:
            account = known.account(plan.account_id)
            markets[f"{account.venue}:{plan.symbol}"] = (account, plan.symbol)
    return [
        Work(name, account.venue, partial(_poll, account, symbol))
        for name, (account, symbol) in markets.items()
    ]


PRICES_JOB = Job("plans' prices", _find_markets_to_poll, threads_per_group=2, shared_threads=2)


def _poll(account: Account, symbol: str) -> timedelta:
    """Without a bid, every plan that watches it is woken, to find that out and to say so."""
    try:
        with calling_as(Caller(is_wake_up=True)):
            bid = venue_for(account, None).current_quote(symbol).bid
    except Problem:
        bid = None
    here = directory().accounts_at(account.venue)
    _wake(
        plan
        for plan in sql.waiting_plans()
        if (plan.account_id in here and plan.symbol == symbol and _watches(plan))
        and (bid is None or _is_reached(plan, bid))
    )
    return POLL_PAUSE


def _wake(plans: Iterable[sql.WaitingPlan]) -> None:
    if woken := list(plans):
        with write_lock():
            for plan in woken:
                sql.wake_plan(plan.pk, timezone.now())


def _free_bids(known: Directory) -> BidOf:
    """The bids that take no request: Demo's, and those that are streamed."""
    streamed_at = cache(streamed_quotes.fresh_quotes)

    @cache
    def bid_of(account_id: str, symbol: str) -> Decimal | None:
        account = known.account(account_id)
        if account.is_demo:
            return price_of(symbol).bid
        quote = streamed_at(account.venue).get(symbol) if dialect_of(account) else None
        return quote.bid if quote else None

    return bid_of


def _watches(plan: sql.WaitingPlan) -> bool:
    return bool(plan.wake_above or plan.wake_below)


def _is_reached(plan: sql.WaitingPlan, bid: Decimal | None) -> bool:
    if bid is None:
        return False
    return bool(plan.wake_above and bid >= plan.wake_above) or bool(
        plan.wake_below and bid <= plan.wake_below
    )


def _has_lost_access(plan: sql.WaitingPlan, known: Directory) -> bool:
    is_working = plan.status == PlanStatus.WORKING
    return is_working and plan.account_id not in known.reach_of(plan.trader_id)[1]
