"""Adding up what admitted orders have used, for the live gate and for replay."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from riskguard.engine.facts import Baseline, Exposure, Order, Rules, Scope, Usage
from sibyl.core.amounts import ZERO, exact, total_of
from sibyl.core.symbols import CASH, market_key

SECOND = timedelta(seconds=1)
MINUTE = timedelta(seconds=60)
CLIENT_ID_WINDOW = timedelta(minutes=15)
BASELINE_WINDOW = timedelta(days=30)
STRIKE_WINDOW = timedelta(minutes=5)
STRIKES_TO_FREEZE = 3


def day_start(now: datetime, rules: Rules) -> datetime:
    return start_of(date_of(now, rules), rules)


def date_of(moment: datetime, rules: Rules) -> date:
    """The date on which the profile's day that holds this moment began."""
    local = moment.astimezone(rules.zone).date()
    # Twice, if the clocks went forward and that moved yesterday's start past midnight.
    while start_of(local, rules) > moment:
        local -= timedelta(days=1)
    return local


def start_of(day: date, rules: Rules) -> datetime:
    return datetime.combine(day, rules.day_starts_at, rules.zone).astimezone(UTC)


class Meter:
    """What one scope has used today and in the last minute of a replay."""

    def __init__(self) -> None:
        self._times: deque[datetime] = deque()
        self._by_second: Counter[datetime] = Counter()
        self.start_day()

    def start_day(self) -> None:
        self._orders, self._value, self._token_exits = 0, ZERO, ZERO

    @exact
    def charge(self, orders: int, value: Decimal, token_exits: Decimal = ZERO) -> None:
        self._orders += orders
        self._value += value
        self._token_exits += token_exits

    def stamp(self, at: datetime) -> None:
        """Record an admission's time. Call this in time order."""
        self._times.append(at)
        self._by_second[_second_of(at)] += 1
        self._forget_up_to(at - MINUTE)

    def usage(self, now: datetime, open_orders: int = 0) -> Usage:
        self._forget_up_to(now - MINUTE)
        rates = (len(self._times), self._by_second[_second_of(now)])
        return Usage(self._orders, self._value, *rates, open_orders, self._token_exits)

    def _forget_up_to(self, cutoff: datetime) -> None:
        while self._times and self._times[0] <= cutoff:
            self._by_second.pop(_second_of(self._times.popleft()), None)


def _second_of(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(microsecond=0)


@exact
def with_exposures(usage: Usage, scope: Scope, exposures: Sequence[Exposure], asset: str) -> Usage:
    """Add the scope's position in `asset`, and its loss today, to the usage.

    Positions are per asset, not per market, so a scope with a symbol counts only the asset being
    bought.
    """
    covered = [
        each
        for each in exposures
        if scope.covers(each.trader, each.connection_id, scope.symbol)
        and (scope.symbol is None or each.asset == asset)
    ]
    on_its_accounts = [e for e in exposures if scope.connection_id in (None, e.connection_id)]
    return replace(
        usage,
        held=sum((each.held for each in covered if each.asset == asset), ZERO),
        buying=sum((each.buying for each in covered if each.asset == asset), ZERO),
        loss_today=total_of(each.loss_today for each in covered),
        asset_value=total_of(each.value for each in covered if each.asset == asset),
        total_value=total_of(each.value for each in on_its_accounts),
    )


def with_worst_exposures(usage: Usage, scope: Scope, exposures: Sequence[Exposure]) -> Usage:
    """Add the largest position and loss that any order in the scope could be checked against."""
    theirs = [e for e in exposures if scope.covers(e.trader, e.connection_id, scope.symbol)]
    assets = {each.asset for each in theirs}
    if scope.symbol and scope.symbol not in CASH:
        assets &= set(scope.symbol.split("/"))
    prices = {each.asset: each.price for each in theirs if each.price}
    positions: list[Decimal | None] = []
    losses: list[Decimal | None] = []
    shares: list[Decimal | None] = []
    for asset in assets:
        of_asset = with_exposures(usage, scope, exposures, asset)
        is_priced = asset in prices or not of_asset.held
        positions.append(of_asset.position_at(prices.get(asset, ZERO)) if is_priced else None)
        losses.append(of_asset.loss)
        shares.append(ZERO if asset in CASH else of_asset.share_with())
    return replace(
        usage,
        largest_position=_largest(positions),
        largest_share=_largest(shares),
        loss_today=_largest(losses),
    )


def _largest(amounts: Sequence[Decimal | None]) -> Decimal | None:
    return None if None in amounts else max(filter(None, amounts), default=ZERO)


@exact
def with_order(baseline: Baseline, value: Decimal) -> Baseline:
    return Baseline(baseline.orders + 1, baseline.total + value, baseline.squares + value * value)


@exact
def without(whole: Baseline, part: Baseline) -> Baseline:
    return Baseline(
        whole.orders - part.orders, whole.total - part.total, whole.squares - part.squares
    )


def duplicate_terms(order: Order, rules: Rules) -> dict[str, Any]:
    """What two orders of one trader must share to be duplicates."""
    terms: dict[str, Any] = {
        "account_id": order.connection_id,
        "exchange": order.exchange,
        "market_key": market_key(order.symbol),
        "side": order.side,
        "quantity": order.quantity,
    }
    if not rules.duplicates_ignore_price:
        terms |= {"price": order.price, "trigger_price": order.trigger_price}
    return terms


def strikes_out(strikes: Iterable[datetime], now: datetime) -> bool:
    return sum(at > now - STRIKE_WINDOW for at in strikes) >= STRIKES_TO_FREEZE
