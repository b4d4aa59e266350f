"""What the tracker does next about each order."""

from typing import Any

from django.db import models
from django.db.models import Q

from orders.models.orders import Order, index_where_set
from sibyl.access.models import Account
from sibyl.core import sql
from sibyl.core.locks import needs_write_lock


class PollingState(models.Model):
    """Every order has one, as `order.polling`. Change it under the write lock."""

    order = models.OneToOneField(Order, models.CASCADE, primary_key=True, related_name="polling")
    # The order's account, so that one index finds an account's due orders.
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    # False while someone has paused tracking.
    is_enabled = models.BooleanField("tracking", default=True)
    next_check_at = models.DateTimeField(null=True)
    # When to stop looking for an order that an officer marked as not placed.
    search_until = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)
    failed_at = models.DateTimeField(null=True)
    # How often in a row the venue answered, but did not know this order or contradicted it.
    mismatch_count = models.PositiveIntegerField(default=0)
    needs_review = models.BooleanField(default=False)
    last_error = models.TextField(blank=True)
    # The last check failed because the venue did not answer.
    awaits_venue = models.BooleanField(default=False)
    # The venue's list of open orders did not show it, so it is read by its id.
    missing_from_list = models.BooleanField(default=False)
    # Set while more has filled than the ledger has fills for.
    fills_due_at = models.DateTimeField(null=True)
    fill_imports = models.PositiveIntegerField(default=0)
    # When the account's stream last announced a change, and the same until the order is read.
    announced_at = models.DateTimeField(null=True)
    woken_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            index_where_set("orders_to_check", "account", "next_check_at"),
            index_where_set("orders_lacking_fills", "account", "fills_due_at"),
            index_where_set("orders_woken", "account", "woken_at"),
            models.Index(
                fields=["account"], condition=Q(awaits_venue=True), name="orders_in_an_outage"
            ),
            models.Index(fields=["order"], condition=Q(needs_review=True), name="orders_to_review"),
        ]

    def __str__(self) -> str:
        return f"Polling of order {self.order_id}"

    @needs_write_lock
    def change(self, **values: Any) -> None:
        """Set these fields, and save those that differ. Read the row under the same lock."""
        changed = [name for name, value in values.items() if getattr(self, name) != value]
        for name in changed:
            setattr(self, name, values[name])
        if changed:
            sql.save_fields(self, *changed)
