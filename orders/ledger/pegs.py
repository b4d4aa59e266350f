"""Watch the stablecoins. One counts as a dollar until it trades more than 0.5% away from that."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import permutations
from statistics import median_low

from django.utils import timezone

from orders.models import StablecoinQuote
from orders.venues import venue_for
from orders.venues.base import Venue
from orders.venues.pacing import Caller, calling_as
from riskguard.models import Depeg
from sibyl.access.accounts import tracked_accounts
from sibyl.access.models import DEMO, EXTERNAL, Account
from sibyl.core.amounts import divide_down, exact, readable
from sibyl.core.audit import SIBYL, record, unless_raised_within
from sibyl.core.errors import Problem
from sibyl.core.jobs import Job, Work
from sibyl.core.locks import quick_write, write_lock
from sibyl.core.symbols import STABLECOINS

ONE, BAND = Decimal(1), Decimal("0.005")
EVERY, LIFETIME = timedelta(seconds=60), timedelta(minutes=5)
# A price that hovers at the edge of the band raises each alert once in this time.
ALERT_GAP = timedelta(minutes=30)


def _find_work() -> list[Work]:
    accounts = tracked_accounts().exclude(venue__in=[DEMO, EXTERNAL])
    one_each = {account.venue: account for account in accounts}
    return [Work(venue, venue, partial(_watch, account)) for venue, account in one_each.items()]


JOB = Job("stablecoins", _find_work)


def _watch(account: Account) -> timedelta:
    with calling_as(Caller(is_background=True)):
        refresh(account, EVERY / 2)
    _forget_what_no_venue_prices(account.mode)
    return EVERY


def _forget_what_no_venue_prices(mode: str) -> None:
    """Otherwise a depeg would outlast the only account that could see it end."""
    quotes = StablecoinQuote.objects.filter(mode=mode, venue__in=tracked_accounts().values("venue"))
    unseen = Depeg.objects.filter(mode=mode).exclude(asset__in=quotes.values("asset"))
    if unseen.exists():
        with write_lock():
            for depeg in unseen:
                why = "No active account's venue prices it, so it counts as one dollar again."
                subject = f"{depeg.asset} on {mode} accounts"
                title = f"{depeg.asset} is no longer watched"
                record("stablecoin_repegged", actor=SIBYL, subject=subject, reason=why, alert=title)
            unseen.delete()


def refresh(account: Account, unless_within: timedelta) -> None:
    """Read the stablecoins at the account's venue. If that fails, they keep their last state."""
    now = timezone.now()
    recent = StablecoinQuote.objects.filter(read_at__range=(now - unless_within, now))
    if recent.filter(venue=account.venue).exists():
        return
    with suppress(Problem):
        prices, is_against_usd = _read(venue_for(account, None))
        if not prices:
            return
        with quick_write(f"stablecoins:{account.venue}"):
            for asset, price in prices.items():
                found = {"price": price, "is_against_usd": is_against_usd, "read_at": now}
                StablecoinQuote.objects.update_or_create(
                    venue=account.venue, asset=asset, defaults=found | {"mode": account.mode}
                )
        for asset in prices:
            _update_peg(asset, account.mode)


@exact
def _read(venue: Venue) -> tuple[dict[str, Decimal], bool]:
    """Each stablecoin's price in dollars, and whether those are real dollars."""
    in_usd = {coin: _price_of(venue, coin, "USD") for coin in STABLECOINS}
    prices = {coin: price for coin, price in in_usd.items() if price}
    is_against_usd = bool(prices)
    for coin, other in permutations(STABLECOINS):
        if coin in prices or (is_against_usd and other not in prices):
            continue
        if ratio := _price_of(venue, coin, other):
            # Without a market in dollars, the dearer of the two is taken as the dollar.
            prices[coin] = ratio * prices[other] if is_against_usd else min(ratio, ONE)
    return prices, is_against_usd


@exact
def _price_of(venue: Venue, asset: str, other: str) -> Decimal | None:
    """The midpoint, so that a wide spread alone is no depeg."""
    for symbol in (f"{asset}/{other}", f"{other}/{asset}"):
        if symbol in venue.markets():
            quote = venue.quote(symbol)
            middle = (quote.bid + quote.ask) / 2 if quote.bid and quote.ask else quote.last
            return middle and (
                middle if symbol.startswith(f"{asset}/") else divide_down(ONE, middle)
            )
    return None


@exact
def _update_peg(asset: str, mode: str) -> None:
    since = timezone.now() - LIFETIME
    quotes = list(StablecoinQuote.objects.filter(asset=asset, mode=mode, read_at__gt=since))
    best = [each for each in quotes if each.is_against_usd] or quotes
    if not best:
        return
    price, stored = (
        median_low(each.price for each in best),
        Depeg.objects.filter(asset=asset, mode=mode),
    )
    is_off = abs(price - ONE) > BAND
    if stored.values_list("price", flat=True).first() == (price if is_off else None):
        return
    with write_lock():
        was_off = stored.exists()
        if is_off:
            Depeg.objects.update_or_create(asset=asset, mode=mode, defaults={"price": price})
        else:
            stored.delete()
        if is_off != was_off:
            _tell_officers(asset, mode, price, is_off)


def _tell_officers(asset: str, mode: str, price: Decimal, is_off: bool) -> None:
    counts_as = "that price" if is_off else "one dollar again"
    title = f"{asset} is {'off' if is_off else 'back on'} its peg"
    record(
        "stablecoin_depegged" if is_off else "stablecoin_repegged",
        actor=SIBYL,
        subject=f"{asset} on {mode} accounts",
        reason=f"It trades at {readable(price)} USD. Limits and profit count it as {counts_as}.",
        after={"price": price},
        alert=unless_raised_within(ALERT_GAP, title),
    )
