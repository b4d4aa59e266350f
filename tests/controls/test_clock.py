"""The server's clock is two hours fast, and is then corrected."""

import pytest

from orders.controls import clock as correction
from orders.models import Import
from sibyl.core.models import Alert
from tests.support.desk import refusal, verdict
from tests.support.exchange import CANCEL, HANG_UP, READ
from tests.support.jobs import run_job
from tests.support.kills import switch


@pytest.fixture(autouse=True)
def correct(clock):
    clock.advance(hours=2)

    def run():
        clock.advance(hours=-2)
        run_job(correction.JOB)

    return run


@pytest.mark.parametrize("read_fails", [False, True])
def test_tracking_resumes_at_once(live, binance, track, correct, read_fails):
    order = live.place(price="49000")
    binance.answer(READ, HANG_UP, times=read_fails)
    track(1)
    binance.fill()

    correct()
    track(1)

    assert live.read(order)["status"] == "filled"


def test_a_back_off_that_was_set_by_the_right_time_is_kept(live, binance, track, clock, correct):
    correct()
    order = live.place(price="49000")
    track(1)
    binance.answer(READ, HANG_UP, times=4)
    for wait in (20, 40, 80, 160):
        track(wait)

    correction.reset_future_times()

    assert (len(binance.calls(READ)), live.read(order)["next_check_at"]) == (5, clock.after(320))


def test_future_orders_and_strikes_count_against_no_new_order(alice, officer, clock, correct):
    officer.limit(trader="alice", max_orders_per_minute=2)
    for quantity in ("0.001", "0.002", "0.003", "0.004"):
        alice.place(quantity=quantity)
        clock.advance(1)
    assert alice.status()["strikes"] == 2

    correct()

    assert (verdict(alice.place(quantity="0.001")), alice.status()["strikes"]) == ("allowed", 0)
    assert verdict(alice.place(quantity="1e-1", price="60000")) != "allowed"
    assert not alice.status()["is_frozen"]


def test_reviews_from_the_future_have_lapsed(alice, correct):
    resting, order = alice.place(price="49000"), alice.preview()
    cancel, kill = alice.act(resting, "cancel/preview"), alice.post("/kills/preview")

    correct()

    terms = {"cancel_id": cancel["cancel_id"], "confirmation": cancel["confirmation"]}
    path = f"/kills/{kill['id']}/confirm"
    assert {
        refusal(alice.try_confirm(order)),
        refusal(alice.try_act(resting, "cancel", **terms)),
        refusal(alice.request("POST", path, {"confirmation": kill["confirmation"]})),
    } == {(409, "lapsed")}


def test_an_order_whose_cancel_failed_in_the_future_can_be_canceled(live, binance, correct):
    order = live.place(price="49000")
    binance.answer(CANCEL, HANG_UP)
    assert live.cancel(order)["cancel_state"] == "unknown"

    correct()

    assert live.cancel(order)["status"] == "canceled"


def test_a_kill_imports_and_alerts_go_on(live, officer, binance, work, clock, correct):
    live.place(price="49000")
    live.post("/fills/import", connection_id="main")
    switch(officer)

    correct()
    work()

    assert binance.open_orders() == []
    assert Import.objects.get().next_run_at <= clock.now
    assert {alert.next_attempt_at <= clock.now for alert in Alert.objects.all()} == {True}
