"""What is left of a limit."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from riskguard.engine.facts import Budget, Usage
from riskguard.engine.limit_table import LIMITS
from sibyl.core.amounts import ZERO, exact


class Headroom(NamedTuple):
    # The budget's name, such as "your limit".
    name: str
    # Each is a Decimal or an int, by the limit's unit. `used` is None if it is not known.
    limit: Any
    used: Any

    @property
    def left(self) -> Any:
        """The remaining headroom: never negative, and 0 if the usage is unknown."""
        return max(_limit_less_use(self), ZERO if isinstance(self.limit, Decimal) else 0)


@exact
def _limit_less_use(headroom: Headroom) -> Any:
    return Decimal("-Infinity") if headroom.used is None else headroom.limit - headroom.used


def headroom_in(
    budget: Budget, field: str, used_of: Callable[[Usage], Any] | None = None
) -> Headroom | None:
    """Return None if the budget does not set this limit. `used_of` overrides its `used_by`."""
    if (limit := getattr(budget.limits, field)) is None:
        return None
    if used_of:
        return Headroom(budget.name, limit, used_of(budget.usage))
    used_by = LIMITS[field].used_by
    return Headroom(budget.name, limit, getattr(budget.usage, used_by) if used_by else 0)


def least_headroom(
    budgets: Iterable[Budget], field: str, used_of: Callable[[Usage], Any] | None = None
) -> Headroom | None:
    """Return the headroom of the budget that is tightest in this limit. The first wins a tie."""
    found = (headroom_in(budget, field, used_of) for budget in budgets)
    choose = max if LIMITS[field].higher_is_tighter else min
    return choose(filter(None, found), key=_limit_less_use, default=None)
