"""Where a confirmation's time goes, below the web server."""

import time
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from django.db import connection

from orders.confirm import confirm_order
from orders.preview import Terms, preview_order
from riskguard import gate
from sibyl.access.models import User


def confirm(count: int) -> dict[str, float]:
    """Seconds for each order in each phase, and the number of statements."""
    trader, spent = User.objects.get(username="trader"), Counter()

    def timed(phase: str, work: Callable[..., Any], *args: Any, **options: Any) -> Any:
        started = time.perf_counter()
        try:
            return work(*args, **options)
        finally:
            spent[phase] += time.perf_counter() - started
            spent[f"{phase} calls"] += 1

    orders = []
    for number in range(count + 1):
        terms = Terms("BTC/USDT", "buy", "limit", Decimal("0.001"), Decimal(45_000 + number))
        key = f"profile-{number}"
        orders.append(
            preview_order(trader=trader, connection_id="main", terms=terms, idempotency_key=key)
        )
    # The first builds the queries.
    confirm_order(trader=trader, order=orders[0], phrase=orders[0].confirmation)
    connection.commit = partial(timed, "commits", connection.commit)
    gate.judge = partial(timed, "checks", gate.judge)
    with connection.execute_wrapper(partial(timed, "statements")):
        for order in orders[1:]:
            sent = timed(
                "all", confirm_order, trader=trader, order=order, phrase=order.confirmation
            )
            assert sent.status == "open"
    return {phase: total / count for phase, total in spent.items()}
