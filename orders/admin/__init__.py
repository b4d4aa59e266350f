"""The admin's home page, orders and ledger. Django finds the registered models through this."""

from orders.admin import ledger, orders

__all__ = ["ledger", "orders"]
