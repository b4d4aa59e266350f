"""The prices that positions are valued at. They are stored, so that the gate can use them under
its lock, and so that each day has an opening price.
"""

from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from orders.models import Mark, Position
from orders.venues import venue_for
from orders.venues.base import Venue, VenueRejected
from orders.venues.pacing import Caller, calling_as
from riskguard.engine.facts import Prices, Rules
from riskguard.engine.usage import day_start
from riskguard.engine.valuation import rate_of
from riskguard.policy.snapshot import policy_of
from sibyl.access.accounts import tracked_accounts
from sibyl.access.models import DEMO, Account
from sibyl.core.amounts import divide_up
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import quick_write
from sibyl.core.symbols import DOLLARS

# How old a price may be before the worker reads it again, before a person's request does, and
# before it counts as missing.
EVERY, FRESH, LIFETIME = timedelta(seconds=60), timedelta(seconds=10), timedelta(seconds=120)
# A position that was closed today still needs its opening price.
LONGEST_DAY = timedelta(hours=25)


def dollar_price(venue: Venue, asset: str, side: str) -> tuple[Decimal, str] | None:
    """The venue's price to buy or sell one unit, and the dollar asset that it is quoted in."""
    if asset in DOLLARS:
        return None
    markets = venue.markets()
    for dollar in DOLLARS:
        for symbol, is_inverse in ((f"{asset}/{dollar}", False), (f"{dollar}/{asset}", True)):
            if symbol in markets:
                quote = venue.quote(symbol)
                if price := quote.ask if (side == "buy") != is_inverse else quote.bid:
                    return (divide_up(Decimal(1), price) if is_inverse else price), dollar
    return None


def price_now(mark: Mark | None) -> Decimal | None:
    is_fresh = mark and mark.priced_at and abs(timezone.now() - mark.priced_at) < LIFETIME
    return mark.price if mark and is_fresh else None


def opening_price(mark: Mark | None, day: datetime) -> Decimal | None:
    return mark.opening if mark and mark.day_start == day else None


def refresh(positions: QuerySet[Position], waiting_only_on: str | None = None) -> None:
    """Read the prices that these positions need now. Demo's cost nothing, so they are all read.

    Given a venue, it leaves the others to the worker, unless that has not tried them in time.
    """
    now = timezone.now()
    stale = _without_a_mark(positions, priced_at__gt=now - FRESH)
    if waiting_only_on:
        untried = ~Exists(_marks(tried_at__gt=now - LIFETIME))
        stale = stale.filter(Q(account__venue=waiting_only_on) | untried)
    due = stale.exclude(account=DEMO) | _watched(positions).filter(account=DEMO)
    for account, assets in _assets_by_account(due).items():
        _read(account, assets)


def _find_work() -> list[Work]:
    return [
        Work(account.pk, account.venue, partial(_read_in_the_background, account))
        for account in _assets_by_account(_due())
    ]


JOB = Job("prices", _find_work, threads_per_group=4, shared_threads=3)


def _due() -> QuerySet[Position]:
    # What is held on an archived account still counts towards limits.
    is_priced = Q(account__in=tracked_accounts()) | Q(account__is_archived=True)
    now, positions = timezone.now(), Position.objects.filter(is_priced)
    return _without_a_mark(positions, tried_at__range=(now - EVERY, now + EVERY))


def _watched(positions: QuerySet[Position]) -> QuerySet[Position]:
    return positions.filter(Q(is_held=True) | Q(changed_at__gt=timezone.now() - LONGEST_DAY))


def _without_a_mark(positions: QuerySet[Position], **such_that: object) -> QuerySet[Position]:
    return _watched(positions).filter(~Exists(_marks(**such_that)))


def _marks(**such_that: object) -> QuerySet[Mark]:
    return Mark.objects.filter(account=OuterRef("account"), asset=OuterRef("asset"), **such_that)


def _assets_by_account(positions: QuerySet[Position]) -> dict[Account, set[str]]:
    assets = defaultdict(set)
    for position in positions.select_related("account"):
        assets[position.account].add(position.asset)
    return assets


def _read_in_the_background(account: Account) -> None:
    assets = set(_due().filter(account=account).values_list("asset", flat=True))
    with quick_write(f"marks:{account.pk}"):
        for asset in sorted(assets):
            tried = {"tried_at": timezone.now()}
            Mark.objects.update_or_create(account=account, asset=asset, defaults=tried)
    with calling_as(Caller(is_background=True)):
        _read(account, assets)


def _read(account: Account, assets: set[str]) -> None:
    rules, venue = policy_of(account).rules, venue_for(account, None)
    is_down = False
    for asset in sorted(assets):
        asked_at, cross = timezone.now(), None
        try:
            cross = None if is_down else dollar_price(venue, asset, "sell")
        except Problem as problem:
            # After any error but a rejection, skip the other assets: each would wait and fail too.
            is_down = not isinstance(problem, VenueRejected)
        if price := rate_of(asset, Prices(None, None, asked_at, cross), rules):
            _store(account, asset, price, asked_at, rules, is_the_venues=cross is not None)


def _store(
    account: Account, asset: str, price: Decimal, at: datetime, rules: Rules, *, is_the_venues: bool
) -> None:
    key, day = {"account": account, "asset": asset}, day_start(at, rules)
    with quick_write(f"marks:{account.pk}"):
        mark = Mark.objects.filter(**key).first() or Mark(**key)
        if not is_the_venues and price_now(mark):
            return  # An officer's rate is used only once the venue's price is too old.
        if mark.day_start != day:
            was_nearer = mark.priced_at and abs(day - mark.priced_at) < at - day
            mark.day_start, mark.opening = day, mark.price if was_nearer else price
        mark.price, mark.priced_at, mark.tried_at = price, at, at
        mark.save()
