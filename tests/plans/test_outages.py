"""Brackets whose venue fails, turns an order down or cannot be read at the worst moment."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from uuid import UUID

import pytest
from django.db import connection

from orders.ledger import valuation
from orders.lifecycle.selectors import read_order
from orders.models import Order, Plan
from orders.plans import children as plan_children
from orders.plans import runner
from orders.tracking.fetch_fills import import_fills
from orders.tracking.fetch_order import refresh_order
from orders.tracking.manual_resolution import close_order, mark_not_placed
from sibyl.core.locks import write_lock
from tests.plans.steps import EXITS, alerts, children, move_to
from tests.support.exchange import CANCEL, CREATE, HANG_UP, LIST, PAST_ORDERS, READ, Answer

NO_STOP = "alice's BTC on main has no stop"


def fail_every_read(venue):
    for kind in (READ, LIST, PAST_ORDERS):
        venue.answer(kind, Answer(503), times=1000)


def stops_at(venue):
    return [(order.trigger, order.quantity) for order in venue.open_orders()]


def test_a_fill_that_is_booked_while_the_position_is_read_shrinks_nothing(
    connect, binance, run, monkeypatch
):
    binance.balances["BTC"] = "0"
    live = connect(binance)
    bought = UUID(live.place(quantity="0.05", price="49900")["id"])
    binance.fill()
    refresh_order(read_order(bought))
    live.start("bracket", "sell", "0.05", **EXITS)
    unbooked_entries = valuation.unbooked_entries

    def book():
        import_fills(read_order(bought))
        connection.close()

    def after_another_thread_has_booked(ledger):
        monkeypatch.setattr(valuation, "unbooked_entries", unbooked_entries)
        with ThreadPoolExecutor() as threads:
            threads.submit(book).result()
        return unbooked_entries(ledger)

    monkeypatch.setattr(valuation, "unbooked_entries", after_another_thread_has_booked)
    runner.advance(Plan.objects.get().pk)
    assert valuation.unbooked_entries is unbooked_entries
    run(4)

    assert Plan.objects.get().shrunk_by == 0
    assert stops_at(binance) == [(49_000, Decimal("0.05"))]


@pytest.mark.parametrize("outage", [4, 150])
def test_the_stop_is_back_within_seconds_of_an_outage(live, binance, run, outage):
    def cancel_and_fail(act):
        move_to(binance, 51_000)
        fail_every_read(binance)
        return act()

    live.start(**EXITS)
    run(2)
    binance.script(CANCEL, cancel_and_fail)
    move_to(binance, 52_000)
    run(outage, step=2)
    assert stops_at(binance) == []

    binance.behave()
    run(10)

    assert stops_at(binance) == [(49_000, Decimal("0.01"))]


def test_a_plans_own_reads_use_up_none_of_the_trackers_tries(connect, kraken, run):
    desk = connect(kraken)
    draft = desk.plan(**EXITS)
    fail_every_read(kraken)
    desk.confirm_plan(draft)

    run(30, step=2)

    assert len(kraken.calls(READ)) > 10
    assert Order.objects.get().polling.failures <= 5
    assert alerts() == [NO_STOP]


def test_an_entry_that_an_officer_closes_is_not_taken_for_unfilled(connect, kraken, officer, run):
    desk = connect(kraken)
    draft = desk.plan(**EXITS)
    fail_every_read(kraken)
    plan, entry = desk.confirm_plan(draft), Order.objects.get()
    with write_lock():
        entry.polling.change(needs_review=True)

    close_order(officer=officer.user, order=read_order(entry.pk), note="It filled at the venue")
    run(2)

    assert "what that filled is not known, and has no exit" in desk.read_plan(plan)["detail"]
    assert "A plan of alice's on main has ended early" in alerts()


def test_a_take_profit_that_is_always_rejected_pauses_the_plan_under_its_stop(live, binance, run):
    def reject_iocs(act):
        is_ioc = binance.requests[-1][1].params.get("timeInForce") == "IOC"
        return binance.rejections["market's rules"] if is_ioc else act()

    plan = live.start(**EXITS)
    binance.script(CREATE, reject_iocs, times=1000)
    move_to(binance, 52_000)
    run(60, step=2)

    assert live.read_plan(plan)["status"] == "paused"
    assert len(binance.calls(CANCEL)) == 3
    assert stops_at(binance) == [(49_000, Decimal("0.01"))]


def test_a_paused_bracket_says_why_its_stop_is_missing_until_it_is_placed(live, binance, run):
    plan = live.start(limit_price="49900", **EXITS)
    live.on_plan(plan, "pause")
    binance.answer(CREATE, binance.rejections["funds"], times=100)
    binance.fill()
    run(24, step=2)
    detail = live.read_plan(plan)["detail"]
    assert "No stop is known to be in force. The last stop came to nothing" in detail

    binance.behave()
    run(20, step=2)

    assert live.read_plan(plan)["detail"] == "Paused by alice, all but its stop."


def test_a_late_entry_is_not_bought_below_its_stop(live, binance, run):
    binance.answer(CREATE, binance.rate_limit)
    plan = live.start(**EXITS)
    move_to(binance, 45_000)
    run(120, step=4)

    assert live.read_plan(plan)["detail"].startswith("The bid reached its stop before its entry")
    assert binance.fills == []


def test_a_market_entry_that_is_held_up_for_five_minutes_is_given_up(live, binance, officer, run):
    binance.answer(CREATE, binance.rate_limit)
    plan = live.start(**EXITS)
    officer.freeze()
    run(320, step=20)

    assert live.read_plan(plan)["status"] == "expired"
    assert live.used_today() == (0, "0")


def test_a_stop_that_turns_up_after_another_was_placed_is_canceled(live, binance, officer, run):
    plan = live.start(limit_price="49900", **EXITS)
    binance.act_then(CREATE, HANG_UP)
    binance.fill()
    refresh_order(read_order(Order.objects.get().pk))
    fail_every_read(binance)
    run(310, step=10)
    lost = Order.objects.get(status="unknown").pk
    mark_not_placed(officer=officer.user, order=read_order(lost), note="Not seen")
    run(5)
    assert len(stops_at(binance)) == 2

    binance.behave()
    refresh_order(read_order(lost))
    run(10)

    now = live.read_plan(plan)
    assert children(now) == [("entry", "filled"), ("stop", "canceled"), ("stop", "open")]
    assert now["status"] == "working"


def test_a_sale_at_the_stop_names_the_firms_own_bid_that_is_in_its_way(connect, okx, run):
    desk = connect(okx)
    plan = desk.start("bracket", "sell", "0.05", **EXITS)
    own_bid = desk.place("buy", "0.001", price="48900")
    move_to(okx, 48_900)
    run(20)
    now = desk.read_plan(plan)
    assert "The best bid is the firm's own order (BUY 0.001 BTC/USDT" in now["detail"]
    assert (now["orders"], alerts()) == ([], [NO_STOP])

    desk.cancel(own_bid)
    run(20)

    assert desk.read_plan(plan)["sold"] == "0.05"


def test_a_step_that_crashes_says_so(alice, officer, run, monkeypatch):
    plan = alice.start(**EXITS)
    monkeypatch.setattr(plan_children, "send", None)
    officer.pin("52000", "52010")
    run()

    assert alice.read_plan(plan)["detail"].startswith("Sibyl failed to take its next step")
