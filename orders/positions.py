"""What is held and what it has made, from the postings, the stored prices and unbooked fills."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db.models import Q, QuerySet
from django.utils import timezone

from orders import holdings, marks
from orders.holdings import NOTHING, Holding, Trade, profit_since, worth_of
from orders.ledger import unbooked
from orders.models import Fill, Mark, Order, Origin, Position, Side
from orders.postings import holdings_of, rate_for
from orders.statuses import UNFINISHED
from riskguard.engine.facts import Exposure, Rules
from riskguard.engine.usage import day_start
from riskguard.selectors import accounts_sharing_budgets, profile_of, rules_of
from sibyl.access.accounts import trading_accounts
from sibyl.access.models import DEMO, Account, User
from sibyl.core.amounts import ZERO, divide_up, exact
from sibyl.core.symbols import acquired_by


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
    if user.is_officer:
        return Position.objects.all()
    shared = trading_accounts(user).exclude(pk=DEMO)
    return Position.objects.filter(Q(account__in=shared) | Q(account=DEMO, trader=user))


def valued(positions: QuerySet[Position]) -> list[Valued]:
    """By account, trader and asset. It asks no venue: `marks.refresh` does."""
    by_account: defaultdict[Account, list[Position]] = defaultdict(list)
    in_order = positions.order_by("account", "trader__username", "asset")
    for position in in_order.select_related("account", "trader"):
        by_account[position.account].append(position)
    return [
        each
        for account, found in by_account.items()
        for each in _valued_on(account, found, positions.filter(account=account))
    ]


def traders_positions(account: Account) -> QuerySet[Position]:
    """Those that the limits of an order on this account can count."""
    shared = accounts_sharing_budgets(account.pk, account.mode)
    return Position.objects.filter(account__in=shared, trader__isnull=False)


@exact
def exposures(order: Order) -> list[Exposure]:
    """For the gate: every trader's positions, and what their unfinished orders may add."""
    found = []
    for each in valued(traders_positions(order.account)):
        position, profit = each.position, each.profit_today
        place = (str(position.trader), position.account_id, position.asset)
        found.append(Exposure(*place, held=each.holding.quantity, loss_today=profit and -profit))
    asset = acquired_by(order.symbol, order.side)
    unfinished = Order.objects.filter(
        Q(side=Side.BUY, symbol__startswith=f"{asset}/")
        | Q(side=Side.SELL, symbol__endswith=f"/{asset}")
        | Q(tracking=False),
        account__in=accounts_sharing_budgets(order.account_id, order.account.mode),
        status__in=UNFINISHED,
        origin=Origin.LOCAL,
    )
    for other in unfinished.select_related("trader", "decision").defer("risk", "decision__checks"):
        whose, adds_to = (
            (str(other.trader), other.account_id),
            acquired_by(other.symbol, other.side),
        )
        if adds_to and other.pk != order.replaces_id:
            found.append(Exposure(*whose, adds_to, buying=_left_of(other)))
        if not other.tracking:
            # It may have filled unseen, and pausing must not be a way to hide a loss.
            found.append(Exposure(*whose, other.base, loss_today=None))
    return found


def _left_of(buy: Order) -> Decimal:
    left: Decimal = buy.quantity - (buy.filled or ZERO)
    admitted = buy.decision
    if admitted and admitted.value:
        return divide_up(admitted.value * left, admitted.quantity)
    return left * (buy.limit_price or buy.trigger_price or ZERO)


def _valued_on(
    account: Account, positions: Sequence[Position], stored: QuerySet[Position]
) -> Iterator[Valued]:
    rules = rules_of(profile_of(account))
    day = day_start(timezone.now(), rules)
    now, opening = holdings_of(stored), holdings_of(stored, before=day)
    prices = {mark.asset: mark for mark in Mark.objects.filter(account=account)}
    is_behind = Fill.objects.filter(account=account, is_posted=False).exists()
    pending = list(_unbooked_trades(account, rules))
    for position in positions:
        mark, booked = prices.get(position.asset), now.get(position.pk, NOTHING)
        holding, then = booked, opening.get(position.pk, NOTHING)
        for trader_id, seen_at, trade in pending:
            if trader_id == position.trader_id:
                holding = _after(holding, position.asset, trade, rules)
                then = _after(then, position.asset, trade, rules) if seen_at < day else then
        price = marks.price_now(mark)
        profit = profit_since(then, holding, marks.opening_price(mark, day), price)
        is_provisional = holding != booked or (is_behind and position.trader_id is None)
        yield Valued(position, rules.currency, holding, price, profit, is_provisional)


def _after(holding: Holding, asset: str, trade: Trade, rules: Rules) -> Holding:
    return holdings.after({asset: holding}, trade, rules.currency).get(asset, holding)


def _unbooked_trades(
    account: Account, rules: Rules
) -> Iterator[tuple[int | None, datetime, Trade]]:
    lacking = Order.objects.filter(account=account, fills_due_at__isnull=False)
    for order in lacking.select_related("decision").order_by("updated_at"):
        quantity, amount = unbooked(order)
        if quantity > 0:
            rate = rate_for(order.symbol, order, rules) if amount > 0 else None
            yield (
                order.trader_id,
                order.updated_at,
                Trade(order.symbol, order.side, quantity, amount, rate),
            )
