"""Value positions and their P&L, from postings, stored prices and unbooked fills."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import groupby

from django.db.models import QuerySet
from django.utils import timezone

from orders.ledger import average_cost, marks
from orders.ledger.average_cost import NOTHING, Holding, Trade, profit_since, worth_of
from orders.ledger.fills import unbooked
from orders.ledger.snapshots import has_backlog, holdings_of, holdings_on, rate_for
from orders.models import Mark, Order, Position
from riskguard.engine.facts import Rules
from riskguard.engine.usage import day_start
from riskguard.policy.snapshot import policy_of
from sibyl.access.accounts import rows_visible_to
from sibyl.access.models import Account, User
from sibyl.core import sql
from sibyl.core.amounts import exact


@dataclass(frozen=True)
class PositionValuation:
    """A position's current valuation. None means unknown, never zero."""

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


def valued(positions: QuerySet[Position]) -> list[PositionValuation]:
    """Value positions at stored prices, by account, trader and asset. See `marks.refresh`."""
    in_order = positions.order_by("account", "trader__username", "asset")
    by_account = groupby(in_order.select_related("account", "trader"), lambda each: each.account)
    return [each for account, found in by_account for each in _valued_on(account, [*found])]


def quantity_held(account: Account, trader: User, asset: str, rules: Rules) -> Decimal:
    """The quantity that `valued` would report, without loading prices."""
    holding = holdings_of(account, trader).get(asset, NOTHING)
    for trader_id, _, trade in _unbooked_trades(account, rules):
        if trader_id == trader.pk:
            holding = _after(holding, asset, trade, rules)
    return holding.quantity


def _valued_on(account: Account, positions: list[Position]) -> Iterator[PositionValuation]:
    rules = policy_of(account).rules
    day = day_start(timezone.now(), rules)
    now, opening = holdings_on(account), holdings_on(account, before=day)
    prices = {mark.asset: mark for mark in sql.rows_where(Mark, account_id=account.pk)}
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
        yield PositionValuation(position, rules.currency, holding, price, profit, is_provisional)


def _after(holding: Holding, asset: str, trade: Trade, rules: Rules) -> Holding:
    return average_cost.after({asset: holding}, trade, rules.currency).get(asset, holding)


def _unbooked_trades(
    account: Account, rules: Rules
) -> Iterator[tuple[int | None, datetime, Trade]]:
    for order in sorted(_lacking_fills(account.pk), key=lambda order: order.updated_at):
        quantity, amount = unbooked(order)
        if quantity > 0:
            rate = rate_for(order.symbol, order.decision, rules) if amount > 0 else None
            yield (
                order.trader_id,
                order.updated_at,
                Trade(order.symbol, order.side, quantity, amount, rate),
            )


def _lacking_fills(account_id: str) -> QuerySet[Order]:
    lacking = Order.objects.filter(polling__account=account_id, polling__fills_due_at__isnull=False)
    return lacking.order_by()
