"""Checks outside the gate that an order must pass before it is sent."""

from django.conf import settings

from orders.imports.restore_hold import require_compared
from orders.models import Order
from sibyl.access.accounts import require_active, trades_on
from sibyl.core.errors import Forbidden


def check_may_send(order: Order) -> None:
    if not (order.author.is_active and trades_on(order.author, order.account)):
        raise Forbidden("not_a_member", f"{order.author} no longer trades on {order.account}.")
    require_active(order.account)
    if not (order.account.is_demo or settings.SIBYL_ALLOW_LIVE_TRADING):
        detail = "Live trading is off. The server must run with SIBYL_ALLOW_LIVE_TRADING=true."
        raise Forbidden("live_trading_off", detail)
    require_compared(order.account)
