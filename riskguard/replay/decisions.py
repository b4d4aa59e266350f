"""Replay stored decisions to show what different limits would have done."""

import copy
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import TypeAdapter

from riskguard.engine.chain import CHECKS
from riskguard.engine.facts import Order, Prices
from riskguard.engine.findings import Finding
from riskguard.engine.limit_table import LIMIT_FIELDS
from riskguard.engine.limits import Row
from riskguard.engine.replay import Replay
from riskguard.models import Decision, Freeze, Limit, Profile
from riskguard.policy import selectors
from riskguard.replay.overrides import Overrides
from sibyl.access.models import Mode
from sibyl.core.amounts import exact
from sibyl.core.errors import Conflict, Invalid

MAX_DECISIONS = 100_000
MAX_SHOWN = 200
# These checks need data that replay lacks. An order that one of them or a plugin refused stays
# refused.
UNSEEN_CHECKS = {
    "kill_switch",
    "reference_price",
    "price_moved",
    "liquidity",
    "open_orders",
    "position",
    "self_trade",
    "unresolved_order",
    "daily_loss",
}
REPLAYED = {check.name for check in CHECKS} - UNSEEN_CHECKS

_order, _prices = TypeAdapter(Order), TypeAdapter(Prices)


@dataclass
class Trial:
    overrides: Overrides
    decisions: int = 0
    # Allowed orders that the trial would refuse: counts by reason, and the first MAX_SHOWN.
    stopped_by: Counter[str] = field(default_factory=Counter)
    stopped: list[tuple[Decision, Finding]] = field(default_factory=list)
    would_pass: int = 0

    @property
    def reasons(self) -> list[tuple[str, int]]:
        return self.stopped_by.most_common()

    @property
    def stopped_count(self) -> int:
        return self.stopped_by.total()


def try_limits(target: Profile | Limit, values: Mapping[str, Any], days: int) -> Trial:
    """Replay a profile's decisions with other values in its defaults, or in one of its rows.

    Nothing stored changes.
    """
    changed = {name: value for name, value in values.items() if value != getattr(target, name)}
    profile = copy.copy(target.profile if isinstance(target, Limit) else target)
    rows, tried_row = selectors.every_row(profile), None
    if isinstance(target, Limit):
        position = _position_of(target, rows)
        tried_row = rows[position] = replace(
            rows[position], limits=replace(target.limits, **changed)
        )
    else:
        for name, value in changed.items():
            setattr(profile, name, value)
    tried_limits = [name for name in LIMIT_FIELDS if name in changed]
    since = timezone.now() - timedelta(days=days)
    decisions = Decision.objects.filter(profile=profile, at__gt=since, parent=None)
    decisions = decisions.select_related("trader")
    trial = Trial(Overrides(profile.limits, rows, tried_limits, tried_row), decisions.count())
    if trial.decisions > MAX_DECISIONS:
        detail = f"That is over {MAX_DECISIONS:,} decisions. Choose fewer days."
        raise Invalid("too_many_decisions", detail, field="days")
    for mode in Mode:
        lifts = Freeze.objects.filter(
            trader__isnull=False, lifted_at__gt=since, mode__in=["", mode]
        )
        replay = Replay(profile.limits, selectors.rules_of(profile), rows)
        _replay(replay, decisions.filter(mode=mode), lifts, trial)
    return trial


def _position_of(limit: Limit, rows: list[Row]) -> int:
    terms = (limit.name, limit.limits, limit.expires_at, limit.expires_at and limit.created_at)
    for position, row in enumerate(rows):
        if (row.name, row.limits, row.expires_at, row.starts_at) == terms:
            return position
    raise Conflict("changed", "Someone has just changed or removed this row. Try again.")


def _replay(
    replay: Replay, decisions: QuerySet[Decision], lifts: QuerySet[Freeze], trial: Trial
) -> None:
    lifted: deque[Any] = deque(lifts.select_related("trader").order_by("lifted_at"))
    for decision in decisions.order_by("at", "-allowed", "running_orders").iterator():
        while lifted and lifted[0].lifted_at <= decision.at:
            replay.lift(lifted.popleft().trader.username)
        if any(c["result"] == "refused" and c["name"] not in REPLAYED for c in decision.checks):
            continue
        order, prices = _facts_of(decision)
        trial.overrides.watch(order, decision.at)
        refunded = decision.released_at is not None
        refusal = replay.admit(
            order, prices, decision.at, refunded=refunded, sellable=_sellable_at(decision)
        ).refusal
        if refusal and decision.allowed:
            trial.stopped_by[refusal.reason or ""] += 1
            if len(trial.stopped) < MAX_SHOWN:
                trial.stopped.append((decision, refusal))
        elif not (refusal or decision.allowed):
            trial.would_pass += 1


def _facts_of(decision: Decision) -> tuple[Order, Prices]:
    order = _order.validate_python(decision.facts["order"])
    prices = _prices.validate_python(decision.facts["prices"] | {"rate": decision.facts["rate"]})
    if order.is_tracked and prices.free_balance is None:
        # The balance was not read at confirmation, but it covered the order at its review.
        prices = replace(prices, margin=decision.value)
    return replace(order, is_tracked=False), prices


@exact
def _sellable_at(decision: Decision) -> Decimal:
    """Return the sellable position that the gate saw, so that an exit is replayed as an exit."""
    history = decision.facts["past"]
    return Decimal(history.get("position", 0)) - Decimal(history.get("being_sold", 0))
