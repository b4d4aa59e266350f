"""Preview a cancel-replace of a resting order. It is then confirmed like any other order."""

from dataclasses import replace
from decimal import Decimal

from orders.execution.preview import store_preview, terms_of
from orders.execution.replace_send import cancels_sent, why_not_replaceable
from orders.models import Order, Origin
from orders.tracking.fetch_order import refresh_order
from orders.venues.errors import VenueError
from sibyl.access.models import Token, User
from sibyl.core.amounts import exact, readable
from sibyl.core.errors import Conflict, Forbidden, Invalid


def preview_replacement(
    *,
    trader: User,
    old: Order,
    idempotency_key: str,
    limit_price: Decimal | None = None,
    trigger_price: Decimal | None = None,
    quantity: Decimal | None = None,
    by_person: bool = False,
    token: Token | None = None,
) -> Order:
    """Preview a replacement, keeping any term that is not given.

    `quantity` is the new total, including the old order's fills.
    """
    if old.origin == Origin.IMPORTED:
        raise Conflict("read_only", "This order was placed elsewhere. Change it there.")
    if old.trader != trader:
        raise Forbidden("not_yours", "Only the trader who placed an order can change it.")
    order = Order(
        trader=trader,
        account=old.account,
        idempotency_key=idempotency_key,
        replaces=old,
        total_quantity=quantity or old.quantity,
        **vars(replace(terms_of(old), quantity=old.quantity, quote_amount=None, percent=None)),
    )
    order.limit_price = limit_price or old.limit_price
    order.trigger_price = trigger_price or old.trigger_price
    return store_preview(order, by_person, token, complete=_take_the_remainder)


@exact
def _take_the_remainder(order: Order) -> None:
    old, total = order.replaces, order.total_quantity
    assert old
    assert total
    if old.can_be_read:
        old = order.replaces = refresh_order(old, is_a_review=True)
    if why := why_not_replaceable(old):
        raise Conflict("wrong_state", why)
    if old.polling.last_error or old.filled is None:
        raise VenueError("stale_order", old.polling.last_error)
    new_terms = (total, order.limit_price, order.trigger_price)
    if new_terms == (old.quantity, old.limit_price, old.trigger_price):
        raise Invalid("no_change", "Nothing has changed. Change a price or the size.")
    if total <= old.filled:
        detail = (
            f"{readable(old.filled)} {old.base} has filled already, so the new total must be "
            "more than that. To stop the rest, cancel the order."
        )
        raise Invalid("invalid_input", detail, field="quantity")
    order.quantity, order.cancels_at_review = total - old.filled, cancels_sent(old)
