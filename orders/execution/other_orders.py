"""What the gate needs to know about the firm's other orders when it checks one."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from uuid import UUID

from orders.execution.exposure import exposures
from orders.execution.in_the_way import orders_in_the_way
from orders.execution.own_funds import locked_beside
from orders.ledger.entries import find_ledger
from orders.ledger.valuation import quantities_held
from orders.lifecycle.selectors import all_orders, working_orders
from orders.models import Order, Origin, Side
from orders.models.statuses import UNFINISHED, Status
from riskguard.engine.exits import exited_by
from riskguard.engine.facts import Prices, Rules
from riskguard.policy.snapshot import policy_of
from riskguard.usage.queries import OtherOrders
from sibyl.access.accounts import is_traded_by
from sibyl.access.directory import directory
from sibyl.core import sql
from sibyl.core.amounts import ZERO, divide_down, divide_up, exact
from sibyl.core.symbols import CASH

# Beside these, a duplicate has the same trader, account, market, side, quantity and prices.
KIND = ("order_type", "time_in_force", "post_only")
ON_ITS_WAY = (Status.AWAITING_CANCEL, Status.SUBMITTING)
UNDECIDED = (Status.UNKNOWN, Status.AWAITING_APPROVAL)


def other_orders(order: Order, prices: Prices) -> OtherOrders:
    position, being_sold = position_to_exit(order, prices)
    resting_price, resting_order = best_resting_against(order, prices)
    undecided = _undecided_beside(order)
    return OtherOrders(
        working=working_orders(order.account, but_for=order.replaces_id),
        exposures=partial(exposures, order.account, order.replaces_id),
        is_repeated=partial(_repeats, order),
        has_unknown=any(
            other.status == Status.UNKNOWN and other.pk != order.replaces_id for other in undecided
        ),
        has_waiting_duplicate=partial(_has_waiting_duplicate, order, undecided),
        position=position,
        being_sold=being_sold,
        resting_price=resting_price,
        resting_order=resting_order,
    )


@exact
def position_to_exit(order: Order, prices: Prices | None = None) -> tuple[Decimal, Decimal]:
    """The position that the order may exit, and what the trader's other orders may take from it.

    Both are in units of the order's quantity.
    """
    rules = (
        policy_of(order.account).rules if order.side == Side.SELL or order.base in CASH else None
    )
    if not (rules and (asset := exited_by(order.symbol, order.side, rules))):
        return ZERO, ZERO
    trader = order.author
    if (ledger := find_ledger(order.account, trader.pk)) is None:
        return ZERO, ZERO
    # Read orders before the position: a review holds no lock, and a fill between the two reads must
    # not be missed by both.
    being_sold = locked_beside(order, ledger, asset).get(trader.pk, ZERO)
    held = quantities_held(order.account, trader, asset)
    # Cash is mostly the house's, and any trader may take it out of a failing stablecoin.
    position = held.get(trader.pk, ZERO) + held.get(None, ZERO) * (asset in rules.off_peg)
    if order.side == Side.SELL:
        return position, being_sold
    price = order.limit_price or order.trigger_price or (prices and prices.ask) or Decimal(1)
    return divide_down(position, price), divide_up(being_sold, price)


def best_resting_against(order: Order, prices: Prices) -> tuple[Decimal | None, str]:
    """The price and description of the firm's best resting order on the opposite side.

    On Demo, traders' orders never match each other.
    """
    if order.account.is_demo or order.trigger_price is not None:
        return None, ""
    other_side = Side.SELL if order.side == Side.BUY else Side.BUY
    # In-flight and unknown orders count too: they may be resting by the time this one arrives.
    accounts = directory().accounts_at(order.account.venue)
    limits = sql.gtc_limit_orders(accounts, UNFINISHED, order.symbol, other_side)
    going = {each.pk for each in orders_in_the_way(order)} if order.cancels_first else ()
    resting = [
        each for each in limits if each.pk not in going and _may_rest(each, other_side, prices)
    ]
    if not resting:
        return None, ""
    price, pk, *_ = min(resting) if other_side == Side.SELL else max(resting)
    other = all_orders().get(pk=pk)
    may_see = order.author.is_officer or is_traded_by(other, order.author)
    whose = f"by {other.trader}" if other.trader else "placed elsewhere"
    return price, f"{other}, {whose}, on {other.account}" if may_see else ""


def _may_rest(other: sql.LimitOrder, side: Side, prices: Prices) -> bool:
    if other.trigger_price is not None and not (other.is_triggered or other.filled):
        return False
    if other.status in ON_ITS_WAY or (other.submitted_at and other.submitted_at > prices.quoted_at):
        return True
    # An order that the market has traded through no longer rests, whatever its stored status.
    if side == Side.BUY:
        return prices.ask is None or other.limit_price <= prices.ask
    return prices.bid is None or other.limit_price >= prices.bid


def _repeats(order: Order, decision_id: UUID) -> bool:
    earlier = Order.objects.filter(decision=decision_id).first()
    if earlier is None or earlier.status in (Status.REJECTED, Status.WITHDRAWN):
        return False
    return _are_alike(order, earlier, KIND) and not _is_version_of(order, earlier)


def _has_waiting_duplicate(order: Order, undecided: Sequence[Order], rules: Rules) -> bool:
    """Whether a duplicate awaits approval.

    An order that itself awaits approval was already checked when it was confirmed.
    """
    if order.status == Status.AWAITING_APPROVAL:
        return False
    terms = [*KIND, "quantity"]
    if not rules.duplicates_ignore_price:
        terms += ["limit_price", "trigger_price"]
    waiting = (other for other in undecided if other.status == Status.AWAITING_APPROVAL)
    return any(_are_alike(order, other, terms) for other in waiting)


def _are_alike(order: Order, other: Order, terms: Sequence[str]) -> bool:
    return all(getattr(order, term) == getattr(other, term) for term in terms)


def _is_version_of(order: Order, earlier: Order) -> bool:
    """Whether the order replaces the earlier one, directly or through others."""
    old = order.replaces
    while old and old != earlier and old.created_at >= earlier.created_at:
        old = old.replaces
    return old == earlier


def _undecided_beside(order: Order) -> list[Order]:
    """The trader's orders on this side of this market that are unknown or await approval."""
    place = {name: getattr(order, name) for name in ("account_id", "trader_id", "symbol", "side")}
    # Filtering on origin lets the status index serve this, instead of the trader's whole history.
    return sql.rows_in_status(Order, UNDECIDED, origin=Origin.LOCAL, **place)
