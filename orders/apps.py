from typing import Any
from uuid import UUID

from django.apps import AppConfig
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate

from sibyl.core.lookups import filter_by_constants


class OrdersConfig(AppConfig):
    name = "orders"

    def ready(self) -> None:
        from orders.models import Cancellation, Order, Plan
        from orders.models.plans import plan_is_in_the_way

        filter_by_constants(Order, "status", "origin")
        filter_by_constants(Plan, "status")
        filter_by_constants(Cancellation, "state")
        post_migrate.connect(_finish_reposts, sender=self)
        plan_is_in_the_way.connect(_cancel_plan)


def _cancel_plan(plan_id: UUID, user: Any, **signal: Any) -> None:
    from orders.plans.control import cancel_plan
    from orders.plans.selectors import read_plan

    cancel_plan(read_plan(plan_id), user, f"Canceled by {user}, to close the position.")


def _finish_reposts(plan: Any = None, **signal: Any) -> None:
    """A migration may add ledger entries, and leave it to today's code to derive the positions."""
    from orders.ledger.posting import repost_all

    if plan:
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            repost_all()
