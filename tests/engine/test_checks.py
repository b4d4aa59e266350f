from decimal import Decimal as D

import pytest

from riskguard.engine.chain import CHECKS, Check, judge
from riskguard.engine.facts import Freeze, Limits, Scope
from riskguard.engine.limits import Kind, Row
from tests.engine.cases import admitted, ask_gate, finding, reason, total, working

BOB = ("bob", "main", "BTC/USDT")


def freeze(allows_sells=False, **scope):
    return Freeze(Scope(**scope), allows_sells, "Frozen", "a drill")


def cap(scope=None, **limits):
    return Row(Kind.CAP, "the firm's cap", scope or Scope(), Limits(**limits))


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
        {"unfinished": [working(2), working(1, unknown=1, side="sell")]},
    ),
    (
        "daily_order_limit",
        {"limits": {"max_orders_per_day": 20}, "totals": [total(19, 0), total(5, 0, BOB)]},
        {"totals": [total(20, 0)]},
    ),
    (
        "per_second_rate_exceeded",
        {"limits": {"max_orders_per_second": 1}, "recent": [admitted(0.501)]},
        {"recent": [admitted(0.5)]},
    ),
    (
        "rate_limit",
        {"limits": {"max_orders_per_minute": 2}, "recent": [admitted(60), admitted(5)]},
        {"recent": [admitted(59.999), admitted(5)]},
    ),
    (
        "duplicate_order",
        {"limits": {"duplicate_window_seconds": 30}, "recent": [admitted(30, "0.01")]},
        {"recent": [admitted(29.999, "0.010")]},
    ),
    (
        "unresolved_order",
        {"unfinished": [working(1), working(1, 1, "sell"), working(1, 1, place=BOB)]},
        {"unfinished": [working(1, unknown=1)]},
    ),
    (
        "daily_value_limit",
        {"limits": {"max_daily_value": D(1_000)}, "totals": [total(1, "495")]},
        {"totals": [total(1, "495.01")]},
    ),
    ("otr_band_violation", {"price": "51000"}, {"price": "51000.01"}),
    ("otr_band_violation", {"price": "25000"}, {"price": "24999.99"}),
    ("otr_band_violation", {"side": "sell", "price": "48990.2"}, {"price": "48990.19"}),
    ("otr_band_violation", {"side": "sell", "price": "74985"}, {"price": "74985.01"}),
]


@pytest.mark.parametrize(("expected", "at_limit", "over"), EDGES)
def test_a_limit_itself_passes_and_one_unit_over_does_not(expected, at_limit, over):
    assert reason(**at_limit) is None
    assert reason(**at_limit | over) == expected


def test_every_check_runs_and_the_first_refusal_by_slot_is_the_verdict():
    limits = {field: 0 for field in Limits.__dataclass_fields__ if field.startswith("max_")}
    verdict = ask_gate(
        price="60000",
        quote_age=11,
        confirmed=False,
        limits=limits | {"require_confirmation": True, "duplicate_window_seconds": 30},
        freezes=[freeze(symbol="BTC/USDT")],
        recent=[admitted(1, "0.01", "60000")],
        unfinished=[working(1, unknown=1)],
    )
    assert verdict.refusal.reason == "trading_frozen"
    assert [(check.slot, found.reason) for check, found in verdict.findings if found.reason] == [
        (100, "trading_frozen"),
        (200, "confirmation_required"),
        (250, "no_reference_price"),
        (300, "order_value_limit"),
        (450, "open_order_limit"),
        (500, "daily_order_limit"),
        (600, "per_second_rate_exceeded"),
        (700, "rate_limit"),
        (900, "duplicate_order"),
        (950, "unresolved_order"),
        (1000, "daily_value_limit"),
        (1050, "otr_band_violation"),
    ]


@pytest.mark.parametrize(
    ("freezes", "side", "expected"),
    [
        ([freeze()], "sell", "global_freeze"),
        ([freeze(connection_id="main"), freeze()], "buy", "global_freeze"),
        ([freeze(traders=frozenset(["alice"]))], "buy", "trading_frozen"),
        ([freeze(traders=frozenset(["bob"]))], "buy", None),
        ([freeze(connection_id="main", symbol="ETH/USDT")], "buy", None),
        ([freeze(allows_sells=True)], "buy", "global_freeze"),
        ([freeze(allows_sells=True)], "sell", None),
    ],
)
def test_what_a_freeze_stops(freezes, side, expected):
    assert reason(side, freezes=freezes) == expected


@pytest.mark.parametrize(
    "other",
    [
        admitted(1, "0.02", "49000"),
        admitted(1, "0.01", "49001"),
        admitted(1, "0.01", "49000", side="sell"),
        admitted(1, "0.01", "49000", place=BOB),
        admitted(1, "0.01", "49000", place=("alice", "other", "BTC/USDT")),
    ],
)
def test_an_order_that_differs_in_any_term_is_no_duplicate(other):
    assert reason(price="49000", limits={"duplicate_window_seconds": 30}, recent=[other]) is None


def test_a_check_with_nothing_to_judge_is_not_applicable():
    assert finding("otr_band").result == "not_applicable"
    assert finding("price_moved", price="49000").result == "not_applicable"
    assert finding("order_value").result == "not_applicable"


def test_a_refusal_gives_its_figures_and_a_quantity_that_passes():
    limits = {"max_order_value": D(5_000)}
    refusal = ask_gate(quantity="0.2", limits=limits).refusal
    assert refusal.message == (
        "This order is worth 10,100 USD; your limit is 5,000 USD. Up to 0.099 BTC would pass."
    )
    assert (refusal.limit, refusal.used) == (5_000, 10_100)
    assert reason(quantity="0.099", limits=limits) is None
    assert reason(quantity="0.09901", limits=limits) == "order_value_limit"


@pytest.mark.parametrize("limits", [{"max_orders_per_day": 0}, {"max_daily_value": D(0)}])
def test_a_used_up_day_lets_only_a_person_sell_for_cash(limits):
    assert reason("sell", limits=limits, by_person=True) is None
    assert reason("sell", limits=limits) is not None
    assert reason("buy", limits=limits, by_person=True) is not None
    for_btc = {"symbol": "ETH/BTC", "rates": {"BTC": D(1)}}
    assert reason("sell", limits=limits, by_person=True, **for_btc) is not None
    other_limit = limits | {"max_order_value": D(1)}
    assert reason("sell", limits=other_limit, by_person=True) == "order_value_limit"


def test_a_cap_adds_up_all_the_orders_that_it_matches():
    totals = [total(1, "300"), total(1, "200", BOB), total(1, "900", ("bob", "main", "ETH/USDT"))]
    on_btc = Scope(symbol="BTC/USDT")
    assert reason(totals=totals, caps=[cap(on_btc, max_daily_value=D(1_005))]) is None
    refusal = ask_gate(totals=totals, caps=[cap(on_btc, max_daily_value=D(1_004))]).refusal
    assert "504 USD is left today; the firm's cap is 1,004 USD" in refusal.message


def test_a_cap_never_loosens():
    own = {"require_confirmation": True, "max_order_value": D(100)}
    loose = [cap(require_confirmation=False, max_order_value=D(10_000))]
    assert reason(limits=own, caps=loose, confirmed=False) == "confirmation_required"
    assert reason(limits=own, caps=loose) == "order_value_limit"


def test_a_check_that_raises_refuses_the_order():
    broken = Check(5, "broken", "Broken", lambda case: 1 / 0)
    assert judge(ask_gate().case, [broken, *CHECKS]).refusal.reason == "check_failed"
