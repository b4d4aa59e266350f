"""Demo matches an order as it is checked. A venue goes on trading one whose checks are paused."""

from datetime import timedelta

from django.db.models import QuerySet

from orders.lifecycle.selectors import all_orders, as_venue_order
from orders.models import Order
from orders.models.statuses import WORKING
from orders.venues import venue_class, venue_for
from sibyl.access.models import DEMO
from sibyl.core.jobs import Job, Work


def _paused() -> QuerySet[Order]:
    paused = all_orders().filter(status__in=WORKING, account=DEMO, polling__is_enabled=False)
    return paused.order_by()


def _find_work() -> list[Work]:
    return [Work(DEMO, DEMO, _match)] if _paused().exists() else []


def _match() -> timedelta:
    for order in _paused():
        venue_for(order.account, order.trader).catch_up(as_venue_order(order))
    return venue_class(DEMO).check_interval


JOB = Job("paused on Demo", _find_work, threads_per_group=1, shared_threads=0)
