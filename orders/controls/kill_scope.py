"""Which orders and accounts a kill covers."""

from orders.imports.jobs import discoveries_in_scope
from orders.lifecycle.selectors import all_orders, live_among, traded_orders, where_given
from orders.models import Kill, Order, RestoreHold
from orders.models.statuses import UNFINISHED, Status

NOT_YET_SENT = (Status.AWAITING_APPROVAL, Status.AWAITING_CANCEL)
MAY_GO_LIVE = {*UNFINISHED, *NOT_YET_SENT, Status.NOT_PLACED}


def orders_in_scope(kill: Kill) -> list[Order]:
    """Orders in scope that are, may be or may become live. Imported orders belong to no trader."""
    reach = all_orders() if kill.level else traded_orders(kill.author)
    scope = where_given(trader=kill.trader, account=kill.account, account__mode=kill.mode)
    reach = reach.filter(scope)
    orders = live_among(reach, MAY_GO_LIVE).exclude(
        status=Status.NOT_PLACED, polling__next_check_at=None
    )
    if kill.symbol:
        symbols = set(orders.order_by().values_list("symbol", flat=True))
        orders = orders.filter(symbol__in=sorted(filter(kill.covers_market, symbols)))
    return list(orders.defer("risk"))


def is_spared(order: Order, kill: Kill) -> bool:
    return order.is_protective_stop and not kill.include_stops


def unread_accounts(kill: Kill) -> set[str]:
    """Accounts that may hold orders unknown to Sibyl: restored, or not yet read by discovery."""
    scope = where_given(account=kill.account, account__mode=kill.mode, account__members=kill.trader)
    unread = {waiting.pk for waiting in RestoreHold.objects.filter(scope)}
    if kill.confirmed_at:
        late = discoveries_in_scope(kill).exclude(read_up_to__gte=kill.confirmed_at)
        unread |= {job.account_id for job in late}
    return unread
