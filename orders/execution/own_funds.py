"""An order may use its trader's coins and the house's, but never a colleague's."""

from orders.execution.risk_inputs import left_to_send
from orders.ledger.entries import find_ledger, locked_by_trader
from orders.ledger.valuation import quantities_held
from orders.models import Order, Position, Side
from sibyl.core import sql
from sibyl.core.amounts import ZERO, exact, readable
from sibyl.core.errors import Invalid


@exact
def check_owns_funds(order: Order) -> None:
    """Where no colleague holds the asset, the venue's balance alone decides."""
    if order.account.is_demo:
        return
    asset, needed = order.base, left_to_send(order)
    if order.side == Side.BUY:
        price = order.limit_price or order.trigger_price or order.reviewed_price or ZERO
        asset, needed = order.quote, needed * price
    holders = sql.rows_where(Position, account_id=order.account_id, asset=asset, is_held=True)
    if all(each.trader_id in (None, order.trader_id) for each in holders):
        return
    if (ledger := find_ledger(order.account, None)) is None:
        return
    # Orders first: outside the lock, a fill between the two reads must not be missed by both.
    locked, me = locked_by_trader(ledger, asset, but_for=order.replaces_id), order.author.pk
    held = quantities_held(order.account, order.author, asset)
    taken = sum(max(q - held.get(other, ZERO), ZERO) for other, q in locked.items() if other != me)
    of_the_house = max(held.get(None, ZERO) - taken, ZERO)
    available = max(held.get(me, ZERO) + of_the_house - locked.get(me, ZERO), ZERO)
    if needed > available:
        detail = (
            f"This order needs {readable(needed)} {asset}; {readable(available)} is free for you. "
            "Your colleagues own the rest. A risk officer can assign it to you or to the house."
        )
        raise Invalid("insufficient_funds", detail, field="quantity")
