"""What the gate's limits on positions and losses count."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from orders.ledger import marks
from orders.ledger.valuation import PositionValuation, valued, valued_in_transit
from orders.models import Order, Origin, Plan, Position, Role
from orders.models.plans import UNDER_WAY
from orders.models.statuses import UNFINISHED, VOID
from orders.tracking.amendments import Admitted
from riskguard.engine.facts import Exposure
from riskguard.policy.snapshot import policy_of
from sibyl.access.models import Account
from sibyl.core.amounts import ZERO, divide_up, exact
from sibyl.core.symbols import CASH, acquired_by, base_of


def positions_sharing_budgets(account: Account) -> QuerySet[Position]:
    """Everything that is held on the accounts that share this account's budgets."""
    return Position.objects.filter(account__in=policy_of(account).accounts_sharing_budgets)


@exact
def exposures(account: Account, but_for: UUID | None = None) -> list[Exposure]:
    """What is held on accounts sharing this one's budgets, and what orders and plans may add."""
    policy = policy_of(account)
    held = valued(positions_sharing_budgets(account))
    found = [*map(_exposure_in, held + valued_in_transit(policy.accounts_sharing_budgets))]
    currency = policy.rules.currency
    plans = _plans_on(policy.accounts_sharing_budgets)
    for plan in plans.values():
        if asset := acquired_by(plan.symbol, plan.side, currency):
            left = max(plan.quantity - plan.filled, ZERO) * plan.decision__value
            whose = (plan.trader__username, plan.account)
            found.append(Exposure(*whose, asset, buying=divide_up(left, plan.quantity)))
    for other in _unfinished_on(policy.accounts_sharing_budgets):
        whose = (other.trader__username, other.account)
        is_counted = other.pk != but_for and other.plan not in plans
        if (asset := acquired_by(other.symbol, other.side, currency)) and is_counted:
            found.append(Exposure(*whose, asset, buying=_left_of(other)))
        if not other.polling__is_enabled:
            # It may have filled unseen, and pausing must not be a way to hide a loss.
            found.append(Exposure(*whose, base_of(other.symbol), loss_today=None))
    return found


def _exposure_in(valuation: PositionValuation) -> Exposure:
    position, holding, profit = valuation.position, valuation.holding, valuation.profit_today
    held = holding.bought_cash if position.asset in CASH else holding.quantity
    is_left_out = valuation.is_unpriced or position.asset == valuation.currency
    return Exposure(
        position.trader.username if position.trader else "",
        position.account_id,
        position.asset,
        held=ZERO if is_left_out else held,
        loss_today=profit and -profit,
        price=valuation.price,
        value=valuation.counted_value,
    )


def exposures_to_show(account: Account) -> list[Exposure]:
    """The worker keeps exchanges' prices fresh, so that a hung venue cannot hang a page."""
    if account.is_demo:
        marks.refresh(positions_sharing_budgets(account))
    return exposures(account)


class _Unfinished(NamedTuple):
    pk: UUID
    trader__username: str
    account: str
    symbol: str
    side: str
    plan: UUID | None
    polling__is_enabled: bool
    quantity: Decimal
    filled: Decimal | None
    limit_price: Decimal | None
    trigger_price: Decimal | None
    # An adopted order has no decision.
    decision__value: Decimal | None
    decision__quantity: Decimal
    decision__price: Decimal | None
    decision__trigger_price: Decimal | None


def _left_of(order: _Unfinished) -> Decimal:
    left = order.quantity - (order.filled or ZERO)
    price = order.limit_price or order.trigger_price
    if not order.decision__value:
        return left * (price or ZERO)
    price_then = order.decision__price or order.decision__trigger_price
    admitted = Admitted(order.decision__value, order.decision__quantity, price_then)
    return divide_up(*admitted.value_of(left, price))


def _unfinished_on(accounts: Sequence[str]) -> list[_Unfinished]:
    orders = Order.objects.filter(account__in=accounts, status__in=UNFINISHED, origin=Origin.LOCAL)
    return [_Unfinished(*row) for row in orders.order_by().values_list(*_Unfinished._fields)]


def _plans_on(accounts: Sequence[str]) -> dict[UUID, Any]:
    columns = ("id", "trader__username", "account", "symbol", "side", "quantity", "filled")
    # Once a bracket's entry is placed, that order shows what is left to buy.
    entries = Order.objects.filter(plan=OuterRef("pk"), role=Role.ENTRY).exclude(status__in=VOID)
    plans = Plan.objects.filter(UNDER_WAY, ~Exists(entries), account__in=accounts).order_by()
    return {row.id: row for row in plans.values_list(*columns, "decision__value", named=True)}
