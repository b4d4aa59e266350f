"""The admin's home page, orders, plans, ledger and webhooks. Django finds their models here."""

from orders.admin import ledger, orders, plans, webhooks

__all__ = ["ledger", "orders", "plans", "webhooks"]
