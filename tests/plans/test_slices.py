"""TWAPs and icebergs."""

from datetime import datetime
from decimal import Decimal
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orders.models import Plan
from orders.plans.kinds import slices
from orders.plans.kinds.situation import Situation
from orders.plans.kinds.steps import Send
from orders.venues.types import Market, Quote
from tests.conftest import NOON
from tests.plans.steps import ICEBERG, TWAP, alerts, children, move_to, quantities
from tests.support.exchange import CREATE, HANG_UP, READ, Answer


def test_a_twap_sends_equal_slices_at_irregular_times(alice, run):
    plan = alice.start("twap", "buy", "0.06", **TWAP)
    assert plan["limit_price"] == "50500"
    run(60, step=0.5)

    plan = alice.read_plan(plan)
    assert children(plan, "quantity", "time_in_force") == [("slice", "filled", "0.01", "IOC")] * 6
    assert (plan["status"], plan["average_price"]) == ("completed", "50000")
    times = [datetime.fromisoformat(order["created_at"]) for order in plan["orders"]]
    delays = [(at - NOON).total_seconds() - 10 * n for n, at in enumerate(times)]
    assert all(0 <= delay <= 3.5 for delay in delays)
    assert len(set(delays)) > 1


def test_what_a_slice_misses_is_spread_over_the_rest(live, binance, run):
    binance.depth = "0.005"
    plan = live.start("twap", "buy", "0.06", **TWAP)
    binance.depth = "1"
    run(60)

    plan = live.read_plan(plan)
    assert quantities(plan) == [Decimal("0.01"), *[Decimal("0.011")] * 5]
    assert (plan["status"], plan["filled"]) == ("completed", "0.06")


def test_after_downtime_it_does_not_catch_up_and_ends_on_time(alice, run, clock):
    plan = alice.start("twap", "buy", "0.06", **TWAP)
    clock.advance(48)
    run(10)
    assert alice.read_plan(plan)["status"] == "working"
    run(2)

    plan = alice.read_plan(plan)
    assert quantities(plan) == [Decimal("0.01"), Decimal("0.02"), Decimal("0.02")]
    times = [datetime.fromisoformat(order["created_at"]) for order in plan["orders"]]
    assert all((later - earlier).total_seconds() >= 5 for earlier, later in pairwise(times))
    assert (plan["status"], plan["detail"][-27:]) == ("expired", " 0.01 BTC is left unfilled.")
    assert alice.used_today() == (1, "2525")


def test_it_waits_while_the_price_is_beyond_its_limit(alice, officer, run):
    plan = alice.start("twap", "sell", "0.06", **TWAP)
    officer.pin("49000", "49010")
    run(20)
    plan = alice.read_plan(plan)
    assert plan["detail"] == "Waiting for the bid to come up to its limit of 49,490.1."
    assert len(plan["orders"]) == 1


def test_a_slice_is_cut_to_a_limit_that_was_lowered(alice, officer, run):
    plan = alice.start("twap", "buy", "0.06", **TWAP)
    officer.limit(max_order_value="303")
    run(14)
    assert quantities(alice.read_plan(plan)) == [Decimal("0.01"), Decimal("0.006")]

    officer.limit(trader="alice", max_order_value="0")
    run(14)
    assert (alice.read_plan(plan)["status"], alerts()[-1][-9:]) == ("paused", "is paused")


def test_an_unknown_slice_counts_in_full_and_holds_the_plan(live, binance, run):
    binance.act_then(CREATE, HANG_UP)
    binance.answer(READ, Answer(503), times=100)
    plan = live.start("twap", "buy", "0.06", **TWAP)
    run(60, step=2)

    plan = live.read_plan(plan)
    assert (plan["status"], plan["ended_at"], len(binance.calls(CREATE))) == ("expired", None, 1)
    assert live.used_today() == (1, "3030")
    binance.behave()
    run(120, step=10)
    assert (live.read_plan(plan)["filled"], live.used_today()) == ("0.01", (1, "505"))


def test_an_iceberg_rests_one_slice_at_a_time_and_merges_a_small_remainder(alice, officer, run):
    plan = alice.start("iceberg", "buy", "0.03005", **ICEBERG)
    run(5)
    assert children(alice.read_plan(plan)) == [("slice", "open")]

    officer.pin("49890", "49900")
    run(10)
    plan = alice.read_plan(plan)
    assert quantities(plan) == [Decimal("0.01"), Decimal("0.01"), Decimal("0.01005")]
    assert plan["status"] == "completed"


@pytest.mark.parametrize("where", ["Sibyl", "the venue"])
def test_a_persons_cancel_of_a_slice_ends_the_plan(live, binance, run, where):
    plan = live.start("iceberg", "buy", "0.05", **ICEBERG)
    if where == "Sibyl":
        live.cancel(plan["orders"][0])
    else:
        binance.orders[0].state = "canceled"
    run(4)

    assert live.read_plan(plan)["status"] == "canceled"
    assert (len(binance.calls(CREATE)), live.used_today()) == (1, (1, "499"))


def test_a_venue_that_keeps_rejecting_pauses_the_plan(live, binance, run):
    plan = live.start("iceberg", "buy", "0.05", **ICEBERG)
    binance.fill()
    binance.balances["USDT"] = "1"
    run(20)
    plan = live.read_plan(plan)
    assert (plan["status"], len(plan["orders"])) == ("paused", 4)
    assert "funds" in plan["detail"]

    binance.balances["USDT"] = "100000"
    assert children(live.on_plan(plan, "resume"))[-1] == ("slice", "open")


def test_a_slice_is_sent_within_the_band_when_the_price_is_far_better(live, binance, run):
    plan = live.start("twap", "buy", "0.06", **TWAP)
    move_to(binance, 39_990)
    run(14)
    assert children(live.read_plan(plan), "limit_price")[-1] == ("slice", "filled", "40800")


@settings(max_examples=300)
@given(*[st.integers(1, 400)] * 3, st.integers(1, 20))
def test_no_slice_is_too_small_or_too_large_or_leaves_dust(left, wanted, most, least):
    step = Decimal("0.001")
    market = Market("A/USD", step, step, min_quantity=least * step)
    situation = Situation(
        Plan(kind="twap", symbol="A/USD", side="buy", quantity=left * step, limit_price=Decimal(9)),
        *(NOON, [], 0, 0, 0, Decimal(2), {}, "", False, set()),
        market=lambda: market,
        quote=lambda: Quote("A/USD", Decimal(9), Decimal(9), NOON),
        largest_at=lambda price: None,
    )

    result = slices.next_slice(situation, wanted * step, most * step, "IOC")

    assert isinstance(result, Send) == (left >= least <= most)
    if isinstance(result, Send):
        size = result.quantity / step
        assert least <= size <= min(left, most)
        assert size == left or left - size >= least or most < left < 2 * least
