"""Building cases for the engine, with nothing in the way but what a test puts there."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from riskguard.engine import facts
from riskguard.engine.chain import build_case, judge
from riskguard.engine.limits import InForce

NOW = datetime(2026, 3, 10, 12, 0, 0, 500_000, tzinfo=UTC)
HERE = ("alice", "main", "BTC/USDT")


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def amount(text):
    return None if text is None else Decimal(text)


def admitted(seconds_ago, quantity="0.5", price=None, side="buy", place=HERE):
    return facts.Admission(*place, side, Decimal(quantity), amount(price), ago(seconds_ago))


def total(orders, value, place=HERE):
    return facts.Total(*place, orders, Decimal(value))


def working(orders, unknown=0, side="buy", place=HERE):
    return facts.Working(*place, side, orders, unknown)


def ask_gate(
    side="buy",
    quantity="0.01",
    price=None,
    *,
    symbol="BTC/USDT",
    bid="49990",
    ask="50000",
    quote_age=0,
    cross=None,
    rates=None,
    limits=None,
    caps=(),
    freezes=(),
    totals=(),
    recent=(),
    unfinished=(),
    **order,
):
    prices = facts.Prices(amount(bid), amount(ask), ago(quote_age), cross)
    order = {"reviewed_price": prices.taken_by(side), "quantity_step": Decimal("0.00001")} | order
    case = build_case(
        facts.Order("alice", "main", symbol, side, Decimal(quantity), amount(price), **order),
        prices,
        facts.Rules("USD", Decimal(2), Decimal(50), rates or {}),
        InForce(facts.Limits(**(limits or {})), caps),
        freezes,
        facts.History(totals, recent, unfinished),
        NOW,
    )
    return judge(case)


def reason(*args, **kwargs):
    refusal = ask_gate(*args, **kwargs).refusal
    return refusal and refusal.reason


def finding(name, *args, **kwargs):
    return next(found for check, found in ask_gate(*args, **kwargs).findings if check.name == name)
