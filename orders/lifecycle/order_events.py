"""An order's events. Each keeps the fields that can change, so it shows the order as it was."""

from uuid import UUID

from django.utils import timezone

from orders.lifecycle.selectors import read_order
from orders.models import Order
from sibyl.core import sql
from sibyl.core.events import event_about, publish, put_back, state_of
from sibyl.core.models import Event, EventType

# Not `risk`, which is large, and changes only once: from the gate's advice to its decision.
OF_THE_ORDER = (
    "status",
    "updated_at",
    "expires_at",
    "quantity",
    "limit_price",
    "trigger_price",
    "approver_id",
    "client_order_id",
    "exchange_order_id",
    "filled",
    "cost",
    "is_triggered",
    "observed_at",
    "cancel_state",
)
OF_ITS_POLLING = ("is_enabled", "next_check_at", "last_error", "needs_review")


def announce(order: Order, type: EventType = EventType.ORDER_UPDATED) -> None:
    state = state_of(order, OF_THE_ORDER) | state_of(order.polling, OF_ITS_POLLING)
    account_id, trader_id = order.account_id, order.trader_id
    publish(event_about(order, type, account_id=account_id, trader_id=trader_id, state=state))
    if order.plan_id:
        sql.wake_plan(order.plan_id, timezone.now())


def order_as_of(event: Event) -> Order:
    """For showing only. It must never be saved."""
    order = read_order(UUID(event.subject))
    put_back(order, OF_THE_ORDER, event)
    put_back(order.polling, OF_ITS_POLLING, event)
    return order
