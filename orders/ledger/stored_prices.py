"""Look up what an asset is or was worth, in the prices that `marks.py` has stored."""

from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from orders.ledger import daily_prices
from orders.ledger.venue_prices import read_bid
from orders.models import DailyPrice, Mark
from orders.venues import venue_for
from riskguard.engine.facts import Rules
from riskguard.engine.usage import date_of
from riskguard.engine.valuation import fixed_rate
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import Account
from sibyl.core import sql
from sibyl.core.symbols import DOLLARS

# A price that is older than this counts as missing.
LIFETIME = timedelta(seconds=120)
# A price that was read this near to an entry's time values it, even across the start of a day.
NEAR = timedelta(minutes=15)


def fixed_price(asset: str, rules: Rules) -> Decimal | None:
    """The price of the currency or a stablecoin, which needs no mark."""
    return fixed_rate(asset, rules) if asset == rules.currency or asset in DOLLARS else None


def price_now(mark: Mark | None) -> Decimal | None:
    is_fresh = mark and mark.priced_at and abs(timezone.now() - mark.priced_at) < LIFETIME
    return mark.price if mark and mark.has_market and is_fresh else None


def opening_price(mark: Mark | None, day: datetime) -> Decimal | None:
    return mark.opening if mark and mark.day_start == day else None


def price_at(account: Account, asset: str, at: datetime) -> Decimal | None:
    """The best stored price for a moment. It asks no exchange."""
    rules = policy_of(account).rules
    is_recent = timezone.now() - at <= NEAR
    if asset == rules.currency or (is_recent and asset in DOLLARS and fixed_rate(asset, rules)):
        return fixed_rate(asset, rules)
    if account.is_demo and is_recent:
        return read_bid(venue_for(account, None), asset, rules)[1]
    mark, day = sql.row_where(Mark, account_id=account.pk, asset=asset), date_of(at, rules)
    if mark and mark.has_market and (prices := daily_prices.read_around(mark, at, rules)):
        read_at = daily_prices.nearest(prices, at)
        if abs(read_at - at) <= NEAR or date_of(read_at, rules) == day:
            return prices[read_at]
    that_day = DailyPrice.objects.filter(account=account, asset=asset, day=day)
    closing = that_day.values_list("closing", flat=True).first()
    return closing or fixed_rate(asset, replace(rules, off_peg={}))
