"""Read a plan's situation from the database, and its market and prices when they are needed."""

from collections import defaultdict
from collections.abc import Iterable, Set
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache, partial
from uuid import UUID

from django.utils import timezone

from orders.execution.market_rules import active_market
from orders.execution.preconditions import check_may_trade
from orders.ledger.entries import find_ledger, locked_by_trader
from orders.ledger.valuation import quantities_held
from orders.models import Cancellation, Fill, Order, Plan, Role
from orders.models.statuses import UNFINISHED
from orders.plans.kinds.prices import HUNDRED
from orders.plans.kinds.situation import Child, Failure, Situation
from orders.venues import venue_class, venue_for
from orders.venues.base import Venue
from orders.venues.types import Market, Quote
from riskguard.engine.children import largest_slice
from riskguard.engine.headroom import least_headroom
from riskguard.gate import admission
from riskguard.policy.snapshot import has_profile, policy_of
from sibyl.core import cache as snapshots
from sibyl.core.amounts import ZERO, exact
from sibyl.core.errors import Problem

QUOTE_REUSED_FOR = timedelta(seconds=1)
_SAME = (
    "id",
    "role",
    "status",
    "order_type",
    "time_in_force",
    "quantity",
    "limit_price",
    "trigger_price",
    "is_triggered",
    "cancel_state",
    "created_at",
    "updated_at",
    "observed_at",
)
_OF_POLLING = ("next_check_at", "fills_due_at", "failures", "last_error")


class MarketData:
    """A plan's venue during one turn of the runner."""

    def __init__(self, plan: Plan) -> None:
        self._symbol = plan.symbol
        self._quote: tuple[datetime, Quote] | None = None
        self.venue = cache(partial(venue_for, plan.account, plan.trader))
        self.has_answered = False

    def market(self) -> Market:
        venue: Venue = self.venue()
        return active_market(venue, self._symbol)

    def quote(self) -> Quote:
        now = timezone.now()
        if self._quote is None or abs(now - self._quote[0]) >= QUOTE_REUSED_FOR:
            self._quote = (now, self.venue().current_quote(self._symbol))
            self.has_answered = True
        return self._quote[1]

    def forget_quote(self) -> None:
        self._quote = None


def situation_of(plan: Plan, data: MarketData, just_read: Set[UUID] = frozenset()) -> Situation:
    """It needs no lock: each step checks the plan's revision, and any position that it acts on."""
    children = _children_of(plan)
    with snapshots.checked_once():
        position, being_sold = (
            position_of(plan, children) if plan.sells_a_position else (ZERO, ZERO)
        )
        obstacle, reach = _obstacle(plan), reach_of(plan)
    return Situation(
        plan=plan,
        now=timezone.now(),
        children=children,
        received=_received(plan, children),
        position=position,
        being_sold=being_sold,
        reach=reach,
        failures={
            attempt: Failure(each["times"], datetime.fromisoformat(each["at"]), each["why"])
            for attempt, each in plan.failures.items()
        },
        obstacle=obstacle,
        keeps_only_its_stop=keeps_only_its_stop(plan),
        just_read=just_read,
        market=data.market,
        quote=data.quote,
        largest_at=partial(_largest_at, plan),
    )


def keeps_only_its_stop(plan: Plan) -> bool:
    is_spared = plan.kill is not None and not plan.kill.include_stops
    return is_spared and plan.has_stop and not plan.canceled_by_id


@exact
def position_of(plan: Plan, children: Iterable[Child | Order] = ()) -> tuple[Decimal, Decimal]:
    """The trader's position in the plan's asset, and what their orders but these may still sell."""
    if (ledger := find_ledger(plan.account, plan.trader_id)) is None:
        return ZERO, ZERO
    # Orders first: outside the lock, a fill between the two reads must not be missed by both.
    locked = locked_by_trader(ledger, plan.base).get(plan.trader_id, ZERO)
    own = sum(
        child.quantity - (child.filled or ZERO)
        for child in children
        if child.role != Role.ENTRY and child.status in UNFINISHED
    )
    position = quantities_held(plan.account, plan.trader, plan.base).get(plan.trader_id, ZERO)
    return position, max(locked - own, ZERO)


def reach_of(plan: Plan) -> Decimal:
    """The smaller of the limit on slippage and the profile's price band, in percent."""
    if not has_profile(plan.account):
        return ZERO
    budgets = admission.limits_on_one_order(plan.trader, plan.account, plan.symbol)
    slippage = least_headroom(budgets, "max_slippage_percent")
    band = policy_of(plan.account).rules.band_through_percent
    return min(band, slippage.limit if slippage else HUNDRED)


def _obstacle(plan: Plan) -> str:
    try:
        check_may_trade(plan.trader, plan.account)
    except Problem as problem:
        return problem.detail
    return ""


def _children_of(plan: Plan) -> list[Child]:
    polling = (f"polling__{name}" for name in _OF_POLLING)
    orders = Order.objects.filter(plan=plan).order_by("sequence")
    rows = list(orders.values(*_SAME, "filled", "cost", *polling))
    by_plan, by_others = defaultdict[UUID, list[datetime]](list), set()
    if any(row["cancel_state"] for row in rows):
        sent = Cancellation.objects.filter(order__plan=plan).exclude(submitted_at=None).order_by()
        for order_id, at, is_by_plan in sent.values_list("order", "submitted_at", "by_plan"):
            if is_by_plan and at:
                by_plan[order_id].append(at)
            else:
                by_others.add(order_id)
    return [
        Child(
            **{name: row[name] for name in _SAME},
            filled=row["filled"] or ZERO,
            cost=row["cost"],
            has_check_left=row["polling__next_check_at"] is not None,
            fills_due_at=row["polling__fills_due_at"],
            failed_checks=row["polling__failures"],
            last_error=row["polling__last_error"],
            cancels_by_plan=by_plan[row["id"]],
            is_canceled_by_another=row["id"] in by_others,
        )
        for row in rows
    ]


@exact
def _received(plan: Plan, children: Iterable[Child]) -> Decimal:
    """Until a fill is read its fee is not known, so the venue's usual margin is kept back."""
    entries = {child.id: child.filled for child in children if child.role == Role.ENTRY}
    if not (filled := sum(entries.values(), ZERO)):
        return ZERO
    fills = Fill.objects.filter(order__in=entries).values_list("quantity", "fee", "fee_asset")
    booked = sum((quantity for quantity, _, _ in fills), ZERO)
    fees = sum((fee for _, fee, asset in fills if fee and fee > 0 and asset == plan.base), ZERO)
    return filled - fees - max(filled - booked, ZERO) * venue_class(plan.account.venue).buy_margin


@exact
def _largest_at(plan: Plan, price: Decimal) -> Decimal | None:
    assert plan.decision
    budgets = admission.limits_on_one_order(plan.trader, plan.account, plan.symbol)
    unit_value = price * Decimal(plan.decision.facts["rate"])
    return largest_slice(budgets, unit_value, is_exit=plan.sells_a_position)
