"""The effective limits in a row's scope, shown to the officer who saved or removed the row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from riskguard.engine.exits import exit_value_limit
from riskguard.engine.facts import Budget, Usage
from riskguard.engine.limit_table import LIMIT_FIELDS, Limits
from riskguard.engine.limits import Row, differences, limits_in_force, tightest
from riskguard.models import Limit
from riskguard.models.scoped import place_in_words
from riskguard.policy import selectors
from riskguard.policy.labels import describe
from sibyl.core.symbols import names_market

# Stands for a trader whom no row names. No user can have this name.
ANYONE = ""
MAX_DESCRIBED = 10

Place = tuple[str | None, str | None]


@dataclass(frozen=True)
class Override:
    """A part of the scope in which other rows change the limits."""

    # None for any trader in the scope.
    trader: str | None
    connection_id: str | None
    symbol: str | None
    # Only those that differ.
    limits: Limits
    # The earliest expiry among the rows that apply there.
    expires_at: datetime | None

    def __str__(self) -> str:
        who = f"for {self.trader}" if self.trader else ""
        until = f" until {self.expires_at:%Y-%m-%d %H:%M} UTC" if self.expires_at else ""
        where = f"{who}{place_in_words(self.symbol, self.connection_id)}{until}".strip()
        return f"{where}: {describe(self.limits)}"


@dataclass(frozen=True)
class LimitsNow:
    who: str
    # The tightest of the trader's own and the caps.
    limits: Limits
    overrides: Sequence[Override]

    def __str__(self) -> str:
        words = f"Now in force for {self.who}: {describe(self.limits)}."
        words += "".join(f" But {each}." for each in self.overrides[:MAX_DESCRIBED])
        if (more := len(self.overrides) - MAX_DESCRIBED) > 0:
            words += f" They differ in {more:,} more cases."
        return words


def limits_now_in_force(limit: Limit) -> LimitsNow:
    """Return the effective limits in the row's scope.

    If the row names no trader, `limits` are those of a trader who has no other rows.
    """
    now, here = timezone.now(), (limit.account_id, limit.symbol or None)
    rows = selectors.current_rows(limit.profile, now)
    if limit.trader:
        usual_trader = who = limit.trader.username
        traders = {usual_trader}
    else:
        traders = {name for row in rows for name in row.scope.traders or ()}
        usual_trader, who = ANYONE, "a trader with no rows of their own"
    if limit.group:
        traders &= set(limit.group.user_set.values_list("username", flat=True))
        who = f"a member of {limit.group} with no other rows"
        rows += _rows_of_any_member(limit, now)

    def limits_of(trader: str, place: Place) -> Limits:
        found = limits_in_force(limit.profile.limits, rows, trader, *place, now)
        every = [found.own, *(cap.limits for cap in found.caps)]
        values = {f: tightest(f, (getattr(limits, f) for limits in every)) for f in LIMIT_FIELDS}
        for_an_exit = exit_value_limit([Budget("", limits, Usage()) for limits in every])
        values["max_exit_value"] = for_an_exit[1] if for_an_exit else None
        return Limits(**values)  # type: ignore[arg-type]

    usual, overrides = limits_of(usual_trader, here), []
    for trader in sorted({usual_trader, *traders}):
        # Report rows that cover every trader only once, under `usual_trader`.
        theirs = [
            row
            for row in rows
            if (trader in row.scope.traders if row.scope.traders else trader == usual_trader)
        ]
        baseline = usual
        for place in dict.fromkeys([here, *_places_within(here, theirs)]):
            actual = limits_of(trader, place)
            if (differing := differences(actual, baseline)) != Limits():
                ends = (r.expires_at for r in theirs if r.scope.covers(trader, *place))
                first_end = min(filter(None, ends), default=None)
                overrides.append(Override(trader or None, *place, differing, first_end))
            if place == here:
                baseline = actual
    return LimitsNow(f"{who}{limit.where}", usual, overrides)


def _rows_of_any_member(limit: Limit, now: datetime) -> list[Row]:
    of_group = selectors.current_limits(now).filter(profile=limit.profile, group=limit.group)
    return [selectors.as_row(each, frozenset([ANYONE])) for each in of_group]


def _places_within(outer: Place, rows: Sequence[Row]) -> Iterator[Place]:
    """Where each row's account and market overlap the outer ones."""
    account, symbol = outer
    for scope in (row.scope for row in rows):
        if account and scope.connection_id not in (None, account):
            continue
        if not (symbol and scope.symbol) or names_market(scope.symbol, symbol, scope.is_asset):
            yield account or scope.connection_id, symbol or scope.symbol
        elif names_market(symbol, scope.symbol):
            yield account or scope.connection_id, scope.symbol
