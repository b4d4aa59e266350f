"""What the desk page shows. It reads running totals and bounded rows, never all of history."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from orders.ledger.valuation import PositionValuation, visible_positions
from orders.models import Position
from riskguard.engine.facts import Scope
from riskguard.engine.limits import Kind, limits_in_force
from riskguard.engine.places import ByPlace
from riskguard.models import Assignment, DayTotal, Decision, Profile
from riskguard.policy.selectors import current_rows
from sibyl.access.accounts import visible_accounts
from sibyl.access.models import EXTERNAL, Account, Mode, User
from sibyl.core.amounts import ZERO, exact, total_of
from sibyl.core.clock import LONGEST_DAY
from sibyl.core.errors import NotFound
from sibyl.core.symbols import is_cash

HOUR = timedelta(hours=1)
# A program that is refused in a loop must not slow the page that shows it.
MAX_REFUSALS = 2000


@dataclass(frozen=True)
class Tab:
    """Accounts whose figures may be added up: one currency, and all real money or none."""

    profile: Profile
    mode: str

    @property
    def key(self) -> str:
        return f"{self.profile.name}:{self.mode}"


@dataclass(frozen=True)
class Totals:
    """Totals of some positions, without the unpriced ones. A sum with an unknown part is None."""

    profit_today: Decimal | None
    open_profit: Decimal | None
    realised: Decimal | None
    # Of everything but cash.
    value: Decimal | None
    # The largest first, after any whose value is not known.
    by_asset: Sequence[tuple[str, Decimal | None]]
    largest: Decimal
    is_provisional: bool


@dataclass(frozen=True)
class Use:
    name: str
    used: Decimal
    limit: Decimal | None


@dataclass(frozen=True)
class Spending:
    """Today's use of the daily value limit."""

    whole: Use
    orders: int
    # Each hour in which something was admitted, and the day's total by its end.
    hours: Sequence[tuple[datetime, Decimal]]
    # Traders, and caps on a part of the desk.
    parts: Sequence[Use]


@dataclass(frozen=True)
class Refusals:
    by_reason: Sequence[tuple[str, int]]
    # If there were too many refusals to count, the time of the oldest one counted.
    counted_from: datetime | None


class TotalRow(NamedTuple):
    username: str
    account_id: str
    symbol: str
    value: Decimal
    orders: int
    day_start: datetime
    by_hour: dict[str, str]


def tabs_of(user: User) -> list[Tab]:
    """The user's tabs, live ones first."""
    # What is held on an archived account still counts towards limits, so it stays in sight.
    holding = visible_positions(user).filter(is_held=True).values("account")
    accounts = visible_accounts(user).filter(Q(is_archived=False) | Q(pk__in=holding))
    assigned = Assignment.objects.filter(account__in=accounts)
    tabs = {Tab(a.profile, a.account.mode) for a in assigned.select_related("profile", "account")}
    return sorted(tabs, key=lambda tab: (Mode.values.index(tab.mode), tab.key))


def tab_named(user: User, profile: str | None, mode: str | None) -> Tab:
    """The user's first tab with this profile and mode. None matches any."""
    for tab in tabs_of(user):
        if profile in (None, tab.profile.name) and mode in (None, tab.mode):
            return tab
    raise NotFound("not_found", "You have no account under this profile and mode.")


def accounts_in(tab: Tab, user: User) -> QuerySet[Account]:
    """The accounts that have books."""
    theirs = visible_accounts(user).filter(mode=tab.mode, assignment__profile=tab.profile)
    return theirs.exclude(venue=EXTERNAL)


def positions_in(tab: Tab, user: User, trader: User | None) -> QuerySet[Position]:
    positions = visible_positions(user).filter(
        account__mode=tab.mode, account__assignment__profile=tab.profile
    )
    return positions.filter(trader=trader) if trader else positions


def totals_of(positions: Sequence[PositionValuation]) -> Totals:
    ours = [each for each in positions if not each.is_unpriced]
    values = defaultdict(list)
    for each in ours:
        if each.holding.quantity and not is_cash(each.position.asset, each.currency):
            values[each.position.asset].append(each.value)
    by_asset = [(asset, total_of(parts)) for asset, parts in values.items()]
    return Totals(
        profit_today=total_of(each.profit_today for each in positions),
        open_profit=total_of(each.open_profit for each in ours),
        realised=total_of(each.holding.realised for each in positions),
        value=total_of(value for _, value in by_asset),
        by_asset=sorted(by_asset, key=lambda pair: (pair[1] is None, pair[1] or 0), reverse=True),
        largest=max((value or ZERO for _, value in by_asset), default=ZERO),
        is_provisional=any(each.is_provisional for each in ours),
    )


@exact
def spending_in(tab: Tab, user: User, trader: User | None, day: datetime) -> Spending:
    now = timezone.now()
    recent = DayTotal.objects.filter(day_start__gt=day - LONGEST_DAY)
    today = recent.filter(profile=tab.profile, mode=tab.mode, charged_at__gte=day)
    named = today.annotate(username=F("trader__username"))
    totals = [TotalRow._make(row) for row in named.values_list(*TotalRow._fields)]
    values = ByPlace((t.username, t.account_id, t.symbol, t.value) for t in totals)
    accounts = {None, *visible_accounts(user).values_list("pk", flat=True)}
    rows = [row for row in current_rows(tab.profile, now) if row.scope.connection_id in accounts]

    def use(name: str, scope: Scope, limit: Decimal | None) -> Use:
        return Use(name, sum((value for *_, value in values.covered_by(scope)), ZERO), limit)

    def own(name: str) -> Use:
        limits = limits_in_force(tab.profile.limits, rows, name, None, None, now).own
        return use(name, Scope(frozenset([name])), limits.max_daily_value)

    caps = [
        (row, limit)
        for row in rows
        if row.kind == Kind.CAP and (limit := row.limits.max_daily_value) is not None
    ]
    if trader:
        whole, shown = own(trader.username), [t for t in totals if t.username == trader.username]
        parts = [
            use(cap.name, cap.scope, limit)
            for cap, limit in caps
            if cap.scope.traders is None or trader.username in cap.scope.traders
        ]
    else:
        firm = min((limit for cap, limit in caps if cap.scope == Scope()), default=None)
        whole, shown = use("the desk", Scope(), firm), totals
        parts = [own(name) for name in sorted({total.username for total in totals})]
        parts += [use(cap.name, cap.scope, limit) for cap, limit in caps if cap.scope != Scope()]
    return Spending(whole, sum(total.orders for total in shown), _by_hour(shown, day), parts)


def refusals_in(tab: Tab, trader: User | None, day: datetime) -> Refusals:
    refused = Decision.objects.filter(
        allowed=False, at__gte=day, profile=tab.profile, mode=tab.mode
    )
    # Filtered by trader in SQL, this would scan all their decisions, not just the few refusals.
    latest = list(refused.order_by("-at").values_list("trader", "reason", "at")[:MAX_REFUSALS])
    reasons = Counter(reason for whose, reason, _ in latest if not trader or whose == trader.pk)
    return Refusals(reasons.most_common(), latest[-1][2] if len(latest) == MAX_REFUSALS else None)


@exact
def _by_hour(totals: Sequence[TotalRow], day: datetime) -> list[tuple[datetime, Decimal]]:
    added: defaultdict[datetime, Decimal] = defaultdict(Decimal)
    for total in totals:
        for hour, value in total.by_hour.items():
            # A total can begin before the day does, if the start of the day was moved.
            added[max(total.day_start + int(hour) * HOUR, day)] += Decimal(value)
    so_far, hours = ZERO, []
    for start in sorted(added):
        so_far += added[start]
        hours.append((start, so_far))
    return hours
