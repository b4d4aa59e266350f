"""What the gate's limits on positions and losses count."""

from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from orders.models import Order, Position
from orders.positions import valued_in_order
from orders.selectors import unfinished_on
from riskguard.engine.facts import Exposure
from riskguard.selectors import accounts_sharing_budgets
from sibyl.core.amounts import ZERO, divide_up, exact
from sibyl.core.compiled import compiled
from sibyl.core.symbols import acquired_by, base_of


def traders_positions(account_id: str, mode: str) -> QuerySet[Position]:
    """Those that the limits of an order on this account can count."""
    shared = accounts_sharing_budgets(account_id, mode)
    return Position.objects.filter(account__in=shared, trader__isnull=False)


@exact
def exposures(order: Order) -> list[Exposure]:
    """For the gate: every trader's positions, and what their unfinished orders may add."""
    found, beside = [], (order.account_id, order.account.mode)
    for each in valued_in_order(_positions_beside(*beside)):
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


@compiled
def _positions_beside(account_id: str, mode: str) -> QuerySet[Position]:
    return (
        traders_positions(account_id, mode).select_related("account", "trader").order_by("account")
    )


@compiled
def _unfinished_beside(account_id: str, mode: str) -> QuerySet[Order, tuple[Any, ...]]:
    unfinished = unfinished_on(accounts_sharing_budgets(account_id, mode))
    return unfinished.values_list(*_Unfinished._fields)
