"""The admin's home page and orders. Django finds the registered models through this import."""

from orders.admin import orders

__all__ = ["orders"]
