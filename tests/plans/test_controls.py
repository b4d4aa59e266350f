"""Pausing and canceling plans, and what freezes, kills, a restore and lost access do to them."""

import pytest
from django.utils import timezone

from orders.accounts.restore import mark_restored
from orders.imports.restore_hold import mark_compared
from orders.models import Order
from sibyl.access.models import Account
from tests.plans.steps import EXITS, ICEBERG, TWAP, alerts, children, move_to
from tests.support.desk import refusal
from tests.support.exchange import CANCEL, CREATE, Answer
from tests.support.snapshots import save_database


def kill(officer, **terms):
    return officer.freeze(cancel_open_orders=True, **terms)["kill_id"]


def lift_all(officer):
    for freeze in officer.get("/risk/freezes"):
        officer.request("DELETE", f"/risk/freezes/{freeze['id']}", {"reason": "Over"})


def test_a_paused_twap_sends_nothing_until_it_is_resumed(alice, run):
    plan = alice.start("twap", "buy", "0.06", **TWAP)
    assert alice.on_plan(plan, "pause")["status"] == "paused"
    run(25)
    assert len(alice.read_plan(plan)["orders"]) == 1
    assert len(alice.on_plan(plan, "resume")["orders"]) == 2


def test_a_paused_bracket_places_its_stop_but_takes_no_profit(live, binance, run):
    plan = live.start(limit_price="49900", **EXITS)
    live.on_plan(plan, "pause")
    binance.fill()
    move_to(binance, 52_000)
    run(5)
    assert children(live.read_plan(plan)) == [("entry", "filled"), ("stop", "open")]


def test_a_cancel_is_repeated_until_every_child_has_ended(live, binance, run):
    plan = live.start(**EXITS)
    binance.answer(CANCEL, Answer(503), times=2)
    plan = live.cancel_plan(plan)
    assert (plan["status"], plan["ended_at"]) == ("canceled", None)
    run(12)

    assert (binance.open_orders(), len(binance.calls(CANCEL))) == ([], 3)
    assert live.read_plan(plan)["ended_at"]


def test_a_canceled_plan_gives_back_what_it_never_sent(alice, run):
    alice.cancel_plan(alice.start("iceberg", "buy", "0.05", **ICEBERG))
    run()
    assert (alice.used_today(), alice.wallet("USDT")[1]) == ((1, "499"), "0")


def test_a_stop_that_is_canceled_at_the_venue_ends_the_plan_with_an_alert(live, binance, run):
    plan = live.start(**EXITS)
    binance.orders[-1].state = "canceled"
    run(3)
    plan = live.read_plan(plan)
    assert plan["detail"] == "Its stop was canceled at the venue. 0.01 BTC is left with no exit."
    assert (plan["status"], alerts()) == ("canceled", ["A plan of alice's on main has ended early"])


def test_only_its_plan_changes_or_pauses_a_child(alice):
    stop = alice.start(**EXITS)["orders"][1]
    assert refusal(alice.try_change(stop, trigger_price="48000")) == (409, "wrong_state")
    assert refusal(alice.try_act(stop, "tracking", enabled=False)) == (409, "wrong_state")


def test_a_halt_lets_a_stop_be_placed_and_stops_every_other_child(live, officer, binance, run):
    bracket = live.start(limit_price="49900", take_profit="52000", trail_percent="2")
    twap = live.start("twap", "buy", "0.06", limit_price="50500", **TWAP)
    officer.freeze()
    binance.fill(index=0)
    run(15)
    assert "A drill" in live.read_plan(twap)["detail"]
    move_to(binance, 52_000)
    run(15)

    assert children(live.read_plan(bracket)) == [("entry", "filled"), ("stop", "open")]
    assert (len(live.read_plan(twap)["orders"]), binance.calls(CANCEL)) == (1, [])
    lift_all(officer)
    run(16)
    assert live.read_plan(bracket)["status"] == "completed"


def test_a_kill_ends_plans_and_leaves_what_was_bought_under_its_stop(
    live, officer, binance, run, work
):
    bracket = live.start(quantity="0.05", limit_price="49900", **EXITS)
    iceberg = live.start("iceberg", "buy", "0.05", **ICEBERG | {"limit_price": "49800"})
    binance.fill("0.02", index=0)
    kill_id = kill(officer)
    assert live.read_plan(iceberg)["status"] == "canceled"
    assert officer.get(f"/kills/{kill_id}")["plans"] == [bracket["id"]]
    work()
    run(8)
    move_to(binance, 52_000)
    lift_all(officer)
    run(35)

    bracket = live.read_plan(bracket)
    assert (bracket["status"], bool(bracket["ended_at"])) == ("canceled", True)
    assert children(bracket, "quantity") == [
        ("entry", "canceled", "0.05"),
        ("stop", "open", "0.02"),
    ]
    assert [order.trigger for order in binance.open_orders()] == [49_000]


@pytest.mark.parametrize(("include_stops", "sold"), [(False, "0.05"), (True, "0")])
def test_a_kill_keeps_a_watched_stop_unless_it_includes_stops(
    connect, okx, officer, run, include_stops, sold
):
    desk = connect(okx)
    plan = desk.start("bracket", "sell", "0.05", **EXITS)
    kill_id = kill(officer, include_stops=include_stops)
    run()
    assert officer.get(f"/kills/{kill_id}")["clear"] == include_stops
    move_to(okx, 48_000)
    run(4)
    assert desk.read_plan(plan)["sold"] == sold


def test_a_kill_ends_a_plan_that_waits_for_approval_and_none_outside_its_scope(alice, bob, officer):
    other = bob.start("iceberg", "buy", "0.05", **ICEBERG)
    officer.limit(approval_above="100")
    waiting = alice.start(**EXITS)
    kill(officer, trader="alice")
    assert [officer.read_plan(plan)["status"] for plan in (waiting, other)] == [
        "canceled",
        "working",
    ]


def test_a_trader_who_loses_access_has_their_plans_paused(live, officer, binance, run):
    plan = live.start("iceberg", "buy", "0.05", **ICEBERG)
    run(3)
    Account.objects.get(pk="main").members.clear()
    run()
    assert officer.read_plan(plan)["detail"] == "Paused. alice no longer trades on main."
    assert refusal(officer.try_on_plan(plan, "resume")) == (403, "not_a_member")


@pytest.mark.parametrize("went_on", [False, True])
def test_a_restored_plan_is_paused_and_resumes_only_if_it_sent_nothing_since(
    live, officer, binance, run, run_imports, went_on
):
    plan = live.start("iceberg", "buy", "0.05", **ICEBERG)
    binance.fill()
    restore, taken_at = save_database(), timezone.now()
    if went_on:
        run(3)
    restore()
    mark_restored(taken_at)
    run_imports()
    mark_compared(officer=officer.user, account=Account.objects.get(pk="main"), note="Seen")
    lift_all(officer)
    run(5)
    assert (live.read_plan(plan)["status"], Order.objects.count()) == ("paused", 1 + went_on)

    response = live.try_on_plan(plan, "resume")
    assert (response.status_code, len(binance.calls(CREATE))) == (409 if went_on else 200, 2)


def test_a_paused_trail_stays_where_its_stop_rests(alice, officer, run):
    plan = alice.start("bracket", "sell", "0.5", trail_percent="2")
    alice.on_plan(plan, "pause")
    officer.pin("55000", "55010")
    run(40, step=10)

    now = alice.read_plan(plan)
    assert (now["stop_price"], now["orders"][-1]["trigger_price"]) == ("48990.2", "48990.2")


def test_a_plan_says_when_the_stop_that_a_kill_left_has_ended(live, officer, run, work):
    plan = live.start(**EXITS)
    officer.freeze(cancel_open_orders=True)
    run(3)
    assert "Its stop stays at the venue" in live.read_plan(plan)["detail"]

    officer.freeze(cancel_open_orders=True, include_stops=True)
    work()
    run(6)

    assert live.read_plan(plan)["detail"].endswith("has ended too.")


def test_a_kill_ends_the_bracket_of_a_trader_who_has_lost_access(live, officer, run, work):
    live.start(limit_price="49900", **EXITS)
    Account.objects.get(pk="main").members.clear()
    run(2)

    kill_id = officer.freeze(cancel_open_orders=True)["kill_id"]
    work()
    run(90, step=3)

    assert officer.get(f"/kills/{kill_id}")["clear"]
