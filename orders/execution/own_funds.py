"""An order may use its trader's coins and the house's, but never a colleague's."""

from decimal import Decimal

from orders.ledger.entries import find_ledger, locked_by_trader
from orders.ledger.valuation import quantities_held
from orders.models import Ledger, Order, Position, Side
from sibyl.core import sql
from sibyl.core.amounts import ZERO, divide_down, exact, readable
from sibyl.core.errors import Invalid


@exact
def check_owns_funds(order: Order) -> None:
    asset = order.quote if order.side == Side.BUY else order.base
    if (available := free_for_trader(order, asset)) is None:
        return
    needed = left_to_send(order)
    if order.side == Side.BUY:
        needed *= order.limit_price or order.trigger_price or order.reviewed_price or ZERO
    if needed > available:
        detail = (
            f"This order needs {readable(needed)} {asset}; {readable(available)} is free for you. "
            "Your colleagues own the rest. A risk officer can assign it to you or to the house."
        )
        raise Invalid("insufficient_funds", detail, field="quantity")


@exact
def free_for_trader(order: Order, asset: str) -> Decimal | None:
    """None where no colleague holds the asset, so that the venue's balance alone decides."""
    if order.account.is_demo:
        return None
    holders = sql.rows_where(Position, account_id=order.account_id, asset=asset, is_held=True)
    if all(each.trader_id in (None, order.trader_id) for each in holders):
        return None
    if (ledger := find_ledger(order.account, None)) is None:
        return None
    # Orders first: outside the lock, a fill between the two reads must not be missed by both.
    locked, me = locked_beside(order, ledger, asset), order.author.pk
    held = quantities_held(order.account, order.author, asset)
    taken = sum(max(q - held.get(other, ZERO), ZERO) for other, q in locked.items() if other != me)
    of_the_house = max(held.get(None, ZERO) - taken, ZERO)
    return max(held.get(me, ZERO) + of_the_house - locked.get(me, ZERO), ZERO)


def own_position(order: Order) -> tuple[Decimal, Decimal]:
    """The trader's position in the order's base asset, and what their other orders lock of it."""
    trader = order.author
    if (ledger := find_ledger(order.account, trader.pk)) is None:
        return ZERO, ZERO
    locked = locked_beside(order, ledger, order.base).get(trader.pk, ZERO)
    return quantities_held(order.account, trader, order.base).get(trader.pk, ZERO), locked


def locked_beside(order: Order, ledger: Ledger, asset: str) -> dict[int, Decimal]:
    """What each trader's orders lock, but for those that are canceled to make way for this one."""
    locked = locked_by_trader(ledger, asset, but_for=order.replaces_id)
    if order.cancels_first:
        locked.pop(order.author.pk, None)
    return locked


def quantity_to_check(order: Order) -> Decimal:
    """What is left to send or, if nothing is, its quantity. Confirming will then withdraw it."""
    return left if (left := left_to_send(order)) > 0 else order.quantity


@exact
def left_to_send(order: Order) -> Decimal:
    """Its quantity, less what the orders that make way for it are known to have filled by now."""
    left: Decimal = order.quantity
    if order.replaces and order.total_quantity:
        left = min(left, order.total_quantity - (order.replaces.filled or ZERO))
    if order.cancels_first and order.quantity_step:
        left = min(left, divide_down(own_position(order)[0], Decimal(1), order.quantity_step))
    return left
