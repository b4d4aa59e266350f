"""Read the prices that holdings are valued at from the venues, and store them.

They are stored so that the gate can use them under its lock, and so that each day has an opening
and a closing price.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from orders.ledger import daily_prices, pegs
from orders.ledger.stored_prices import LIFETIME, NEAR, fixed_price, price_now
from orders.ledger.venue_prices import read_bid
from orders.models import Mark, Order, Position, Transfer
from orders.venues import venue_for
from orders.venues.errors import VenueRejected
from orders.venues.pacing import Caller, calling_as
from orders.venues.types import Execution
from riskguard.engine.facts import Rules
from riskguard.engine.usage import day_start
from riskguard.engine.valuation import fixed_rate
from riskguard.policy.snapshot import policy_of
from sibyl.access.accounts import tracked_accounts
from sibyl.access.directory import directory
from sibyl.access.models import Account
from sibyl.core import leases, sql
from sibyl.core.amounts import ZERO, exact
from sibyl.core.clock import LONGEST_DAY
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import needs_write_lock, quick_write
from sibyl.core.symbols import DOLLARS, quote_of

# How old a price may be before the worker reads it again, and before a person's request does.
EVERY, FRESH = timedelta(seconds=60), timedelta(seconds=10)
# A holding worth less than this is priced less often, and its last price stands in meanwhile.
SMALL, SMALL_EVERY = Decimal(10), timedelta(minutes=15)
# A request waits for the prices of this many of an account's holdings, the largest first.
MOST_REFRESHED = 5


@needs_write_lock
def watch(order: Order) -> None:
    """Have the order's assets priced before its fills are imported."""
    for asset in (order.base, order.quote):
        if not fixed_price(asset, policy_of(order.account).rules):
            key: dict[str, Any] = {"account": order.account, "trader": order.trader, "asset": asset}
            Position.objects.update_or_create(**key, defaults={"is_held": True})


def refresh(positions: QuerySet[Position], waiting_only_on: str | None = None) -> None:
    """Read the prices that these positions need now. Demo's cost nothing, so they are all read.

    Given a venue, it leaves the others to the worker, unless that has not tried them in time.
    """
    now = timezone.now()
    for account, watched in _watched(positions.filter(_is_watched())).items():
        if account.is_demo:
            read(account, watched)
            continue
        largest = sorted(watched, key=lambda asset: watched[asset].worth or ZERO, reverse=True)
        largest = [asset for asset in largest if asset not in DOLLARS][:MOST_REFRESHED]
        is_awaited = waiting_only_on in (None, account.venue)
        due = []
        for asset, (mark, worth) in watched.items():
            if worth is not None and worth < SMALL:
                continue
            is_stale = not (mark and mark.priced_at and mark.priced_at > now - FRESH)
            is_wanted = is_awaited and (asset in largest or asset in DOLLARS)
            if is_stale and (is_wanted or not (mark and mark.tried_at > now - LIFETIME)):
                due.append(asset)
        read(account, due)


def refresh_for_fills(account: Account, executions: Iterable[Execution]) -> None:
    """Before booking fills in a market such as ETH/BTC, read what its quote asset is worth now."""
    now = timezone.now()
    quotes = {quote_of(each.symbol) for each in executions if now - (each.at or now) <= NEAR}
    if not account.is_demo and (quotes := quotes - {*DOLLARS}):
        with suppress(Problem):
            read(account, quotes)


def _is_watched() -> Q:
    """A position that was closed today still needs its opening price."""
    return Q(is_held=True) | Q(changed_at__gt=timezone.now() - LONGEST_DAY)


class _Watched(NamedTuple):
    mark: Mark | None
    # What the account's holding was last worth, or None if it has never had a price.
    worth: Decimal | None


@exact
def _watched(positions: QuerySet[Position]) -> dict[Account, dict[str, _Watched]]:
    held: defaultdict[str, defaultdict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    columns = ("account", "asset", "figures", "opening_figures")
    for account_id, asset, *figures in positions.order_by().values_list(*columns):
        held[account_id][asset] += max(Decimal(each.get("quantity", 0)) for each in figures)
    watched, known = {}, directory()
    for account_id, quantities in held.items():
        marks = {mark.asset: mark for mark in sql.rows_where(Mark, account_id=account_id)}
        watched[known.account(account_id)] = {
            # Nothing is booked yet for an order whose fills are awaited.
            asset: _Watched(
                mark, quantity * mark.price if mark and mark.price and quantity else None
            )
            for asset, quantity in quantities.items()
            for mark in [marks.get(asset)]
        }
    return watched


def _find_work() -> list[Work]:
    due, known = _due().values_list("account", flat=True).distinct(), directory()
    accounts = map(known.account, due.order_by("account"))
    return [Work(each.pk, each.venue, partial(_read_in_the_background, each)) for each in accounts]


JOB = Job("prices", _find_work, threads_per_group=4, shared_threads=3)


def lock_of(account: Account) -> str:
    return f"marks:{account.pk}"


def _due() -> QuerySet[Position]:
    """What is held on an inactive account, or is in transit, counts towards limits too."""
    now, its_mark = timezone.now(), Q(account=OuterRef("account"), asset=OuterRef("asset"))
    tried = Mark.objects.filter(its_mark, tried_at__range=(now - EVERY, now + EVERY))
    sent = Transfer.objects.filter(
        arrival=None,
        departure__reversals=None,
        departure__asset=OuterRef("asset"),
        from_account=OuterRef("account"),
    )
    return Position.objects.filter(_is_watched() | Q(Exists(sent)), ~Exists(tried))


def _read_in_the_background(account: Account) -> None:
    now, due = timezone.now(), []
    watched = _watched(_due().filter(account=account)).get(account, {})
    with quick_write(lock_of(account)):
        for asset, (mark, worth) in sorted(watched.items()):
            Mark.objects.update_or_create(account=account, asset=asset, defaults={"tried_at": now})
            is_recent = mark and mark.priced_at and abs(now - mark.priced_at) < SMALL_EVERY
            if not (is_recent and worth is not None and worth < SMALL):
                due.append(asset)
    with calling_as(Caller(is_background=True)):
        read(account, due)


def read(account: Account, assets: Iterable[str]) -> None:
    """Read these assets' prices from the venue, and store them."""
    if not (assets := sorted(assets)):
        return
    source = _source_of_prices(account)
    venue, is_down = venue_for(source, None), False
    if not (account.is_demo or set(assets).isdisjoint(DOLLARS)):
        pegs.refresh(source, FRESH)
    rules = policy_of(account).rules
    for asset in assets:
        asked_at, has_market, price = timezone.now(), True, fixed_price(asset, rules)
        try:
            if not (price or is_down):
                has_market, price = read_bid(venue, asset, rules)
        except Problem as problem:
            # After any error but a rejection, skip the other assets: each would wait and fail too.
            is_down = not isinstance(problem, VenueRejected)
        _store(account, asset, price, asked_at, rules, has_market)
        leases.renew()


def _source_of_prices(account: Account) -> Account:
    """An account without keys is priced through another, at its own venue if there is one."""
    if account.is_demo or account.sealed_credentials:
        return account
    others = tracked_accounts().filter(mode=account.mode).exclude(sealed_credentials="")
    return min(others.order_by("pk"), key=lambda each: each.venue != account.venue, default=account)


def _store(
    account: Account,
    asset: str,
    price: Decimal | None,
    at: datetime,
    rules: Rules,
    has_market: bool,
) -> None:
    key, day = {"account_id": account.pk, "asset": asset}, day_start(at, rules)
    mark = sql.row_where(Mark, **key)
    # An officer's rate is used only once the venue's price is too old.
    if price is None and not (has_market and price_now(mark)):
        price = fixed_rate(asset, rules)
    is_stored = mark and mark.priced_at and (mark.price, mark.day_start) == (price, day)
    if (
        mark
        and mark.priced_at
        and is_stored
        and account.is_demo
        and abs(at - mark.priced_at) < FRESH
    ):
        return
    if price is None and has_market and (mark is None or mark.has_market):
        return
    with quick_write(lock_of(account)):
        mark = sql.row_where(Mark, **key) or Mark(**key)
        mark.tried_at, mark.has_market = at, has_market or price is not None
        if price is not None:
            if mark.day_start != day:
                prices = daily_prices.read_around(mark, day, rules) | {at: price}
                mark.day_start, mark.opening = day, prices[daily_prices.nearest(prices, day)]
            mark.price, mark.priced_at = price, at
            daily_prices.store(mark, rules)
        changed = ("tried_at", "has_market", "price", "priced_at", "day_start", "opening")
        sql.save_fields(mark, *changed)
