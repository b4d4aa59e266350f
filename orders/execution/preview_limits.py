"""How many previews a trader and a token may make. Each is stored, or has cost venue requests.

Past a limit, exits still go on. A program's are slowed down, and only a few may wait at once.
"""

from datetime import UTC, datetime, time, timedelta
from zlib import crc32

from django.conf import settings
from django.utils import timezone

from orders.execution.other_orders import position_to_exit
from orders.execution.own_funds import left_to_send
from orders.models import Order, Side
from orders.venues import pacing
from sibyl.access.models import Token
from sibyl.core import sql
from sibyl.core.amounts import FINEST_STEP, exact
from sibyl.core.clock import MAX_SKEW
from sibyl.core.errors import TooMany

MINUTE = timedelta(minutes=1)
# Past a limit, a program gets ten exits from one position at once, and then one in each interval.
EXIT_INTERVAL = timedelta(seconds=2)
EXIT_BURST = 9 * EXIT_INTERVAL


def take_turn(order: Order, token: Token | None, by_person: bool) -> None:
    """Count a preview before anything else can refuse it. Past a limit, only an exit goes on."""
    if refusal := (token and _count_for_the_day(token)) or _over_the_rate(order):
        if not _is_exit(order):
            raise refusal
        if not by_person:
            _wait_for_exit(order, token)


def check_rate(order: Order) -> None:
    """Under the write lock, this is exact."""
    if (refusal := _over_the_rate(order)) and not _is_exit(order):
        raise refusal


def _count_for_the_day(token: Token) -> TooMany | None:
    now, most = timezone.now(), settings.SIBYL_PREVIEWS_PER_DAY
    if sql.count_preview(token.pk, now.date(), most):
        return None
    midnight = datetime.combine(now.date() + timedelta(days=1), time(0), UTC)
    detail = f"A token may preview {most:,} orders a day. Exits and cancels still work."
    return TooMany("too_many_previews", detail, wait=midnight - now)


def _over_the_rate(order: Order) -> TooMany | None:
    """This counts the trader's stored previews, which needs no write."""
    now, most = timezone.now(), settings.SIBYL_PREVIEWS_PER_MINUTE
    oldest = sql.nth_latest_order_at(order.author.pk, most, (now - MINUTE, now + MAX_SKEW))
    if oldest is None:
        return None
    wait = oldest + MINUTE - now
    return TooMany("too_many_previews", f"You may preview {most:,} orders a minute.", wait=wait)


@exact
def _is_exit(order: Order) -> bool:
    """By its quantity alone. The gate, which has prices, also holds it to the limits on exits."""
    position, being_sold = position_to_exit(order)
    # A share of the position is within it. What an amount of money comes to is not known yet.
    is_a_share = order.percent and order.side == Side.SELL
    return 0 < (FINEST_STEP if is_a_share else left_to_send(order)) <= position - being_sold


def _wait_for_exit(order: Order, token: Token | None) -> None:
    position = crc32(f"{order.account_id} {order.base}".encode())
    key = f"exits:{order.trader_id}:{token and token.pk}:{position}"
    limit = pacing.Limit(key, EXIT_INTERVAL, EXIT_BURST)
    try:
        pacing.take_turn(limit, "Sibyl")
    except pacing.Busy:
        detail = f"This token's other sells of {order.base} await their turn. Send one at a time."
        raise TooMany("too_many_previews", detail, wait=EXIT_INTERVAL) from None
