"""Run past orders through the gate, keeping only what its time windows need in memory."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from riskguard.engine import usage
from riskguard.engine.chain import AUTO_FREEZE, CHECKS, Check, Verdict, build_case, judge
from riskguard.engine.facts import (
    Baseline,
    Budget,
    Freeze,
    Order,
    OrderHistory,
    Prices,
    Rules,
    Scope,
)
from riskguard.engine.limit_table import Limits
from riskguard.engine.limits import Kind, Row, limits_in_force
from sibyl.core.amounts import ZERO

NO_ORDERS = Baseline()


class LastSeen:
    """The time at which each key was last seen. Entries older than the window are dropped."""

    def __init__(self, window: timedelta) -> None:
        self._window = window
        self._times: OrderedDict[Hashable, datetime] = OrderedDict()

    def get(self, key: Hashable) -> datetime | None:
        return self._times.get(key)

    def note(self, key: Hashable, at: datetime) -> None:
        self._times[key] = at
        self._times.move_to_end(key)
        while self._times and next(iter(self._times.values())) <= at - self._window:
            self._times.popitem(last=False)


class Replay:
    """Replays one profile in one mode, starting from zero usage. Orders must be in time order."""

    def __init__(
        self,
        defaults: Limits,
        rules: Rules,
        rows: Sequence[Row] = (),
        checks: Sequence[Check] = CHECKS,
    ) -> None:
        self._defaults, self._rules, self._rows, self._checks = defaults, rules, rows, checks
        every = [defaults, *(row.limits for row in rows)]
        longest = max(limits.duplicate_window_seconds or 0 for limits in every)
        self._duplicates = LastSeen(timedelta(seconds=longest))
        self._client_ids = LastSeen(usage.CLIENT_ID_WINDOW)
        self._day: datetime | None = None
        self._of_traders: defaultdict[str, usage.Meter] = defaultdict(usage.Meter)
        self._of_caps = {row.scope: usage.Meter() for row in rows if row.kind == Kind.CAP}
        self._values: deque[tuple[datetime, str, Decimal]] = deque()
        self._baselines: dict[str, Baseline] = {}
        self._strikes: dict[str, deque[datetime]] = {}
        self._frozen: dict[str, Freeze] = {}

    def admit(
        self,
        order: Order,
        prices: Prices,
        now: datetime,
        *,
        refunded: bool = False,
        sellable: Decimal = ZERO,
    ) -> Verdict:
        """Check the next order. A `refunded` one counts in rolling windows, but not daily totals.

        Replay tracks no positions, so `sellable` can come only from a stored decision.
        """
        self._move_on(now)
        trader = order.trader
        rows = [row for row in self._rows if row.holds_at(now)]
        limits = limits_in_force(
            self._defaults, rows, trader, order.connection_id, order.symbol, now
        )
        budgets = [Budget("your limit", limits.own, self._of_traders[trader].usage(now))]
        budgets += [
            Budget(c.name, c.limits, self._of_caps[c.scope].usage(now)) for c in limits.caps
        ]
        duplicate = (trader, *usage.duplicate_terms(order, self._rules).values())
        client_id = (trader, order.client_order_id)
        baseline = self._baselines.get(trader, NO_ORDERS)
        history = OrderHistory(
            duplicate_at=self._duplicates.get(duplicate),
            client_id_at=self._client_ids.get(client_id),
            baseline=baseline,
            position=sellable,
            # A replayed order ends at once, so none is unknown, waiting or resting.
            has_unknown=False,
            has_waiting_duplicate=False,
            being_sold=ZERO,
            resting_price=None,
            resting_order="",
        )
        freezes = [self._frozen[trader]] if trader in self._frozen else []

        case = build_case(order, prices, self._rules, budgets, freezes, history, now)
        verdict = judge(case, self._checks)
        if verdict.strike:
            return self._strike(verdict)
        if verdict.refusal is None and case.value is not None:
            self._duplicates.note(duplicate, now)
            self._client_ids.note(client_id, now)
            self._values.append((now, trader, case.value))
            self._baselines[trader] = usage.with_order(baseline, case.value)
            for meter in self._meters_of(order):
                meter.stamp(now)
                if not refunded:
                    meter.charge(1, case.charge or ZERO, case.token_exit_charge)
        return verdict

    def lift(self, trader: str) -> None:
        self._frozen.pop(trader, None)
        self._strikes.pop(trader, None)

    def _meters_of(self, order: Order) -> list[usage.Meter]:
        place = (order.trader, order.connection_id, order.symbol)
        caps = [meter for scope, meter in self._of_caps.items() if scope.covers(*place)]
        return [self._of_traders[order.trader], *caps]

    def _strike(self, verdict: Verdict) -> Verdict:
        trader, now = verdict.case.order.trader, verdict.case.now
        strikes = self._strikes.setdefault(trader, deque(maxlen=usage.STRIKES_TO_FREEZE))
        strikes.append(now)
        if not (verdict.case.is_on("auto_freeze") and usage.strikes_out(strikes, now)):
            return verdict
        description = f"Trading is frozen for {trader}"
        self._frozen[trader] = Freeze(Scope(frozenset([trader])), False, description, AUTO_FREEZE)
        return verdict.with_freeze_notice()

    def _move_on(self, now: datetime) -> None:
        if (day := usage.day_start(now, self._rules)) != self._day:
            self._day = day
            for trader, meter in list(self._of_traders.items()):
                if not meter.usage(now).orders_last_minute:
                    del self._of_traders[trader]
            for meter in (*self._of_traders.values(), *self._of_caps.values()):
                meter.start_day()
        while self._values and self._values[0][0] <= now - usage.BASELINE_WINDOW:
            _, trader, value = self._values.popleft()
            rest = usage.without(self._baselines.pop(trader), usage.with_order(NO_ORDERS, value))
            if rest.orders:
                self._baselines[trader] = rest
