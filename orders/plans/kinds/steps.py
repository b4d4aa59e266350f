"""What a plan can do next. The runner carries out one step, and then asks again."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from orders.models import Role
from orders.models.plans import PlanStatus

# Failures are counted for each role, and apart from those for these two.
MOVE, VENUE = "move", "venue"


@dataclass(frozen=True)
class Send:
    role: Role
    quantity: Decimal
    # The worst price. An order that takes liquidity is sent no further beyond the market than the
    # plan's reach.
    limit_price: Decimal | None
    trigger_price: Decimal | None = None
    time_in_force: str = "GTC"
    replaces: UUID | None = None
    # It only raises a trailing stop, so the holding is protected without it.
    is_move: bool = False
    not_after: datetime | None = None

    @property
    def attempt(self) -> str:
        return MOVE if self.is_move else self.role


@dataclass(frozen=True)
class Cancel:
    child: UUID
    why: str


@dataclass(frozen=True)
class Read:
    """Ask the venue about a child now, and not at the tracker's next turn."""

    child: UUID
    of_its_fills: bool = False


@dataclass(frozen=True)
class Withdraw:
    """Give up a replacement whose sender has stopped."""

    child: UUID


@dataclass(frozen=True)
class Update:
    changes: dict[str, Any] = field(default_factory=dict)
    # For the timeline.
    message: str = ""


@dataclass(frozen=True)
class Pause:
    why: str


@dataclass(frozen=True)
class End:
    """Send nothing more, and cancel whatever still rests."""

    status: PlanStatus
    why: str
    is_alarming: bool = False


@dataclass(frozen=True)
class Close:
    """Every child has ended, so what was never sent goes back to the budget."""


@dataclass(frozen=True)
class Wait:
    # It must not quote a moving price, as each change of it is an event.
    why: str
    until: datetime
    # The plan is also woken when the bid reaches either of these.
    above: Decimal | None = None
    below: Decimal | None = None


Step = Send | Cancel | Read | Withdraw | Update | Pause | End | Close | Wait
