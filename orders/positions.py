"""What is held and what it has made, from the postings, the stored prices and unbooked fills."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from orders import holdings, marks
from orders.holdings import NOTHING, Holding, Trade, profit_since, worth_of
from orders.ledger import unbooked
from orders.models import Mark, Order, Origin, Position
from orders.postings import has_backlog, holdings_on, rate_for
from orders.statuses import UNFINISHED
from riskguard.engine.facts import Exposure, Rules
from riskguard.engine.usage import day_start
from riskguard.selectors import accounts_sharing_budgets, profile_of, rules_of
from sibyl.access.accounts import rows_visible_to
from sibyl.access.models import Account, User
from sibyl.core.amounts import ZERO, divide_up, exact
from sibyl.core.compiled import compiled
from sibyl.core.symbols import acquired_by, base_of


@dataclass(frozen=True)
class Valued:
    """A position now. None is "not known", never zero."""

    position: Position
    currency: str
    holding: Holding
    price: Decimal | None
    profit_today: Decimal | None
    # Whether some of its fills, and so its fees, are yet to be imported or posted.
    is_provisional: bool

    @property
    def value(self) -> Decimal | None:
        return worth_of(self.holding.quantity, self.price)

    @property
    @exact
    def open_profit(self) -> Decimal | None:
        value, cost = self.value, self.holding.cost
        return None if value is None or cost is None else value - cost


def visible_positions(user: User) -> QuerySet[Position]:
    return Position.objects.filter(rows_visible_to(user, trader_field="trader"))


def valued(positions: QuerySet[Position]) -> list[Valued]:
    """By account, trader and asset. It asks no venue: `marks.refresh` does."""
    in_order = positions.order_by("account", "trader__username", "asset")
    return _valued(in_order.select_related("account", "trader"))


def traders_positions(account_id: str, mode: str) -> QuerySet[Position]:
    """Those that the limits of an order on this account can count."""
    shared = accounts_sharing_budgets(account_id, mode)
    return Position.objects.filter(account__in=shared, trader__isnull=False)


@exact
def exposures(order: Order) -> list[Exposure]:
    """For the gate: every trader's positions, and what their unfinished orders may add."""
    found, beside = [], (order.account_id, order.account.mode)
    for each in _valued(_positions_beside(*beside)):
        position, profit = each.position, each.profit_today
        place = (str(position.trader), position.account_id, position.asset)
        found.append(Exposure(*place, held=each.holding.quantity, loss_today=profit and -profit))
    for other in map(_Unfinished._make, _unfinished_beside(*beside)):
        whose = (other.trader__username, other.account)
        if (asset := acquired_by(other.symbol, other.side)) and other.pk != order.replaces_id:
            found.append(Exposure(*whose, asset, buying=_left_of(other)))
        if not other.tracking:
            # It may have filled unseen, and pausing must not be a way to hide a loss.
            found.append(Exposure(*whose, base_of(other.symbol), loss_today=None))
    return found


class _Unfinished(NamedTuple):
    pk: UUID
    trader__username: str
    account: str
    symbol: str
    side: str
    tracking: bool
    quantity: Decimal
    filled: Decimal | None
    limit_price: Decimal | None
    trigger_price: Decimal | None
    # An adopted order has no decision.
    decision__value: Decimal | None
    decision__quantity: Decimal


def _left_of(order: _Unfinished) -> Decimal:
    left = order.quantity - (order.filled or ZERO)
    if order.decision__value:
        return divide_up(order.decision__value * left, order.decision__quantity)
    return left * (order.limit_price or order.trigger_price or ZERO)


def _valued(positions: Iterable[Position]) -> list[Valued]:
    by_account = groupby(positions, key=lambda position: position.account)
    return [each for account, found in by_account for each in _valued_on(account, [*found])]


def _valued_on(account: Account, positions: list[Position]) -> Iterator[Valued]:
    rules = rules_of(profile_of(account))
    day = day_start(timezone.now(), rules)
    now, opening = holdings_on(account), holdings_on(account, before=day)
    prices = {mark.asset: mark for mark in _marks(account.pk)}
    pending = list(_unbooked_trades(account, rules))
    is_behind = any(each.trader_id is None for each in positions) and has_backlog(account)
    for position in positions:
        mark, booked = prices.get(position.asset), now.get(position.pk, NOTHING)
        holding, then = booked, opening.get(position.pk, NOTHING)
        for trader_id, seen_at, trade in pending:
            if trader_id == position.trader_id:
                holding = _after(holding, position.asset, trade, rules)
                then = _after(then, position.asset, trade, rules) if seen_at < day else then
        price = marks.price_now(mark)
        profit = profit_since(then, holding, marks.opening_price(mark, day), price)
        is_provisional = holding != booked or (position.trader_id is None and is_behind)
        yield Valued(position, rules.currency, holding, price, profit, is_provisional)


def _after(holding: Holding, asset: str, trade: Trade, rules: Rules) -> Holding:
    return holdings.after({asset: holding}, trade, rules.currency).get(asset, holding)


def _unbooked_trades(
    account: Account, rules: Rules
) -> Iterator[tuple[int | None, datetime, Trade]]:
    for order in sorted(_lacking_fills(account.pk), key=lambda order: order.updated_at):
        quantity, amount = unbooked(order)
        if quantity > 0:
            rate = rate_for(order.symbol, order, rules) if amount > 0 else None
            yield (
                order.trader_id,
                order.updated_at,
                Trade(order.symbol, order.side, quantity, amount, rate),
            )


@compiled
def _positions_beside(account_id: str, mode: str) -> QuerySet[Position]:
    return (
        traders_positions(account_id, mode).select_related("account", "trader").order_by("account")
    )


@compiled
def _unfinished_beside(account_id: str, mode: str) -> QuerySet[Order, tuple[Any, ...]]:
    shared = Order.objects.filter(account__in=accounts_sharing_budgets(account_id, mode))
    unfinished = shared.filter(status__in=UNFINISHED, origin=Origin.LOCAL).order_by()
    return unfinished.values_list(*_Unfinished._fields)


@compiled
def _marks(account_id: str) -> QuerySet[Mark]:
    return Mark.objects.filter(account=account_id)


@compiled
def _lacking_fills(account_id: str) -> QuerySet[Order]:
    return Order.objects.filter(account=account_id, fills_due_at__isnull=False).order_by()
