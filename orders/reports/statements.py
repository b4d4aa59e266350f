"""A statement for whole days of a profile. It reads the postings at its two ends."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, datetime, timedelta
from decimal import Decimal

from django.db.models import QuerySet
from django.utils import timezone

from orders.dashboard.desk import Tab, accounts_in
from orders.ledger import stored_prices
from orders.ledger.holding import NOTHING, Flow, Holding, worth_of
from orders.ledger.ownership import Parcel
from orders.ledger.posting import holdings_before
from orders.ledger.transfers import INSTANT
from orders.ledger.valuation import visible_positions
from orders.models import BalanceReading, DailyPrice, Entry, Ledger, Mark, Position, Transfer
from riskguard.engine.usage import date_of, start_of
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO, exact, total_of
from sibyl.core.errors import Invalid

DAY = timedelta(days=1)
FIRST_DAY, LAST_DAY = date(2000, 1, 1), date(2999, 12, 31)


@dataclass
class Line:
    """One asset. opening + bought - sold - fees + moved_in - moved_out + income = closing."""

    asset: str
    # With any opening balance that was booked within the period.
    opening: Decimal = ZERO
    bought: Decimal = ZERO
    sold: Decimal = ZERO
    fees: Decimal = ZERO
    moved_in: Decimal = ZERO
    moved_out: Decimal = ZERO
    income: Decimal = ZERO
    closing: Decimal = ZERO
    # On its way between two accounts at the end, and in neither's closing balance.
    in_transit: Decimal = ZERO
    # The venues' last balances in the period, and those less the books at that moment. None for one
    # trader's statement, on Demo, and if a venue was not read in the period.
    venue: Decimal | None = None
    difference: Decimal | None = None


FIGURES = [each.name for each in fields(Line)][1:]


@dataclass(frozen=True)
class Profit:
    # None for the house.
    trader: str | None
    # The closing value, less the opening value, less what moved in or out. None if not known.
    profit: Decimal | None
    realised: Decimal | None


@dataclass
class Statement:
    tab: Tab
    accounts: Sequence[Account]
    trader: User | None
    first: date
    last: date
    items: list[Line] = field(default_factory=list)
    profit: list[Profit] = field(default_factory=list)
    # Assets that no market prices, which the profit leaves out.
    unpriced: list[str] = field(default_factory=list)
    # An entry that is dated before its end is still being posted.
    is_provisional: bool = False

    @property
    def total_profit(self) -> Decimal | None:
        return total_of(each.profit for each in self.profit)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.is_provisional:
            notes.append("Provisional: an entry that is dated in the past is still being posted.")
        if self.unpriced:
            notes.append(f"The profit leaves out what has no market: {', '.join(self.unpriced)}.")
        return notes


def check_period(first: date, last: date) -> None:
    if not FIRST_DAY <= first <= last <= LAST_DAY:
        detail = "Give two dates from the year 2000 on, the first no later than the last."
        raise Invalid("invalid_input", detail)


@exact
def statement_for(
    user: User, tab: Tab, first: date, last: date, account: Account | None, trader: User | None
) -> Statement:
    check_period(first, last)
    accounts = [account] if account else list(accounts_in(tab, user))
    statement, lines = Statement(tab, accounts, trader, first, last), dict[str, Line]()
    profits: defaultdict[str | None, list[tuple[Decimal | None, Decimal | None]]] = defaultdict(
        list
    )
    periods, unpriced = [_Period(each, first, last) for each in accounts], set()
    for period in periods:
        positions = visible_positions(user).filter(account=period.account)
        for position in (positions.filter(trader=trader) if trader else positions).select_related(
            "trader"
        ):
            then, now = (each.get(position.pk, NOTHING) for each in (period.then, period.now))
            if then.balance or now != then:
                _add(
                    lines.setdefault(position.asset, Line(position.asset)), then, now, bool(trader)
                )
                if period.is_unpriced(position):
                    unpriced.add(position.asset)
                name = position.trader.username if position.trader else None
                profits[name].append((period.profit_of(position), _realised(then, now)))
        for asset, parcel in period.in_transit():
            if trader is None or parcel.owner == trader.pk:
                lines.setdefault(asset, Line(asset)).in_transit += parcel.quantity
    if trader is None:
        _add_venue_balances(lines, periods)
    statement.items, statement.unpriced = (
        [lines[asset] for asset in sorted(lines)],
        sorted(unpriced),
    )
    statement.profit = [
        Profit(name, *map(total_of, zip(*profits[name], strict=True)))
        for name in sorted(profits, key=lambda name: (name is None, name))
    ]
    statement.is_provisional = any(period.is_being_reposted() for period in periods)
    return statement


def _add(line: Line, then: Holding, now: Holding, by_trader: bool) -> None:
    flow = {name: now.flows.get(name, ZERO) - then.flows.get(name, ZERO) for name in Flow}
    line.opening += then.balance + flow[Flow.OPENING]
    line.bought += flow[Flow.BOUGHT]
    line.sold -= flow[Flow.SOLD]
    line.fees -= flow[Flow.FEES]
    # Between all the owners of an account, assignments cancel out.
    line.moved_in += flow[Flow.MOVED_IN] + flow[Flow.ASSIGNED_IN] * by_trader
    line.moved_out -= flow[Flow.MOVED_OUT] + flow[Flow.ASSIGNED_OUT] * by_trader
    line.income += flow[Flow.INCOME]
    line.closing += now.balance


def _realised(then: Holding, now: Holding) -> Decimal | None:
    if now.unknown_gains != then.unknown_gains:
        return None
    return now.known_gains - then.known_gains


def _add_venue_balances(lines: dict[str, Line], periods: Sequence["_Period"]) -> None:
    found = [period.last_reading() for period in periods if period.was_open()]
    if not found or None in found:
        return
    for line in lines.values():
        line.venue = line.difference = ZERO
    for reading, books in filter(None, found):
        for asset in reading.totals.keys() | {asset for asset in books if books[asset]}:
            line = lines.setdefault(asset, Line(asset))
            line.venue = (line.venue or ZERO) + reading.total_of(asset)
            line.difference = (line.difference or ZERO) + reading.total_of(asset) - books[asset]


class _Period:
    """One account over the statement's days."""

    def __init__(self, account: Account, first: date, last: date) -> None:
        self.account, self.rules = account, policy_of(account).rules
        self.first, self.last = first, min(last, date_of(timezone.now(), self.rules))
        self.start, self.end = start_of(first, self.rules), start_of(last + DAY, self.rules)
        self.then, self.now = self._before(self.start), self._before(self.end)
        unrated = Entry.objects.filter(ledger__in=self._ledgers(), rate=None)
        times = unrated.filter(at__gte=self.start, at__lt=self.end).values_list("at", flat=True)
        # The days on which something moved that had no price, with the holdings at their two ends.
        self._unvalued = {
            day: [self._before(start_of(each, self.rules)) for each in (day, day + DAY)]
            for day in {date_of(at, self.rules) for at in times}
        }
        days = {first - DAY, first, self.last, self.last + DAY}
        prices = DailyPrice.objects.filter(account=account, day__in=days).defer("samples")
        self._prices = {(each.asset, each.day): each for each in prices}
        no_market = Mark.objects.filter(account=account, has_market=False)
        self._no_market = set(no_market.values_list("asset", flat=True))

    def profit_of(self, position: Position) -> Decimal | None:
        profit = self._profit_of(position)
        return ZERO if profit is None and position.asset in self._no_market else profit

    def is_unpriced(self, position: Position) -> bool:
        return position.asset in self._no_market and self._profit_of(position) is None

    def _profit_of(self, position: Position) -> Decimal | None:
        asset = position.asset
        then, now = self.then.get(position.pk, NOTHING), self.now.get(position.pk, NOTHING)
        parts = [
            worth_of(now.quantity, self._price_after(asset, self.last)),
            worth_of(-then.quantity, self._price_after(asset, self.first - DAY)),
            then.invested - now.invested,
        ]
        for day, ends in self._unvalued.items():
            before, after = (each.get(position.pk, NOTHING).unvalued for each in ends)
            if before != after:
                parts.append(worth_of(before - after, self._first_price_from(asset, day)))
        return total_of(parts)

    def _first_price_from(self, asset: str, day: date) -> Decimal | None:
        later = DailyPrice.objects.filter(account=self.account, asset=asset, day__gte=day)
        return later.order_by("day").values_list("opening", flat=True).first()

    def _price_after(self, asset: str, day: date) -> Decimal | None:
        """The day's closing price or, if none was read, the next day's opening price."""
        closed, opened = self._prices.get((asset, day)), self._prices.get((asset, day + DAY))
        price: Decimal | None = closed.closing if closed else opened.opening if opened else None
        return price or stored_prices.fixed_price(asset, self.rules)

    def in_transit(self) -> Iterator[tuple[str, Parcel]]:
        sent = Transfer.objects.filter(
            from_account=self.account,
            departure__at__lt=self.end,
            departure__reversals=None,
        )
        for transfer in sent.exclude(arrival__at__lt=self.end).select_related("departure"):
            for parcel in map(Parcel.from_json, transfer.parcels):
                yield transfer.departure.asset, parcel

    def was_open(self) -> bool:
        return not self.account.is_demo and self._ledgers().filter(opened_at__lt=self.end).exists()

    def last_reading(self) -> tuple[BalanceReading, Mapping[str, Decimal]] | None:
        """The venue's last balances in the period, and the books' at that moment."""
        readings = BalanceReading.objects.filter(ledger__in=self._ledgers())
        within = readings.filter(answered_at__lt=self.end)
        # An inactive account is not read, so its last reading stands.
        within = within.filter(answered_at__gte=self.start) if self.account.is_tracked else within
        if (reading := within.order_by("-answered_at", "-pk").first()) is None:
            return None
        holdings, books = (
            self._before(reading.answered_at + INSTANT),
            defaultdict[str, Decimal](Decimal),
        )
        for pk, asset in Position.objects.filter(account=self.account).values_list("pk", "asset"):
            books[asset] += holdings.get(pk, NOTHING).balance
        return reading, books

    def is_being_reposted(self) -> bool:
        return self._ledgers().filter(repost_at__lt=self.end).exists()

    def _ledgers(self) -> QuerySet[Ledger]:
        return Ledger.objects.filter(account=self.account)

    def _before(self, at: datetime) -> dict[int, Holding]:
        return holdings_before({"account_id": self.account.pk}, at)
