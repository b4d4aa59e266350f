"""What other limits would have done to the stored decisions."""

from collections import Counter, deque
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import TypeAdapter

from riskguard import selectors
from riskguard.engine.chain import CHECKS
from riskguard.engine.facts import Order, Prices
from riskguard.engine.findings import Finding
from riskguard.engine.replay import Replay
from riskguard.models import Decision, Freeze, Profile
from sibyl.access.models import Mode
from sibyl.core.errors import Invalid

MOST_DECISIONS = 100_000
MOST_SHOWN = 200
# These depend on what replay cannot see. An order that one of them, or a plugin, refused stays so.
UNSEEN_CHECKS = {
    "kill_switch",
    "reference_price",
    "price_moved",
    "open_orders",
    "position",
    "unresolved_order",
    "daily_loss",
}
REPLAYED = {check.name for check in CHECKS} - UNSEEN_CHECKS

_order, _prices = TypeAdapter(Order), TypeAdapter(Prices)


@dataclass
class Trial:
    decisions: int = 0
    # Of the orders that were allowed: how many would have been stopped and why, and the first few.
    stopped_by: Counter[str] = field(default_factory=Counter)
    stopped: list[tuple[Decision, Finding]] = field(default_factory=list)
    would_pass: int = 0

    @property
    def reasons(self) -> list[tuple[str, int]]:
        return self.stopped_by.most_common()

    @property
    def stopped_count(self) -> int:
        return self.stopped_by.total()


def try_limits(profile: Profile, days: int) -> Trial:
    """Replay a profile's decisions under its unsaved values. Nothing stored changes."""
    since = timezone.now() - timedelta(days=days)
    decisions = Decision.objects.filter(profile=profile, at__gt=since).select_related("trader")
    trial = Trial(decisions=decisions.count())
    if trial.decisions > MOST_DECISIONS:
        detail = f"That is over {MOST_DECISIONS:,} decisions. Choose fewer days."
        raise Invalid("too_many_decisions", detail, field="days")
    for mode in Mode:
        lifts = Freeze.objects.filter(
            trader__isnull=False, lifted_at__gt=since, mode__in=["", mode]
        )
        _replay(profile, decisions.filter(mode=mode), lifts, trial)
    return trial


def _replay(
    profile: Profile, decisions: QuerySet[Decision], lifts: QuerySet[Freeze], trial: Trial
) -> None:
    replay = Replay(profile.limits, selectors.rules_of(profile), selectors.every_row(profile))
    lifted: deque[Any] = deque(lifts.select_related("trader").order_by("lifted_at"))
    for decision in decisions.order_by("at", "-allowed", "running_orders").iterator():
        while lifted and lifted[0].lifted_at <= decision.at:
            replay.lift(lifted.popleft().trader.username)
        if any(c["result"] == "refused" and c["name"] not in REPLAYED for c in decision.checks):
            continue
        order, prices = _facts_of(decision)
        refunded = decision.released_at is not None
        refusal = replay.admit(order, prices, decision.at, refunded=refunded).refusal
        if refusal and decision.allowed:
            trial.stopped_by[refusal.reason or ""] += 1
            if len(trial.stopped) < MOST_SHOWN:
                trial.stopped.append((decision, refusal))
        elif not (refusal or decision.allowed):
            trial.would_pass += 1


def _facts_of(decision: Decision) -> tuple[Order, Prices]:
    order = _order.validate_python(decision.facts["order"])
    prices = _prices.validate_python(decision.facts["prices"] | {"rate": decision.facts["rate"]})
    if order.is_tracked and prices.free_balance is None:
        # The balance was not read at the confirmation, but had covered the order at its review.
        prices = replace(prices, margin=decision.value)
    return replace(order, is_tracked=False), prices
