"""Which accounts and markets a freeze, a kill or a limit covers. It asks no venue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from django.db.models import Q
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.utils.text import get_text_list

from riskguard.engine.limit_table import LIMITS, TRACKED_LIMITS
from riskguard.models import DayTotal, Limit, MarketList
from riskguard.models.scoped import Scoped
from sibyl.access.models import DEMO, Account
from sibyl.core.errors import Invalid
from sibyl.core.locks import quick_write
from sibyl.core.symbols import market_key, symbols_by_name

# The worker refreshes each market list four times in this period. An older list is too stale to
# prove that a symbol is wrong.
LIST_LIFETIME = timedelta(hours=1)


@dataclass(frozen=True)
class Coverage:
    symbol: str
    # The accounts that have, or may have, a market in the scope.
    accounts: Sequence[str]
    # How many known markets the symbol matches. None if the scope has no symbol.
    markets: int | None
    # Accounts whose markets are not known: gate-only ones, and those whose venue cannot be read.
    unchecked_accounts: Sequence[str]
    # The gate-only accounts in the scope, and the row's limits that cannot apply to them.
    gate_only_accounts: Sequence[str]
    inapplicable_limits: Sequence[str]

    @property
    def unmatched(self) -> bool:
        return self.markets == 0

    def __str__(self) -> str:
        if self.unmatched:
            words = f"Unmatched: Sibyl knows no market or asset named {self.symbol} in this scope."
        elif not self.accounts:
            words = "It covers no account yet."
        else:
            markets = f"{self.markets:,} market{pluralize(self.markets)}" if self.markets else ""
            words = f"It covers {markets or 'every market'} on {_listed(self.accounts)}."
        if self.unchecked_accounts:
            words += f" The markets of {_listed(self.unchecked_accounts)} are not known."
        if self.inapplicable_limits:
            limits = ", ".join(LIMITS[field].label.lower() for field in self.inapplicable_limits)
            accounts = ", ".join(self.gate_only_accounts)
            words += f" These limits cannot apply to a gate-only account ({accounts}): {limits}."
        return words


def record_markets(venue: str, symbols: Iterable[str]) -> None:
    with quick_write(f"markets:{venue}"):
        MarketList(venue, sorted(symbols), read_at=timezone.now()).save()


class Coverages:
    """For many rows in one request. It reads each set of accounts and each market list once."""

    def __init__(self) -> None:
        self._accounts_in = cache(_accounts_in)
        self._markets_at = cache(_Markets)

    def accounts_in(self, row: Scoped) -> list[Account]:
        return self._accounts_in(_Reach.of(row))

    def symbols_in(self, row: Scoped) -> set[str]:
        venues = {account.venue for account in self.accounts_in(row)}
        return {symbol for venue in venues for symbol in self._markets_at(venue).symbols}

    def of(self, row: Scoped) -> Coverage:
        accounts = self.accounts_in(row)
        lists = {each.venue: self._markets_at(each.venue) for each in accounts if row.symbol}
        matched = {venue: markets.named_by(row) for venue, markets in lists.items()}
        unknown = {venue for venue, markets in lists.items() if not markets.are_current}
        covered = [
            each for each in accounts if not lists or matched[each.venue] or each.venue in unknown
        ]
        gate_only = [account.pk for account in covered if account.is_gate_only]
        return Coverage(
            symbol=row.symbol,
            accounts=[account.pk for account in covered],
            markets=len(set().union(*matched.values())) if row.symbol else None,
            unchecked_accounts=[account.pk for account in accounts if account.venue in unknown],
            gate_only_accounts=gate_only,
            inapplicable_limits=[
                name
                for name in TRACKED_LIMITS
                if gate_only and getattr(row, name, None) is not None
            ],
        )


def coverage_of(row: Scoped) -> Coverage:
    return Coverages().of(row)


def resolve_symbol(row: Scoped) -> None:
    """Set `is_asset` on the unsaved row, and refuse a symbol that matches no market or asset.

    The symbol is refused only if Sibyl knows all the markets in the scope.
    """
    row.is_asset = False
    if not row.symbol:
        return
    coverages = Coverages()
    accounts, markets = coverages.accounts_in(row), coverages.symbols_in(row)
    assets = {asset for symbol in markets for asset in symbol.split("/")}
    row.is_asset = row.symbol in assets
    coverage = coverages.of(row)
    if not coverage.unmatched or coverage.unchecked_accounts or not accounts:
        return
    detail = (
        f"No market or asset on {_listed([each.pk for each in accounts])} is named {row.symbol}."
    )
    if nearest := get_close_matches(row.symbol, sorted(markets | assets)):
        detail += f" The nearest names: {', '.join(nearest)}."
    raise Invalid("unknown_symbol", detail, field="symbol")


def _listed(names: Sequence[str]) -> str:
    return str(get_text_list(list(names), "and"))


class _Reach(NamedTuple):
    """What decides a row's accounts."""

    account_id: str | None
    trader_id: int | None
    profile_id: str | None
    mode: str

    @classmethod
    def of(cls, row: Scoped) -> "_Reach":
        profile_id = row.profile_id if isinstance(row, Limit) else None
        return cls(row.account_id, row.trader_id, profile_id, getattr(row, "mode", ""))


def _accounts_in(reach: _Reach) -> list[Account]:
    accounts = Account.objects.all()
    if reach.account_id:
        accounts = accounts.filter(pk=reach.account_id)
    elif reach.trader_id:
        # Include accounts where the trader was once a member and may still have orders.
        traded_on = DayTotal.objects.filter(trader=reach.trader_id).values("account")
        theirs = Q(venue=DEMO) | Q(members=reach.trader_id) | Q(pk__in=traded_on)
        accounts = accounts.filter(theirs).distinct()
    if reach.profile_id:
        accounts = accounts.filter(assignment__profile=reach.profile_id)
    elif reach.mode:
        accounts = accounts.filter(mode=reach.mode)
    return list(accounts)


class _Markets:
    """The markets that a venue last listed."""

    def __init__(self, venue: str) -> None:
        listed = MarketList.objects.filter(venue=venue).first()
        self.are_current = _is_current(listed)
        self.symbols: Sequence[str] = listed.symbols if listed else ()
        self._by_name = symbols_by_name(self.symbols)

    def named_by(self, row: Scoped) -> set[str]:
        return set(filter(row.covers_market, self._by_name.get(market_key(row.symbol), ())))


def _is_current(listed: MarketList | None) -> bool:
    if listed is None or listed.read_at is None:
        return listed is not None and listed.venue == DEMO
    return abs(timezone.now() - listed.read_at) < LIST_LIFETIME
