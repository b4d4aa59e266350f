"""How many previews a trader and a token may make. Each is stored, or has cost venue requests."""

from datetime import UTC, datetime, time, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from orders.execution.other_orders import position_to_exit
from orders.execution.risk_inputs import left_to_send
from orders.models import Order, PreviewCount, Side
from orders.models.statuses import Status
from sibyl.access.models import Token
from sibyl.core import sql
from sibyl.core.amounts import exact
from sibyl.core.clock import MAX_SKEW
from sibyl.core.errors import TooMany
from sibyl.core.locks import quick_write

MINUTE = timedelta(minutes=1)
# Past a limit, a program's exit is still previewed, unless the trader has left this many sells
# in its market unsent in the last minute.
MAX_UNSENT_EXITS = 10


def count_preview(order: Order, token: Token) -> None:
    """Count a preview against its token's daily limit, before anything else can refuse it."""
    now, most = timezone.now(), settings.SIBYL_PREVIEWS_PER_DAY
    with quick_write(f"previews:{token.pk}"):
        count = sql.row_where(PreviewCount, token_id=token.pk)
        so_far = count.previews if count and count.day == now.date() else 0
        if so_far < most:
            PreviewCount(token_id=token.pk, day=now.date(), previews=so_far + 1).save()
            return
    if not _is_spared(order, by_person=False):
        midnight = datetime.combine(now.date() + timedelta(days=1), time(0), UTC)
        detail = f"A token may preview {most:,} orders a day. Exits and cancels still work."
        raise TooMany("too_many_previews", detail, wait=midnight - now)


def check_rate(order: Order, by_person: bool) -> None:
    """Limit a trader's previews by counting the stored ones, which needs no write."""
    most, recent = settings.SIBYL_PREVIEWS_PER_MINUTE, _of_the_last_minute(order)
    if recent.count() >= most and not _is_spared(order, by_person):
        wait = recent[most - 1].created_at + MINUTE - timezone.now()
        raise TooMany("too_many_previews", f"You may preview {most:,} orders a minute.", wait=wait)


def _of_the_last_minute(order: Order) -> QuerySet[Order]:
    now, theirs = timezone.now(), Order.objects.filter(trader=order.trader_id)
    recent = theirs.filter(created_at__gt=now - MINUTE, created_at__lte=now + MAX_SKEW)
    return recent.order_by("-created_at")


@exact
def _is_spared(order: Order, by_person: bool) -> bool:
    """Whether the order is an exit. Raises if it is one that must wait."""
    position, being_sold = position_to_exit(order)
    if not 0 < left_to_send(order) <= position - being_sold:
        return False
    sells = _of_the_last_minute(order).filter(side=Side.SELL, symbol=order.symbol)
    unsent = sells.filter(account=order.account_id, status__in=[Status.PREVIEW, Status.BLOCKED])
    if by_person or unsent.count() < MAX_UNSENT_EXITS:
        return True
    wait = unsent[MAX_UNSENT_EXITS - 1].created_at + MINUTE - timezone.now()
    detail = (
        f"You have left {MAX_UNSENT_EXITS} sells of {order.symbol} unsent. Confirm one of them."
    )
    raise TooMany("too_many_previews", detail, wait=wait)
