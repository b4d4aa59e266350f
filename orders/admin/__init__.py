"""The admin's home page, orders, ledger and webhooks. Django finds their models through this."""

from orders.admin import ledger, orders, webhooks

__all__ = ["ledger", "orders", "webhooks"]
