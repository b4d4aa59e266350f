"""Report where another limit row overrides a trial value during a replay."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from riskguard.engine.facts import Order
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import InForce, Kind, Row, limits_in_force, tightest
from riskguard.policy.labels import shown

MAX_TRADERS_NAMED = 10


@dataclass
class Tally:
    orders: int = 0
    # At most MAX_TRADERS_NAMED + 1 names, so that memory does not grow with the file.
    traders: set[str] = field(default_factory=set)


class Overrides:
    """Counts the replayed orders for which another row overrides a trial value."""

    def __init__(
        self,
        defaults: Limits,
        rows: Sequence[Row],
        fields: Collection[str],
        tried: Row | None = None,
    ) -> None:
        self._defaults, self._rows, self._fields, self._tried = defaults, rows, fields, tried
        self._tallies: defaultdict[tuple[str, Row], Tally] = defaultdict(Tally)
        self.orders_covered = 0

    def watch(self, order: Order, now: datetime) -> None:
        place = (order.trader, order.connection_id, order.symbol)
        if self._tried and not (self._tried.holds_at(now) and self._tried.scope.covers(*place)):
            return
        self.orders_covered += 1
        if not (self._fields and self._rows):
            return
        rows = [row for row in self._rows if row.holds_at(now)]
        in_force = limits_in_force(self._defaults, rows, *place, now)
        for name in self._fields:
            for row in self._overriding(name, in_force):
                tally = self._tallies[name, row]
                tally.orders += 1
                if len(tally.traders) <= MAX_TRADERS_NAMED:
                    tally.traders.add(order.trader)

    def sentences(self) -> list[str]:
        return [_in_words(name, row, tally) for (name, row), tally in self._tallies.items()]

    def _overriding(self, name: str, in_force: InForce) -> Iterator[Row]:
        tried = self._tried
        value = getattr(tried.limits if tried else self._defaults, name)
        # A field that a row leaves empty inherits, so it has no value to override.
        if tried and value is None:
            return
        # A cap applies in addition to a trader's own limits, so those never override it.
        source = None if tried and tried.kind == Kind.CAP else in_force.sources.get(name)
        if source and getattr(source.limits, name) != value:
            yield source
            return
        for cap in in_force.caps:
            if tightest(name, (value, getattr(cap.limits, name))) != value:
                yield cap


def _in_words(name: str, row: Row, tally: Tally) -> str:
    who = ", ".join(sorted(tally.traders)[:MAX_TRADERS_NAMED])
    if len(tally.traders) > MAX_TRADERS_NAMED:
        who += " and others"
    orders = f"{tally.orders:,} order{'s' * (tally.orders != 1)}"
    return (
        f"The tried {name.replace('_', ' ')} was overridden for {who} ({orders}): "
        f"it is {shown(getattr(row.limits, name))} in {row.name}."
    )
