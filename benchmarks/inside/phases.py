"""Where the time of an order or a kill's cancel goes, below the web server."""

import gc
import time
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django.db import connection

from orders.controls import kill_switch, kill_worker
from orders.controls.fallback_worker import fallback_worker
from orders.execution.preview import Terms, preview_order
from orders.execution.submit import confirm_order, place_order
from orders.venues.transport import Transport
from riskguard.gate import admission
from sibyl.access.models import User

Phases = dict[str, float]


def confirm(count: int, first: int = 0) -> Phases:
    trader, orders = User.objects.get(username="trader"), []
    for number in range(first, first + count + 1):
        orders.append(preview_order(trader=trader, **_draft(number)))

    def confirm_next() -> None:
        order = orders.pop()
        assert confirm_order(trader=trader, order=order, phrase=order.confirmation).status == "open"

    return _profile(confirm_next, count)


def place(count: int) -> Phases:
    """A one-step order. It needs confirmation waived."""
    trader, drafts = User.objects.get(username="trader"), map(_draft, range(count + 1))

    def place_next() -> None:
        assert place_order(trader=trader, token=None, **next(drafts)).status == "open"

    return _profile(place_next, count)


def cancel(count: int) -> Phases:
    """It needs one more open order than this, and no server running."""
    officer = User.objects.get(username="officer")
    # Confirming the kill is to cancel nothing yet.
    fallback_worker.start = lambda: None
    switch = kill_switch.freeze_and_cancel(officer=officer, include_stops=False, reason="A profile")
    phases = _profile(lambda: kill_worker._cancel_next("main"), count)
    assert switch.targets.filter(attempt__state="requested").count() == count + 1
    return phases


def _draft(number: int) -> dict[str, Any]:
    terms = Terms("BTC/USDT", "buy", "limit", Decimal("0.001"), Decimal(45_000 + number))
    return {"connection_id": "main", "terms": terms, "idempotency_key": f"profile-{number}"}


def _profile(work: Callable[[], object], count: int) -> Phases:
    """Seconds and calls in each phase, for one of `count` runs."""
    spent, locked_at = Counter(), []

    def timed(phase: str, call: Callable[..., Any], *args: Any, **options: Any) -> Any:
        started = time.perf_counter()
        try:
            return call(*args, **options)
        finally:
            spent[phase] += time.perf_counter() - started
            spent[f"{phase} calls"] += 1

    def statement(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        kind = _kind_of(sql)
        result = timed(kind, execute, sql, *rest)
        if kind == "locks":
            locked_at.append(time.perf_counter())
        return result

    def commit(real: Callable[[], None] = connection.commit) -> None:
        timed("commits", real)
        spent["under the lock"] += time.perf_counter() - locked_at.pop()

    # The first run fills the caches. The server, too, exempts what it has loaded from collection.
    work()
    gc.freeze()
    connection.commit = commit
    admission.judge = lambda *args, real=admission.judge: timed("checks", real, *args)
    Transport.send = lambda *args, real=Transport.send, **how: timed("requests", real, *args, **how)
    with connection.execute_wrapper(statement):
        for _ in range(count):
            timed("all", work)
    return {phase: total / count for phase, total in spent.items()}


def _kind_of(sql: str) -> str:
    if sql.startswith("BEGIN") or "pg_advisory" in sql:
        return "locks"
    if sql.startswith(("INSERT", "UPDATE")):
        return "writes"
    return "reads" if sql.startswith("SELECT") else "settings"
