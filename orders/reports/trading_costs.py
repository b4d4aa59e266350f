"""What trading cost in fees and slippage, by period, trader and venue."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from orders.models import Fill, Side
from sibyl.access.directory import directory
from sibyl.core.amounts import ZERO, basis_points, exact
from sibyl.core.symbols import base_of, quote_of


class Group(NamedTuple):
    """Amounts in different currencies, or of real and paper money, are never added up."""

    period: date | None
    trader: str
    venue: str
    mode: str
    currency: str


@dataclass
class Costs:
    fills: int = 0
    value: Decimal = ZERO
    # In the currency. One in the base asset counts at its fill's price.
    fees: Decimal = ZERO
    other_fees: dict[str, Decimal] = field(default_factory=dict)
    fills_without_fee: int = 0
    slippage: Decimal = ZERO
    # What the fills that slippage is measured on were worth at their arrival prices.
    measured: Decimal = ZERO

    @property
    def fees_bps(self) -> Decimal | None:
        is_whole = self.value and not (self.other_fees or self.fills_without_fee)
        return basis_points(self.fees, self.value) if is_whole else None

    @property
    def slippage_bps(self) -> Decimal | None:
        return basis_points(self.slippage, self.measured) if self.measured else None


class FillRow(NamedTuple):
    account: str
    symbol: str
    side: str
    quantity: Decimal
    price: Decimal
    fee: Decimal | None
    fee_asset: str
    counted_at: datetime
    order__trader: int | None
    order__arrival_price: Decimal | None
    order__limit_price: Decimal | None
    order__trigger_price: Decimal | None


@exact
def costs_by_group(fills: QuerySet[Fill], period: str) -> list[tuple[Group, Costs]]:
    """The latest period comes first. `period` is day, week or month, or empty for just one."""
    groups: defaultdict[Group, Costs] = defaultdict(Costs)
    known, zone = directory(), timezone.get_current_timezone()
    account_of, user_of = cache(known.account), cache(known.user)
    for fill in map(FillRow._make, fills.order_by().values_list(*FillRow._fields).iterator()):
        account = account_of(fill.account)
        trader = user_of(fill.order__trader).username if fill.order__trader else ""
        start = _start_of(period, fill.counted_at.astimezone(zone).date())
        _add(groups[Group(start, trader, account.venue, account.mode, quote_of(fill.symbol))], fill)
    by_name = sorted(groups.items(), key=lambda each: each[0][1:])
    return sorted(by_name, key=lambda each: each[0].period or date.min, reverse=True)


def _add(costs: Costs, fill: FillRow) -> None:
    costs.fills += 1
    costs.value += fill.quantity * fill.price
    if fill.fee is None:
        costs.fills_without_fee += 1
    elif fill.fee_asset == quote_of(fill.symbol):
        costs.fees += fill.fee
    elif fill.fee_asset == base_of(fill.symbol):
        costs.fees += fill.fee * fill.price
    elif fill.fee:
        costs.other_fees[fill.fee_asset] = costs.other_fees.get(fill.fee_asset, ZERO) + fill.fee
    if (arrival := fill.order__arrival_price) and not fill.order__trigger_price:
        sign = 1 if fill.side == Side.BUY else -1
        # An order that waited for its price shows how the market moved, not what trading cost.
        if ((fill.order__limit_price or arrival) - arrival) * sign >= 0:
            costs.slippage += (fill.price - arrival) * fill.quantity * sign
            costs.measured += arrival * fill.quantity


def _start_of(period: str, day: date) -> date | None:
    if period == "week":
        return day - timedelta(days=day.weekday())
    return day.replace(day=1) if period == "month" else day if period else None
