"""All that a plan's next step depends on."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import takewhile
from uuid import UUID

from orders.models import OrderType, Plan, Role, TimeInForce
from orders.models.plans import PlanStatus
from orders.models.statuses import CANCELABLE, VOID, CancelState, Status
from orders.plans.kinds.steps import Cancel, Send, Wait
from orders.venues.types import Market, Quote
from sibyl.core.amounts import ZERO, exact, readable
from sibyl.core.waits import backoff

# A plan that nothing wakes is looked at this often.
IDLE = timedelta(seconds=30)
FIRST_RETRY, LONGEST_WAIT = timedelta(milliseconds=500), timedelta(seconds=15)
# Each of these tries stores an order, so they are spread further.
LONGEST_WAIT_AFTER_AN_ORDER = timedelta(minutes=1)
AFTER_A_MISS = timedelta(seconds=1)
# A venue that has acknowledged a cancel gets this long to show it.
CANCEL_SHOWS_WITHIN = timedelta(seconds=5)


@dataclass(frozen=True)
class Child:
    id: UUID
    role: str
    status: str
    order_type: str
    time_in_force: str
    quantity: Decimal
    # Zero while it is not known.
    filled: Decimal
    cost: Decimal | None
    limit_price: Decimal | None
    trigger_price: Decimal | None
    is_triggered: bool
    cancel_state: str
    created_at: datetime
    updated_at: datetime
    observed_at: datetime | None
    # The tracker has yet to read it again, and when its missing fills are due to be read.
    has_check_left: bool
    fills_due_at: datetime | None
    failed_checks: int
    last_error: str
    # When its plan has asked to cancel it, and whether anyone else has.
    cancels_by_plan: Sequence[datetime]
    is_canceled_by_another: bool

    @property
    def remaining(self) -> Decimal:
        return self.quantity - self.filled

    @property
    def is_settled(self) -> bool:
        """Whether nothing more can fill. A venue may report a fill just after the order's end."""
        if self.status in (Status.CANCELED, Status.EXPIRED):
            return not self.has_check_left
        return self.status in (Status.FILLED, Status.CLOSED, *VOID)

    @property
    def can_rest(self) -> bool:
        return self.order_type != OrderType.MARKET and self.time_in_force == TimeInForce.GTC

    @property
    def is_resting(self) -> bool:
        """Whether it is known to be open, with no cancel under way."""
        is_in_doubt = self.cancel_state == CancelState.UNKNOWN and not (
            self.observed_at and self.observed_at > self.updated_at
        )
        is_leaving = self.cancel_state in (CancelState.SUBMITTING, CancelState.REQUESTED)
        return self.status == Status.OPEN and self.can_rest and not (is_leaving or is_in_doubt)

    @property
    def is_in_flight(self) -> bool:
        return not (self.is_settled or self.is_resting)

    @property
    def has_fired(self) -> bool:
        return self.role == Role.STOP and (self.is_triggered or bool(self.filled))

    @property
    def came_to_nothing(self) -> bool:
        is_dropped = self.can_rest and self.status == Status.EXPIRED and not self.filled
        return self.status in VOID or is_dropped


@dataclass(frozen=True)
class Failure:
    times: int
    at: datetime
    why: str


@dataclass(frozen=True)
class Situation:
    plan: Plan
    now: datetime
    # Oldest first.
    children: Sequence[Child]
    # What a bracket's entry has brought in, less fees in the base asset.
    received: Decimal
    # For a plan that sells a position: that position, and what the trader's other orders may sell.
    position: Decimal
    being_sold: Decimal
    # How far beyond the market a limit may be, in percent.
    reach: Decimal
    failures: Mapping[str, Failure]
    # Why no order can be sent on the account for this trader, if none can.
    obstacle: str
    keeps_only_its_stop: bool
    # The children that the runner has only just read.
    just_read: Set[UUID]
    # These are called only when needed, as they may take a request. They raise if that fails.
    market: Callable[[], Market]
    quote: Callable[[], Quote]
    # The most that the limits on one order allow at a price, if they bound it.
    largest_at: Callable[[Decimal], Decimal | None]

    @property
    def is_working(self) -> bool:
        return self.plan.status == PlanStatus.WORKING and not self.keeps_only_its_stop

    def in_role(self, *roles: str) -> list[Child]:
        return [child for child in self.children if child.role in roles]

    @property
    def exits(self) -> list[Child]:
        return self.in_role(Role.STOP, Role.STOP_SALE, Role.TAKE_PROFIT)

    @property
    @exact
    def left(self) -> Decimal:
        """What a bracket still holds, or what another plan has yet to fill."""
        whole = self.received if self.plan.has_entry else self.plan.quantity
        done = sum(child.filled for child in self.children if child.role != Role.ENTRY)
        return max(whole - done - self.plan.shrunk_by, ZERO)

    @property
    @exact
    def sendable(self) -> Decimal:
        if not self.plan.sells_a_position:
            return self.left
        return max(min(self.left, self.position - self.being_sold), ZERO)

    def in_words(self, quantity: Decimal) -> str:
        return f"{readable(quantity)} {self.plan.base}"

    def wait(self, why: str, longest: timedelta = IDLE) -> Wait:
        return Wait(why, self.now + longest)

    def unless_too_soon(self, send: Send) -> Send | Wait:
        """The send, or the wait that earlier attempts of its kind call for."""
        waits = []
        if failure := self.failures.get(send.attempt):
            pause = backoff(FIRST_RETRY, failure.times - 1, LONGEST_WAIT)
            waits.append(self._wait_from(failure.at, pause, failure.why))
        earlier = self.in_role(send.role)
        if fruitless := self.fruitless(earlier):
            last = fruitless[0]
            pause = backoff(FIRST_RETRY, len(fruitless) - 1, LONGEST_WAIT_AFTER_AN_ORDER)
            why = f"The last {name_of(last)} came to nothing, and is tried again. {last.last_error}"
            waits.append(self._wait_from(last.updated_at, pause, why.strip()))
        elif earlier and not earlier[-1].can_rest and earlier[-1].remaining:
            why = f"The last {name_of(earlier[-1])} did not fill completely."
            waits.append(self._wait_from(earlier[-1].created_at, AFTER_A_MISS, why))
        return max(filter(None, waits), key=lambda wait: wait.until, default=send)

    def fruitless(self, children: Sequence[Child]) -> list[Child]:
        """The latest of them that came to nothing in a row since it was resumed, newest first."""
        since = self.plan.resumed_at
        return [
            *takewhile(
                lambda child: child.came_to_nothing and not (since and child.created_at < since),
                reversed(children),
            )
        ]

    def cancel_if_due(self, child: Child, why: str) -> Cancel | None:
        """A cancel is repeated, after a back-off, until the child has ended."""
        if child.status not in CANCELABLE or child.cancel_state == CancelState.SUBMITTING:
            return None
        if asked := child.cancels_by_plan:
            pause = backoff(2 * FIRST_RETRY, len(asked) - 1, LONGEST_WAIT)
            if child.cancel_state == CancelState.REQUESTED:
                pause = max(pause, CANCEL_SHOWS_WITHIN)
            if self._wait_from(max(asked), pause, why):
                return None
        return Cancel(child.id, why)

    def _wait_from(self, start: datetime, pause: timedelta, why: str) -> Wait | None:
        # A start in the future was noted before the clock was put back.
        return Wait(why, start + pause) if abs(self.now - start) < pause else None


def name_of(child: Child) -> str:
    return Role(child.role).label.lower()
