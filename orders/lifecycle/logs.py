"""Log lines about an order. Pass only ids, states and Sibyl's own messages, never outside text."""

import logging
from functools import partial

from django.db import connection, transaction

from orders.models import Order
from orders.models.statuses import Status

# The name is documented, and operators filter on it.
logger = logging.getLogger("orders.journal")


def note(event: str, order: Order, **fields: object) -> None:
    _write(logging.INFO, event, order, fields)


def warn(event: str, order: Order, **fields: object) -> None:
    _write(logging.WARNING, event, order, fields)


def crashed(event: str, order: Order, error: Exception) -> None:
    _write(logging.ERROR, event, order, {"error": type(error).__name__})


def moved(order: Order, was: str) -> None:
    why = {"reason": order.risk["reason"]} if order.status == Status.BLOCKED and order.risk else {}
    write = warn if order.status == Status.UNKNOWN else note
    write("moved", order, was=was, status=order.status, **why)


def _write(level: int, event: str, order: Order, fields: dict[str, object]) -> None:
    """Inside a transaction, the line waits for the commit, and a rollback drops it."""
    fields = {"order_id": order.pk, "account": order.account_id, **fields}
    write = partial(logger.log, level, event, extra={"fields": fields})
    if connection.in_atomic_block:
        transaction.on_commit(write)
    else:
        # `on_commit` would connect first, and the failure to report may be the database's.
        write()
