"""From a profile's defaults and its limit rows to the limits in force."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from itertools import combinations, product

from riskguard.engine.facts import Scope
from riskguard.engine.limit_table import LIMIT_FIELDS, LIMITS, Limits

Value = Decimal | int | bool


class Kind(StrEnum):
    TRADER = "trader"
    GROUP = "group"
    EXCEPTION = "exception"
    CAP = "cap"


@dataclass(frozen=True, slots=True)
class Row:
    kind: Kind
    name: str
    scope: Scope
    limits: Limits
    expires_at: datetime | None = None
    # Used by replay, in which a temporary row applies only from the time that it was created.
    starts_at: datetime | None = None

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def holds_at(self, now: datetime) -> bool:
        return (self.starts_at is None or self.starts_at <= now) and not self.has_expired(now)


@dataclass(frozen=True, slots=True)
class InForce:
    own: Limits
    caps: Sequence[Row] = ()
    # The row that each of the trader's own limits comes from, unless it is the default.
    sources: Mapping[str, Row] = dataclasses.field(default_factory=dict)


def kind_of(*, trader: bool, group: bool, narrowed: bool, expires: bool) -> Kind:
    """A row's kind, from what it names. `narrowed` means an account or a market."""
    if trader and expires:
        return Kind.EXCEPTION
    if narrowed or not (trader or group):
        return Kind.CAP
    return Kind.TRADER if trader else Kind.GROUP


def tightest(field: str, values: Iterable[Value | None]) -> Value | None:
    choose = max if LIMITS[field].higher_is_tighter else min
    return choose((value for value in values if value is not None), default=None)


def limits_in_force(
    defaults: Limits,
    rows: Sequence[Row],
    trader: str,
    connection_id: str | None,
    symbol: str | None,
    now: datetime,
) -> InForce:
    """Resolve the rows, given oldest first. The newest exception takes precedence."""
    if not rows:
        return InForce(defaults, [])
    matching: defaultdict[Kind, list[Row]] = defaultdict(list)
    for row in rows:
        if not row.has_expired(now) and row.scope.covers(trader, connection_id, symbol):
            matching[row.kind].append(row)

    # Precedence, lowest first: the tightest group row, the trader's own row, then exceptions.
    sources: dict[str, Row] = {}
    for row in matching[Kind.GROUP]:
        for field, value in _set_in(row):
            so_far = getattr(sources[field].limits, field) if field in sources else None
            if tightest(field, (so_far, value)) != so_far:
                sources[field] = row
    for row in (*reversed(matching[Kind.TRADER]), *matching[Kind.EXCEPTION]):
        sources |= {field: row for field, _ in _set_in(row)}
    own = {field: getattr(row.limits, field) for field, row in sources.items()}
    limits = dataclasses.replace(defaults, **own) if own else defaults
    return InForce(limits, matching[Kind.CAP], sources)


def _set_in(row: Row) -> list[tuple[str, Value]]:
    return [(f, value) for f in LIMIT_FIELDS if (value := getattr(row.limits, f)) is not None]


def loosens(
    defaults: Limits, before: Sequence[Row], after: Sequence[Row], trader: str, now: datetime
) -> bool:
    """Whether a change to the rows raises any of the trader's limits, anywhere, now or later."""
    rows = [*before, *after]
    accounts = {None, *(row.scope.connection_id for row in rows)}
    named = {row.scope.symbol for row in rows if row.scope.symbol}
    # Rows on two different assets both apply to the market that pairs them.
    assets = sorted(name for name in named if "/" not in name)
    symbols = {None, *named, *("/".join(pair) for pair in combinations(assets, 2))}
    # Check at each expiry too, or a tight exception could hide a looser row until it expires.
    moments = {now, *(row.expires_at for row in rows if row.expires_at and row.expires_at > now)}
    for account, symbol, moment in product(accounts, symbols, moments):
        old = limits_in_force(defaults, before, trader, account, symbol, moment)
        new = limits_in_force(defaults, after, trader, account, symbol, moment)
        if any(looser_fields(old.own, [new.own])):
            return True
        for cap in old.caps:
            successors = [other.limits for other in new.caps if other.scope == cap.scope]
            if any(looser_fields(cap.limits, successors)):
                return True
    return False


def looser_fields(old: Limits, successors: Sequence[Limits]) -> Iterator[str]:
    for field in LIMIT_FIELDS:
        new = tightest(field, (getattr(limits, field) for limits in successors))
        if tightest(field, [getattr(old, field), new]) != new:
            yield field


def differences(limits: Limits, usual: Limits) -> Limits:
    """Return the limits that differ from `usual`, with the others set to None."""
    same = (field for field in LIMIT_FIELDS if getattr(limits, field) == getattr(usual, field))
    return dataclasses.replace(limits, **dict.fromkeys(same))
