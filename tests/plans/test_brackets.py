"""Brackets on Demo, where BTC starts at 49,990 / 50,000, and at venues that misbehave."""

from decimal import Decimal

import pytest

from orders.plans import watcher
from tests.plans.steps import EXITS, alerts, children, move_to
from tests.support.desk import at_once
from tests.support.exchange import CANCEL, CREATE, HANG_UP, READ, TICKER, Answer
from tests.support.jobs import run_job
from tests.venues.fake_coinbase import FakeCoinbase


def test_a_bracket_buys_and_rests_its_stop_without_a_worker(alice):
    plan = alice.start(**EXITS)

    assert (plan["status"], plan["filled"], plan["average_price"]) == ("working", "0.01", "50000")
    assert children(plan, "trigger_price") == [("entry", "filled", None), ("stop", "open", "49000")]
    assert {order["plan_id"] for order in plan["orders"]} == {plan["id"]}
    assert plan["unprotected_since"] is None


def test_the_take_profit_replaces_the_stop(alice, officer, run):
    plan = alice.start(**EXITS)
    officer.pin("51999", "52010")
    run(3)
    assert len(alice.read_plan(plan)["orders"]) == 2

    officer.pin("52005", "52010")
    run()

    plan = alice.read_plan(plan)
    assert children(plan)[1:] == [("stop", "canceled"), ("take_profit", "filled")]
    assert (plan["status"], plan["sold"], plan["exit_price"]) == ("completed", "0.01", "52005")
    assert alice.wallet("BTC") == ("0.84", "0", "0.84")
    assert alerts() == []


def test_the_stop_ends_it(alice, officer, run):
    plan = alice.start(**EXITS)
    officer.pin("48900", "48910")
    run(4)
    officer.pin("53000", "53010")
    run(2)

    plan = alice.read_plan(plan)
    assert children(plan) == [("entry", "filled"), ("stop", "filled")]
    assert (plan["status"], plan["detail"]) == ("completed", "Sold 0.01 BTC, ending at its stop.")


def test_a_take_profit_far_below_the_bid_is_sent_within_the_band(alice, officer, run):
    plan = alice.start(**EXITS)
    officer.pin("60000", "60010")
    run()
    assert children(alice.read_plan(plan), "limit_price")[-1] == ("take_profit", "filled", "58800")


def test_a_take_profit_with_no_stop_rests(alice, officer, run):
    plan = alice.start("bracket", "sell", "0.5", take_profit="52000")
    assert children(plan, "time_in_force") == [("take_profit", "open", "GTC")]
    officer.pin("52000", "52010")
    run(3)
    assert alice.read_plan(plan)["status"] == "completed"


def test_a_trailing_stop_moves_up_in_tenths_every_ten_seconds_and_never_down(alice, officer, run):
    def triggers():
        return [order["trigger_price"] for order in alice.read_plan(plan)["orders"]]

    officer.pin("50000", "50010")
    plan = alice.start("bracket", "sell", "0.5", trail_percent="2")
    officer.pin("50090", "50100")
    run(12)
    assert triggers() == ["49000"]

    officer.pin("50200", "50210")
    run()
    officer.pin("51000", "51010")
    run(8)
    assert triggers() == ["49000", "49196"]

    officer.pin("50500", "50510")
    run(15)
    assert triggers() == ["49000", "49196", "49980"]
    assert alice.wallet("BTC")[1] == "0.5"


def test_a_trail_that_is_hit_before_its_stop_has_moved_sells_at_once(alice, officer, run):
    plan = alice.start("bracket", "sell", "0.5", trail_percent="2")
    officer.pin("52000", "52010")
    run()
    officer.pin("50900", "50910")
    run()
    assert children(alice.read_plan(plan)) == [("stop", "canceled"), ("stop_sale", "filled")]


def test_the_exits_cover_what_has_filled_less_fees_in_the_base_asset(live, binance, run):
    plan = live.start(quantity="0.05", limit_price="49900", **EXITS)
    entry = binance.orders[0]
    binance.add_fill(entry, "0.02", fee="0.00002", fee_asset="BTC")
    run(3)
    assert [order.quantity for order in binance.open_orders()[1:]] == [Decimal("0.01998")]

    binance.add_fill(entry, "0.03", fee="0.00003", fee_asset="BTC")
    run(25)
    assert [order.quantity for order in binance.open_orders()] == [Decimal("0.04995")]
    assert (live.read_plan(plan)["filled"], alerts()) == ("0.05", [])


def test_canceling_the_entry_keeps_the_exits_for_what_has_filled(live, binance, run):
    plan = live.start(quantity="0.05", limit_price="49900", **EXITS)
    binance.fill("0.02")
    live.cancel(plan["orders"][0])
    run(3)

    plan = live.read_plan(plan)
    assert plan["status"] == "working"
    assert children(plan, "quantity") == [("entry", "canceled", "0.05"), ("stop", "open", "0.02")]


def test_an_exit_cancels_the_rest_of_the_entry(live, binance, run):
    plan = live.start(quantity="0.05", limit_price="49900", **EXITS)
    binance.fill("0.02")
    run(3)
    move_to(binance, 52_000)
    run(5)

    plan = live.read_plan(plan)
    assert (plan["status"], plan["sold"], binance.open_orders()) == ("completed", "0.02", [])


def test_what_a_take_profit_misses_gets_a_new_stop(live, binance, run):
    plan = live.start(quantity="0.05", **EXITS)
    move_to(binance, 52_000)
    binance.depth = "0.02"
    binance.script(CREATE, lambda act: (act(), move_to(binance, 51_000))[0])
    run(4)

    assert children(live.read_plan(plan), "quantity", "filled")[1:] == [
        ("stop", "canceled", "0.05", "0"),
        ("take_profit", "expired", "0.05", "0.02"),
        ("stop", "open", "0.03", "0"),
    ]


def test_a_stop_that_fills_as_it_is_canceled_leaves_nothing_to_take_profit_on(live, binance, run):
    plan = live.start(**EXITS)
    move_to(binance, 52_000)
    binance.script(CANCEL, lambda act: binance.fire() or act())
    run(4)

    plan = live.read_plan(plan)
    assert children(plan)[1:] == [("stop", "filled"), ("take_profit", "withdrawn")]
    assert (plan["status"], len(binance.calls(CREATE))) == ("completed", 2)


def test_a_stop_whose_cancel_was_not_answered_is_put_back(live, binance, run):
    plan = live.start(**EXITS)
    move_to(binance, 52_000)
    binance.script(CANCEL, lambda act: (act(), move_to(binance, 51_000), HANG_UP)[-1])
    run(4)

    assert children(live.read_plan(plan))[1:] == [
        ("stop", "canceled"),
        ("take_profit", "withdrawn"),
        ("stop", "open"),
    ]


def test_an_unknown_take_profit_holds_the_plan_and_shows_on_every_page(
    live, binance, run, signed_in
):
    plan = live.start(**EXITS)
    move_to(binance, 52_000)
    binance.act_then(CREATE, HANG_UP)
    binance.script(CREATE, lambda act: pytest.fail("Nothing more may be sent."))
    binance.script(CANCEL, lambda act: act())
    run()
    binance.answer(READ, Answer(503), times=100)
    run(7)

    assert "is unknown" in live.read_plan(plan)["detail"]
    assert alerts() == ["An order on main is unknown", "alice's BTC on main has no stop"]
    assert "No stop is known to be in force" in signed_in(live).get("/history/").text

    binance.behave()
    run(20)
    assert live.read_plan(plan)["status"] == "completed"
    assert "No stop" not in signed_in(live).get("/history/").text


def test_a_price_that_is_through_the_stop_when_the_entry_fills_sells_at_once(live, binance, run):
    plan = live.start(limit_price="49900", **EXITS)
    move_to(binance, 48_000)
    binance.fill()
    run(3)

    plan = live.read_plan(plan)
    assert children(plan, "limit_price")[-1] == ("stop_sale", "filled", "47040")


def test_a_watched_stop_sells_in_a_thin_market_even_if_the_price_comes_back(connect, okx, run):
    desk = connect(okx)
    plan = desk.start("bracket", "sell", "0.05", **EXITS)
    assert plan["orders"] == []
    assert "only while Sibyl runs: the stop; the take-profit" in plan["summary"][-1]

    okx.depth = "0.02"
    move_to(okx, 48_990)
    run()
    move_to(okx, 49_500)
    run(8)

    plan = desk.read_plan(plan)
    assert [order["filled"] for order in plan["orders"]] == ["0.02", "0.02", "0.01"]
    assert plan["status"] == "completed"


def test_a_watched_stop_without_a_price_is_not_reported_as_in_force(connect, okx, run):
    desk = connect(okx)
    plan = desk.start("bracket", "sell", "0.05", **EXITS)
    okx.answer(TICKER, Answer(503), times=100)
    run(8)
    assert alerts() == ["alice's BTC on main has no stop"]
    assert desk.read_plan(plan)["detail"].startswith("Waiting for the venue.")

    okx.behave()
    run(5)
    assert desk.read_plan(plan)["unprotected_since"] is None


def test_a_watched_stop_without_a_worker_is_not_reported_as_in_force(
    connect, okx, run, clock, signed_in
):
    desk = connect(okx)
    desk.start("bracket", "sell", "0.05", **EXITS)
    run()
    assert "No stop" not in signed_in(desk).get("/orders/").text
    clock.advance(20)
    assert "No stop is known to be in force" in signed_in(desk).get("/orders/").text


def test_a_stop_limit_that_the_price_has_jumped_is_replaced_by_a_sale(connect, officer, run):
    coinbase = FakeCoinbase()
    try:
        desk = connect(coinbase)
        officer.limit("crypto", max_slippage_percent="0.333")
        plan = desk.start("bracket", "sell", "0.05", **EXITS)
        assert children(plan, "order_type", "limit_price")[0][2:] == ("stop_limit", "48836.83")
        run(2)
        move_to(coinbase, 48_000)
        coinbase.fire()
        run(6)
        assert children(desk.read_plan(plan)) == [("stop", "canceled"), ("stop_sale", "filled")]
    finally:
        coinbase.close()


def test_the_plan_shrinks_with_the_position_and_never_grows_back(connect, okx, run, no_pacing):
    okx.balances["BTC"] = "0.05"
    desk = connect(okx)
    plan = desk.start("bracket", "sell", "0.05", **EXITS)
    desk.place("sell", "0.02")
    run(3)
    desk.place("buy", "0.02")
    run(3)
    move_to(okx, 52_000)
    run(4)

    plan = desk.read_plan(plan)
    assert (plan["status"], plan["sold"]) == ("completed", "0.03")
    assert "0.02 BTC left the position in another way" in plan["detail"]


def test_many_workers_send_each_child_once(live, binance, clock):
    plan = live.start(**EXITS)
    move_to(binance, 52_000)
    run_job(watcher.PRICES_JOB)
    at_once([lambda: run_job(watcher.JOB)] * 6)
    clock.advance(3)
    run_job(watcher.JOB)

    assert live.read_plan(plan)["status"] == "completed"
    assert (len(binance.calls(CREATE)), len(binance.calls(CANCEL))) == (3, 1)
