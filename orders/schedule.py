"""When an order is read next. Call these under the write lock."""

from datetime import timedelta

from django.utils import timezone

from orders.models import Order
from orders.statuses import FINAL, Status
from orders.venues import VENUES
from sibyl.access.models import Account

LONGEST_WAIT = timedelta(minutes=15)
FIRST_RETRY = timedelta(seconds=1)
# A venue may forget a finished order, so its last read is not tried for ever.
TRIES_ONCE_FINAL = 10


def check_again(order: Order) -> None:
    """After a good observation."""
    order.next_check_at = timezone.now() + VENUES[order.account.venue].check_interval
    _clear_failure(order)


def stop_checking(order: Order) -> None:
    order.next_check_at = None
    _clear_failure(order)


def back_off(order: Order, error: str, *, outage: bool) -> None:
    """Keep the last observation, show the error, and double the wait.

    An outage is the venue's failure to answer. Otherwise it did answer, but not with this order.
    """
    if outage and order.status in FINAL and order.next_check_at is None:
        return  # Nothing is in doubt, and no later check would clear the error.
    now = timezone.now()
    if error != order.last_error:
        order.last_error, order.updated_at = error, now
    order.failures += 1
    order.awaits_venue = outage
    was_steady = outage and order.observed_at is not None
    first_wait = VENUES[order.account.venue].check_interval if was_steady else FIRST_RETRY
    wait = min(first_wait * 2 ** min(order.failures, 10), LONGEST_WAIT)
    order.next_check_at = None if _has_given_up(order) else now + wait
    order.save()


def end_outage(account: Account) -> None:
    """The venue has answered something, so orders that were waiting for it are due now."""
    now = timezone.now()
    waiting = Order.objects.filter(account=account, awaits_venue=True, next_check_at__gt=now)
    waiting.update(next_check_at=now, awaits_venue=False)


def _has_given_up(order: Order) -> bool:
    if order.status == Status.NOT_PLACED:
        return order.search_until is not None and timezone.now() >= order.search_until
    if order.status in FINAL:
        return order.next_check_at is None or order.failures >= TRIES_ONCE_FINAL
    return order.status == Status.WITHDRAWN


def _clear_failure(order: Order) -> None:
    order.failures, order.last_error = 0, ""
    order.awaits_venue = order.missing_from_list = False
