"""Finding the rows that a scope covers, without trying every row for every scope."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from riskguard.engine.facts import Scope
from sibyl.core.symbols import market_key, symbols_by_name

# It starts with a trader's name, an account's id and a market.
Placed = tuple[Any, ...]
EVERYTHING = Scope()


class ByPlace:
    def __init__(self, rows: Iterable[Placed]) -> None:
        self._rows = list(rows)

    def covered_by(self, scope: Scope) -> Sequence[Placed]:
        if scope == EVERYTHING:
            return self._rows
        return [row for row in self._candidates(scope) if scope.covers(row[0], row[1], row[2])]

    def _candidates(self, scope: Scope) -> Iterable[Placed]:
        if scope.symbol is not None:
            symbols = self._symbols_by_name.get(market_key(scope.symbol), ())
            return (row for symbol in symbols for row in self._by_symbol[symbol])
        if scope.traders is not None:
            return (row for trader in scope.traders for row in self._by_trader.get(trader, ()))
        return self._by_account.get(scope.connection_id, ())

    @cached_property
    def _by_trader(self) -> dict[Any, list[Placed]]:
        return self._grouped_by(0)

    @cached_property
    def _by_account(self) -> dict[Any, list[Placed]]:
        return self._grouped_by(1)

    @cached_property
    def _by_symbol(self) -> dict[Any, list[Placed]]:
        return self._grouped_by(2)

    @cached_property
    def _symbols_by_name(self) -> dict[str, list[str]]:
        return symbols_by_name(self._by_symbol)

    def _grouped_by(self, column: int) -> dict[Any, list[Placed]]:
        groups = defaultdict(list)
        for row in self._rows:
            groups[row[column]].append(row)
        return groups


class ReadByPlace:
    """As `ByPlace`, but it reads only as much detail as these scopes need.

    `read` takes names of markets or assets. It returns the rows of at least the markets that they
    name or, given no names, rows that are each summed over all markets.
    """

    def __init__(
        self, read: Callable[[frozenset[str]], Iterable[Placed]], scopes: Iterable[Scope]
    ) -> None:
        names = frozenset(scope.symbol for scope in scopes if scope.symbol is not None)
        self._summed = ByPlace(read(frozenset()))
        self._in_markets = ByPlace(read(names) if names else ())

    def covered_by(self, scope: Scope) -> Sequence[Placed]:
        return (self._summed if scope.symbol is None else self._in_markets).covered_by(scope)
