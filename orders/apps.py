from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate


class OrdersConfig(AppConfig):
    name = "orders"

    def ready(self) -> None:
        post_migrate.connect(_finish_reposts, sender=self)


def _finish_reposts(plan: Any = None, **signal: Any) -> None:
    """A migration may add ledger entries, and leave it to today's code to derive the positions."""
    from orders.ledger.posting import repost_all

    if plan:
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            repost_all()
