"""From a profile's defaults and its limit rows to the limits in force."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from itertools import product

from riskguard.engine.facts import LIMIT_FIELDS, Limits, Scope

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


@dataclass(frozen=True, slots=True)
class InForce:
    own: Limits
    caps: Sequence[Row]


def kind_of(*, trader: bool, group: bool, narrowed: bool, expires: bool) -> Kind:
    """A row's kind, from what it names. `narrowed` means an account or a market."""
    if trader and expires:
        return Kind.EXCEPTION
    if narrowed or not (trader or group):
        return Kind.CAP
    return Kind.TRADER if trader else Kind.GROUP


def tightest(field: str, values: Iterable[Value | None]) -> Value | None:
    """A lower maximum is tighter; for a window or a requirement, more is."""
    choose = min if field.startswith("max_") else max
    return choose((value for value in values if value is not None), default=None)


def limits_in_force(
    defaults: Limits,
    rows: Sequence[Row],
    trader: str,
    connection_id: str | None,
    symbol: str | None,
    now: datetime,
) -> InForce:
    """Resolve rows, given oldest first: the newest exception lies on top."""
    matching: dict[Kind, list[Row]] = {kind: [] for kind in Kind}
    for row in rows:
        is_current = row.expires_at is None or now < row.expires_at
        if is_current and row.scope.covers(trader, connection_id, symbol):
            matching[row.kind].append(row)

    own = {}
    for field in LIMIT_FIELDS:
        layers = (
            *(getattr(row.limits, field) for row in reversed(matching[Kind.EXCEPTION])),
            *(getattr(row.limits, field) for row in matching[Kind.TRADER]),
            tightest(field, (getattr(row.limits, field) for row in matching[Kind.GROUP])),
            getattr(defaults, field),
        )
        own[field] = next((value for value in layers if value is not None), None)
    return InForce(Limits(**own), matching[Kind.CAP])  # type: ignore[arg-type]


def loosens(
    defaults: Limits, before: Sequence[Row], after: Sequence[Row], trader: str, now: datetime
) -> bool:
    """Whether a change to the rows gives the trader more room, anywhere, now or later."""
    rows = [*before, *after]
    accounts = {None, *(row.scope.connection_id for row in rows)}
    symbols = {None, *(row.scope.symbol for row in rows)}
    # A tight exception could otherwise hide a looser row until it ends.
    moments = {now, *(row.expires_at for row in rows if row.expires_at and row.expires_at > now)}
    for account, symbol, moment in product(accounts, symbols, moments):
        old = limits_in_force(defaults, before, trader, account, symbol, moment)
        new = limits_in_force(defaults, after, trader, account, symbol, moment)
        if any(_looser_fields(old.own, [new.own])):
            return True
        for cap in old.caps:
            successors = [other.limits for other in new.caps if other.scope == cap.scope]
            if any(_looser_fields(cap.limits, successors)):
                return True
    return False


def _looser_fields(old: Limits, successors: Sequence[Limits]) -> Iterator[str]:
    for field in LIMIT_FIELDS:
        new = tightest(field, (getattr(limits, field) for limits in successors))
        if tightest(field, [getattr(old, field), new]) != new:
            yield field
