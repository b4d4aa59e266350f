from datetime import time
from decimal import Decimal as D

import pytest

from riskguard.engine.chain import CHECKS, Check, judge
from riskguard.engine.facts import Freeze, Scope
from riskguard.engine.findings import refused
from riskguard.engine.limit_table import Limits
from tests.engine.cases import ago, ask_gate, at, finding, reason, total, working


def freeze(is_reduce_only=False, **scope):
    return Freeze(Scope(**scope), is_reduce_only, "Frozen", "a drill")


@pytest.mark.parametrize(
    ("side", "price", "value"),
    [
        ("buy", "49000", "490"),
        ("buy", "50500", "505"),
        ("sell", "51000", "510"),
        ("sell", "49000", "499.9"),
        ("buy", None, "505"),
        ("sell", None, "504.899"),
    ],
)
def test_what_an_order_is_worth(side, price, value):
    assert ask_gate(side, "0.01", price).case.value == D(value)


def test_other_quote_assets_take_the_venues_price_and_else_an_officers_rate():
    order = {"quantity": "2", "price": "0.05", "symbol": "ETH/BTC", "bid": "0.05", "ask": "0.05"}
    cross, rates = (D(50_000), "USDT"), {"BTC": D(40_000)}
    assert ask_gate(**order, cross=cross, rates=rates).case.value == 5_000
    assert ask_gate(**order, cross=cross, rates={"USDT": D("0.9")}).case.value == 4_500
    assert ask_gate(**order, rates=rates).case.value == 4_000
    assert reason(**order) == "no_reference_price"


# Ten times the mean is 500, and the standard deviation is 0.
STEADY = {"limits": {"check_anomaly": True}, "values": [50] * 5}
# Ten times the mean is 1,000, but the mean and three standard deviations are 100 + 3 * 400.
ERRATIC = STEADY | {"values": [0] * 16 + [1_700], "bid": "1300", "ask": "1300"}
QUIET = {"rules": {"quiet_hours": (time(2), time(6))}}
SESSION = {"rules": {"session": (time(9, 15), time(15, 30)), "closed_on_weekends": True}}

# The reason, what passes exactly at the limit, and the smallest change that goes over it.
EDGES = [
    ("no_reference_price", {"quote_age": 9.999}, {"quote_age": 10}),
    ("no_reference_price", {"bid": None}, {"side": "sell"}),
    ("no_reference_price", {"ask": "0", "side": "sell"}, {"side": "buy"}),
    ("confirmation_required", {"limits": {"require_confirmation": True}}, {"confirmed": False}),
    ("price_moved", {"reviewed_price": D(50_000), "ask": "50500"}, {"ask": "50500.01"}),
    (
        "price_moved",
        {"side": "sell", "reviewed_price": D(50_000), "bid": "49500"},
        {"bid": "49499.99"},
    ),
    ("price_moved", {}, {"reviewed_price": None}),
    (
        "order_value_limit",
        {"quantity": "0.1", "price": "50000", "limits": {"max_order_value": D(5_000)}},
        {"price": "50000.000000000000000001"},
    ),
    (
        "open_order_limit",
        {"limits": {"max_open_orders": 3}, "unfinished": [working(2)]},
        {"unfinished": [working(2), working(1, unknown=1)]},
    ),
    (
        "daily_order_limit",
        {"limits": {"max_orders_per_day": 20}, "totals": [total(19, 0)]},
        {"totals": [total(20, 0)]},
    ),
    (
        "per_second_rate_exceeded",
        {"limits": {"max_orders_per_second": 1}, "recent": [ago(0.501)]},
        {"recent": [ago(0.5)]},
    ),
    (
        "rate_limit",
        {"limits": {"max_orders_per_minute": 2}, "recent": [ago(60), ago(5)]},
        {"recent": [ago(59.999), ago(5)]},
    ),
    (
        "duplicate_order",
        {"limits": {"duplicate_window_seconds": 30}, "recent": [ago(30)]},
        {"recent": [ago(29.999)]},
    ),
    (
        "unresolved_order",
        {"unfinished": [working(1)]},
        {"unfinished": [working(1, unknown=1)]},
    ),
    (
        "daily_value_limit",
        {"limits": {"max_daily_value": D(1_000)}, "totals": [total(1, "495")]},
        {"totals": [total(1, "495.01")]},
    ),
    (
        "insufficient_margin",
        {"limits": {"check_margin": True}, "market": {"margin": D(505)}},
        {"market": {"margin": D("504.99")}},
    ),
    ("insufficient_margin", {"market": {}}, {"limits": {"check_margin": True}}),
    (
        "insufficient_margin",
        {"side": "sell", "limits": {"check_margin": True}, "market": {"free_balance": D("0.01")}},
        {"quantity": "0.01001"},
    ),
    (
        "circuit_breached",
        {"price": "50100", "market": {"lower_circuit": D(0), "upper_circuit": D(50_100)}},
        {"price": "50100.01"},
    ),
    (
        "circuit_breached",
        {"price": "45000", "market": {"lower_circuit": D(45_000)}},
        {"price": "44999.99"},
    ),
    ("quantity_limit", {"limits": {"max_quantity": D("0.01")}}, {"quantity": "0.01001"}),
    (
        "quantity_limit",
        {"limits": {"max_quantity": D(9)}, "market": {"freeze_quantity": D("0.01")}},
        {"quantity": "0.01001"},
    ),
    ("quantity_limit", {"market": {"freeze_quantity": D(0)}}, {"limits": {"max_quantity": D(0)}}),
    ("duplicate_order", {"client_order_id": "a", "client_id_age": 900}, {"client_id_age": 899.999}),
    ("anomaly_high", STEADY | {"price": "50000"}, {"price": "50000.01"}),
    ("anomaly_high", ERRATIC | {"quantity": "1", "price": "1300"}, {"price": "1300.01"}),
    ("anomaly_high", STEADY | {"values": [1] * 4}, {"values": [1] * 5}),
    ("off_hours_blocked", QUIET | {"now": at(1, 59, 59)}, {"now": at(2)}),
    ("off_hours_blocked", QUIET | {"now": at(6)}, {"now": at(5, 59, 59)}),
    (
        "off_hours_blocked",
        QUIET | {"now": at(3), "limits": {"allow_off_hours": True}},
        {"limits": {}},
    ),
    (
        "off_hours_blocked",
        {"rules": {"quiet_hours": (time(22), time(4))}, "now": at(4)},
        {"now": at(23)},
    ),
    ("market_closed", SESSION | {"now": at(9, 15)}, {"now": at(9, 14, 59)}),
    ("market_closed", SESSION | {"now": at(15, 29, 59)}, {"now": at(15, 30)}),
    ("market_closed", SESSION | {"now": at(10, day=13)}, {"now": at(10, day=14)}),
    ("market_closed", SESSION | {"now": at(20), "variety": "amo"}, {"variety": "regular"}),
    (
        "otr_band_violation",
        {"rules": {"option_band_percent": D(40)}, "kind": "option", "price": "70000"},
        {"price": "70000.01"},
    ),
    ("otr_band_violation", {"trigger_price": D(60_000), "price": "61200"}, {"price": "61200.01"}),
    ("otr_band_violation", {"price": "51000"}, {"price": "51000.01"}),
    ("otr_band_violation", {"price": "25000"}, {"price": "24999.99"}),
    ("otr_band_violation", {"side": "sell", "price": "48990.2"}, {"price": "48990.19"}),
    ("otr_band_violation", {"side": "sell", "price": "74985"}, {"price": "74985.01"}),
]


@pytest.mark.parametrize(("expected", "at_limit", "over"), EDGES)
def test_a_limit_itself_passes_and_one_unit_over_does_not(expected, at_limit, over):
    assert reason(**at_limit) is None
    assert reason(**at_limit | over) == expected


# Each slot, its reason and whether it strikes.
SLOTS = [
    (100, "trading_frozen", False),
    (200, "confirmation_required", False),
    (250, "no_reference_price", False),
    (275, "price_moved", False),
    (280, "slippage_limit", False),
    (300, "order_value_limit", True),
    (325, "insufficient_margin", False),
    (350, "circuit_breached", True),
    (400, "quantity_limit", True),
    (450, "open_order_limit", False),
    (475, "position_limit", True),
    (480, "concentration_limit", False),
    (500, "daily_order_limit", True),
    (600, "per_second_rate_exceeded", True),
    (700, "rate_limit", True),
    (800, "duplicate_order", False),
    (900, "duplicate_order", True),
    (925, "self_trade", False),
    (950, "unresolved_order", False),
    (1000, "daily_value_limit", True),
    (1025, "daily_loss_limit", False),
    (1050, "otr_band_violation", True),
    (1100, "anomaly_high", True),
    (1200, "off_hours_blocked", True),
    (1300, "market_closed", False),
]


@pytest.mark.parametrize(("slot", "expected", "strike"), SLOTS)
def test_each_check_gives_the_verdict_when_all_before_it_are_out_of_the_way(slot, expected, strike):
    limits = {field: 0 for field in Limits.__dataclass_fields__ if field.startswith("max_")}
    limits |= dict.fromkeys(["require_confirmation", "check_margin", "check_anomaly"], True)
    price = None if slot in (275, 280) else "60000"
    breaks_every_rule = ask_gate(
        price=price,
        reviewed_price=D(1),
        quote_age=11,
        confirmed=False,
        client_order_id="a",
        client_id_age=1,
        limits=limits | {"duplicate_window_seconds": 30},
        market={"upper_circuit": D(1)},
        rules={"quiet_hours": (time(11), time(13)), "session": (time(1), time(2))},
        freezes=[freeze(symbol="BTC/USDT")],
        recent=[ago(1)],
        unfinished=[working(1, unknown=1)],
        values=[1] * 5,
        history={"resting_price": D(55_000)},
    )

    verdict = judge(breaks_every_rule.case, [check for check in CHECKS if check.slot >= slot])

    assert (verdict.refusal.reason, verdict.strike) == (expected, strike)
    assert [check.slot for check, _ in breaks_every_rule.findings] == [row[0] for row in SLOTS]


def test_a_freeze_of_everyone_comes_before_all_slots():
    early = Check(5, "early", "Early", lambda case: refused("no", "No."), strike=True)
    verdict = judge(ask_gate(freezes=[freeze()]).case, [early, *CHECKS])
    assert (verdict.refusal.reason, verdict.strike) == ("global_freeze", False)


def test_a_stop_is_valued_at_its_trigger_unless_the_market_has_passed_it():
    assert ask_gate(trigger_price=D(1)).case.value == 505
    assert ask_gate(trigger_price=D(60_000)).case.value == 606
    assert ask_gate("sell", price="39000", trigger_price=D(40_000)).case.value == 400


@pytest.mark.parametrize(
    ("freezes", "side", "expected"),
    [
        ([freeze()], "sell", "global_freeze"),
        ([freeze(connection_id="main"), freeze()], "buy", "global_freeze"),
        ([freeze(traders=frozenset(["alice"]))], "buy", "trading_frozen"),
        ([freeze(traders=frozenset(["bob"]))], "buy", None),
        ([freeze(connection_id="main", symbol="ETH/USDT")], "buy", None),
        ([freeze(symbol="BTC")], "buy", "trading_frozen"),
        ([freeze(symbol="USDT")], "sell", "trading_frozen"),
        ([freeze(symbol="BT"), freeze(symbol="USD")], "buy", None),
        ([freeze(is_reduce_only=True)], "buy", "global_freeze"),
        ([freeze(is_reduce_only=True)], "sell", "global_freeze"),
    ],
)
def test_what_a_freeze_stops(freezes, side, expected):
    assert reason(side, freezes=freezes) == expected


def test_a_check_with_nothing_to_judge_is_not_applicable():
    assert finding("otr_band").result == "not_applicable"
    assert finding("price_moved", price="49000").result == "not_applicable"
    for name in ("order_value", "margin", "circuit_limit", "quantity_limit", "market_hours"):
        assert finding(name, price="49000").result == "not_applicable"
    for name in ("price_moved", "open_orders", "unresolved_order"):
        untracked = finding(name, is_tracked=False, limits={"max_open_orders": 0})
        assert untracked.result == "not_applicable"


def test_a_refusal_gives_its_figures_and_a_quantity_that_passes():
    limits = {"max_order_value": D(5_000)}
    refusal = ask_gate(quantity="0.2", limits=limits).refusal
    assert refusal.message == (
        "This order is worth 10,100 USD; your limit is 5,000 USD. Up to 0.099 BTC would pass."
    )
    assert (refusal.limit, refusal.used) == (5_000, 10_100)
    assert reason(quantity="0.099", limits=limits) is None
    assert reason(quantity="0.09901", limits=limits) == "order_value_limit"


def test_the_budget_with_the_least_room_speaks():
    caps = [Limits(max_daily_value=D(1_004))]
    verdict = ask_gate(limits={"max_daily_value": D(9_000)}, caps=caps, totals=[total(2, "500")])
    assert "504 USD is left today; the firm's cap is 1,004 USD" in verdict.refusal.message


def test_a_cap_never_loosens():
    own = {"require_confirmation": True, "max_order_value": D(100)}
    loose = [Limits(require_confirmation=False, max_order_value=D(10_000))]
    assert reason(limits=own, caps=loose, confirmed=False) == "confirmation_required"
    assert reason(limits=own, caps=loose) == "order_value_limit"


def test_a_check_that_raises_refuses_the_order():
    broken = Check(5, "broken", "Broken", lambda case: 1 / 0, strike=True)
    verdict = judge(ask_gate().case, [broken, *CHECKS])
    assert (verdict.refusal.reason, verdict.strike) == ("check_failed", False)
