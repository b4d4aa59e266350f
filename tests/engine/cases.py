"""Building cases for the engine, with nothing in the way but what a test puts there."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import reduce

from riskguard.engine import facts
from riskguard.engine.chain import build_case, judge
from riskguard.engine.usage import Meter, with_order

NOW = datetime(2026, 3, 10, 12, 0, 0, 500_000, tzinfo=UTC)


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def amount(text):
    return None if text is None else Decimal(text)


def at(*clock, day=10):
    """The 10th is a Tuesday."""
    return datetime(2026, 3, day, *clock, tzinfo=UTC)


def total(orders, value):
    return orders, Decimal(value)


def working(orders, unknown=0):
    return orders, unknown


def ask_gate(
    side="buy",
    quantity="0.01",
    price=None,
    *,
    now=NOW,
    symbol="BTC/USDT",
    bid="49990",
    ask="50000",
    quote_age=0,
    cross=None,
    market=(),
    rates=(),
    rules=(),
    limits=(),
    caps=(),
    freezes=(),
    totals=(),
    recent=(),
    unfinished=(),
    values=(),
    client_id_age=None,
    history=(),
    **order,
):
    quoted_at = now - timedelta(seconds=quote_age)
    prices = facts.Prices(amount(bid), amount(ask), quoted_at, cross, **dict(market))
    order = {"reviewed_price": prices.taken_by(side), "quantity_step": Decimal("0.00001")} | order
    meter = Meter()
    for charged in totals:
        meter.charge(*charged)
    for moment in recent:
        meter.stamp(moment)
    used = meter.usage(now, sum(orders for orders, _ in unfinished))
    budgets = [facts.Budget("your limit", facts.Limits(**dict(limits)), used)]
    history = replace(
        facts.NO_HISTORY,
        duplicate_at=max(recent, default=None),
        client_id_at=client_id_age and ago(client_id_age),
        baseline=reduce(with_order, map(Decimal, values), facts.Baseline()),
        has_unknown=any(unknown for _, unknown in unfinished),
        **dict(history),
    )
    case = build_case(
        facts.Order(
            "alice",
            "main",
            symbol,
            side,
            Decimal(quantity),
            amount(price),
            **{"confirmed": True} | order,
        ),
        prices,
        facts.Rules("USD", Decimal(2), Decimal(50), dict(rates), **dict(rules)),
        budgets + [facts.Budget("the firm's cap", cap, used) for cap in caps],
        freezes,
        history,
        now,
    )
    return judge(case)


def reason(*args, **kwargs):
    refusal = ask_gate(*args, **kwargs).refusal
    return refusal and refusal.reason


def finding(name, *args, **kwargs):
    return next(found for check, found in ask_gate(*args, **kwargs).findings if check.name == name)
