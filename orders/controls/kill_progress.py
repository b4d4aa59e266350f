"""Report a kill's progress. A sent order counts as gone only once its venue confirms it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from orders.controls.kill_scope import NOT_YET_SENT, is_spared, orders_in_scope, unread_accounts
from orders.controls.kill_switch import unfinished_kills
from orders.models import Kill, Order, Origin, Plan
from orders.models.statuses import ENDED, FINAL, CancelState, Status
from orders.plans.control import plans_in_scope
from sibyl.access.models import User
from sibyl.core.amounts import ZERO, exact

# States that need attention come first.
TITLES = {
    "unknown": "Unknown",
    "open": "Still open",
    "settled": "Resolved manually",
    "later": "Placed since",
    "imported": "Imported, not Sibyl's to cancel",
    "stops": "Protective stops kept",
    "filled": "Filled meanwhile",
    "canceled": "Confirmed canceled",
    "unsent": "Never sent",
}
GONE = ("filled", "canceled", "unsent")


@dataclass(frozen=True)
class Line:
    order: Order
    state: str
    filled_since: Decimal = ZERO
    note: str = ""


@dataclass(frozen=True)
class KillReport:
    kill: Kill
    lines: list[Line]
    # Accounts that may hold orders unknown to Sibyl.
    unread: list[str]
    # Every targeted order has ended. `is_clear` may still be false.
    is_finished: bool
    # Sibyl is still trying to cancel some targets, as nobody has stopped the kill.
    is_trying: bool
    # The plans in its scope that may yet send an order.
    plans: list[Plan]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(line.state for line in self.lines)
        return {state: counted[state] for state in TITLES}

    @property
    def summary(self) -> str:
        """Its counts in words."""
        counts = (f"{TITLES[state].lower()} {n:,}" for state, n in self.counts.items() if n)
        return ", ".join(counts).capitalize()

    @property
    def left(self) -> int:
        return sum(line.state not in GONE for line in self.lines)

    @property
    def is_clear(self) -> bool:
        return bool(self.kill.confirmed_at) and not (self.left or self.unread or self.plans)


@exact
def report_on(kill: Kill) -> KillReport:
    """Report the kill's progress or, before it is confirmed, the orders in its scope."""
    # Read first, so that an order which ends in between is at worst still shown as live.
    plans, live = plans_in_scope(kill), orders_in_scope(kill)
    with_orders = kill.targets.select_related("order__account", "order__trader", "order__polling")
    targets = list(with_orders.defer("order__risk"))
    left = [target for target in targets if target.order.status not in ENDED]
    is_finished = bool(kill.confirmed_at) and not left
    lines = {
        target.order_id: Line(
            target.order,
            _state_of(target.order),
            (target.order.filled or ZERO) - target.filled_before,
            target.last_error,
        )
        for target in targets
    }
    closed_at = _freeze_ended_at(kill) if is_finished else None
    for order in live:
        state = _state_of_other(order, kill)
        if not (closed_at and (state == "later" or _placed_at(order) > closed_at)):
            lines.setdefault(order.pk, Line(order, state))
    in_order = sorted(lines.values(), key=lambda line: list(TITLES).index(line.state))
    is_trying = any(target.next_try_at for target in left)
    plans = [plan for plan in plans if not closed_at or plan.kill_id == kill.pk]
    return KillReport(kill, in_order, sorted(unread_accounts(kill)), is_finished, is_trying, plans)


def unfinished_kill_reports(user: User) -> list[KillReport]:
    return [report_on(kill) for kill in unfinished_kills(user)]


def _freeze_ended_at(kill: Kill) -> datetime | None:
    """The time after which new orders are left out of a finished kill's report."""
    return kill.freeze.lifted_at if kill.freeze else kill.confirmed_at


def _placed_at(order: Order) -> datetime:
    return order.submitted_at or order.created_at


def _state_of(order: Order) -> str:
    if order.status in FINAL:
        return "filled" if order.status == Status.FILLED else "canceled"
    if order.status in (Status.WITHDRAWN, *NOT_YET_SENT):
        return "unsent"
    if order.status in (Status.NOT_PLACED, Status.CLOSED):
        return "settled"
    is_seen = order.status == Status.OPEN and not order.polling.needs_review
    return "open" if is_seen and order.cancel_state != CancelState.UNKNOWN else "unknown"


def _state_of_other(order: Order, kill: Kill) -> str:
    if order.origin == Origin.IMPORTED:
        return "imported"
    if is_spared(order, kill):
        return "stops"
    return "later" if kill.confirmed_at else _state_of(order)
