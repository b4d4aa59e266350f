"""Checks outside the gate that an order must pass before it is sent."""

from django.conf import settings

from orders.imports.restore_hold import require_compared
from orders.models import Order
from sibyl.access.accounts import require_active
from sibyl.access.directory import directory
from sibyl.access.models import Account, User
from sibyl.core.errors import Forbidden


def check_may_send(order: Order) -> None:
    check_may_trade(order.author, order.account)


def check_may_trade(trader: User, account: Account) -> None:
    """The given rows may be from before a request to the venue, so it goes by the current ones."""
    known = directory()
    user, current = known.find_user(trader.pk), known.find_account(account.pk)
    if not (user and current and user.is_active and known.trades_on(user, current)):
        raise Forbidden("not_a_member", f"{trader} no longer trades on {account}.")
    require_active(current)
    if not (account.is_demo or settings.SIBYL_ALLOW_LIVE_TRADING):
        detail = "Live trading is off. The server must run with SIBYL_ALLOW_LIVE_TRADING=true."
        raise Forbidden("live_trading_off", detail)
    require_compared(account)
