"""A passing verdict of the risk engine, beside OpenPit's (`pip install openpit==0.10.0`)."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from statistics import median

import openpit
from openpit.param import AccountId, Price, Quantity, Side, TradeAmount, Volume
from openpit.pretrade import policies

from benchmarks.report import NO_TARGET, Row, times
from riskguard.engine.chain import CHECKS, Check, build_case, judge
from riskguard.engine.facts import NO_HISTORY, Baseline, Budget, Order, Prices, Rules
from riskguard.engine.limit_table import Limits
from riskguard.engine.usage import Meter
from sibyl.core.amounts import ZERO

ROUNDS = 41
ORDERS_A_ROUND = 2_000
QUANTITY, PRICE = "0.25", "50000.5"
MAX_QUANTITY, MAX_VALUE = "10", "100000"
# Enough that no order of a round is refused.
MANY = 1_000_000

THREE_CHECKS = [c for c in CHECKS if c.name in ("order_value", "quantity_limit", "rate_limit")]
RULES = Rules("USD", band_through_percent=Decimal(2), band_away_percent=Decimal(50))
BID, ASK, BALANCE = Decimal(50_000), Decimal(50_001), Decimal(MANY)
USUAL_ORDERS = Baseline(10, Decimal(100_000), Decimal(1_100_000_000))
HISTORY = replace(NO_HISTORY, baseline=USUAL_ORDERS)
# With every limit set, none of the chain's checks is turned off.
EVERY_LIMIT = Limits(
    max_order_value=Decimal(MAX_VALUE),
    max_daily_value=Decimal(MAX_VALUE) * MANY,
    max_orders_per_day=MANY,
    max_orders_per_second=MANY,
    max_open_orders=MANY,
    duplicate_window_seconds=30,
    max_quantity=Decimal(MAX_QUANTITY),
    max_position_value=Decimal(MANY),
    max_daily_loss=Decimal(MANY),
    approval_above=Decimal(MANY),
    require_confirmation=True,
    check_margin=True,
    check_anomaly=True,
)

# Takes a quantity and a price, and gives the reason for a refusal. A passing order is counted.
Gate = Callable[[str, str], str | None]


def sibyl_gate(checks: Sequence[Check], per_minute: int) -> Gate:
    """The calls that the live gate and replay both make, without their storage."""
    limits, meter = replace(EVERY_LIMIT, max_orders_per_minute=per_minute), Meter()
    has_daily_limits = any(check.name == "daily_value" for check in checks)

    def ask(quantity: str, price: str) -> str | None:
        now = datetime.now(UTC)
        order = Order(
            "alice", "main", "BTC/USD", "buy", Decimal(quantity), Decimal(price), confirmed=True
        )
        prices = Prices(BID, ASK, now, free_balance=BALANCE)
        budgets = [Budget("your limit", limits, meter.usage(now))]
        case = build_case(order, prices, RULES, budgets, (), HISTORY, now)
        verdict = judge(case, checks)
        if verdict.refusal:
            return verdict.refusal.reason
        meter.stamp(now)
        if has_daily_limits:
            meter.charge(1, case.charge or ZERO)
        return None

    return ask


def openpit_gate(per_minute: int) -> Gate:
    """As in OpenPit's quick start. Its limit on an account is a sliding window, as Sibyl's is."""
    size = policies.OrderSizeLimit(
        max_quantity=Quantity(MAX_QUANTITY), max_notional=Volume(MAX_VALUE)
    )
    rate = policies.RateLimitAccountBarrier(
        limit=policies.RateLimit(max_orders=per_minute, window=timedelta(minutes=1)),
        account_id=AccountId.from_int(1),
    )
    size_barrier = policies.OrderSizeBrokerBarrier(limit=size)
    engine = (
        openpit.Engine.builder()
        .no_sync()
        .builtin(policies.build_order_size_limit().broker_barrier(size_barrier))
        .builtin(policies.build_rate_limit().account_barriers(rate))
        .build()
    )

    def ask(quantity: str, price: str) -> str | None:
        operation = openpit.OrderOperation(
            instrument=openpit.Instrument("BTC", "USD"),
            account_id=AccountId.from_int(1),
            side=Side.BUY,
            trade_amount=TradeAmount.quantity(quantity),
            price=Price(price),
        )
        result = engine.execute_pre_trade(order=openpit.Order(operation=operation))
        if not result.ok:
            return str(result.rejects[0].code)
        result.reservation.commit()
        return None

    return ask


def assert_it_refuses(new_gate: Callable[[int], Gate], reasons: Sequence[str]) -> None:
    """The reasons are for too much value, too large a quantity and too many orders."""
    too_valuable, too_large, too_many = reasons
    assert new_gate(MANY)("3", PRICE) == too_valuable
    assert new_gate(MANY)("11", "1") == too_large
    ask = new_gate(2)
    assert [ask(QUANTITY, PRICE) for _ in range(3)] == [None, None, too_many]


def microseconds_an_order(sides: Mapping[str, Callable[[int], Gate]]) -> dict[str, float]:
    """The median round's CPU time. Sides take turns, so that a busy machine slows them alike."""
    rounds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, new_gate in sides.items():
            ask, started = new_gate(MANY), time.process_time()
            for _ in range(ORDERS_A_ROUND):
                if reason := ask(QUANTITY, PRICE):
                    raise AssertionError(f"{name} refused an order: {reason}")
            rounds[name].append((time.process_time() - started) / ORDERS_A_ROUND * 1e6)
    return {name: median(times) for name, times in rounds.items()}


def measure() -> list[Row]:
    ours = {
        "three": partial(sibyl_gate, THREE_CHECKS),
        "chain": partial(sibyl_gate, CHECKS),
    }
    for new_gate in ours.values():
        assert_it_refuses(new_gate, ["order_value_limit", "quantity_limit", "rate_limit"])
    codes = ["OrderNotionalExceedsLimit", "OrderQtyExceedsLimit", "RateLimitExceeded"]
    assert_it_refuses(openpit_gate, codes)

    took = microseconds_an_order({**ours, "openpit": openpit_gate})
    baseline = f"OpenPit, three checks: {took['openpit']:.1f} µs"
    rows = []
    for name, title in [
        ("three", "value, quantity and rate"),
        ("chain", f"all {len(CHECKS)} checks"),
    ]:
        figures = (f"{took[name]:.1f} µs", baseline, times(took[name] / took["openpit"]))
        rows.append(Row(f"A passing verdict: {title}", *figures, NO_TARGET, True))
    return rows
