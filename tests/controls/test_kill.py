"""The kill switch, and "cancel all mine"."""

import re

import pytest
from django.utils import timezone

from orders.accounts.restore import mark_restored
from orders.controls import kill_worker
from orders.imports import worker
from orders.models import Import, Kill
from orders.venues import catalogs
from sibyl.access.models import Account
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import CANCEL, CREATE, HANG_UP, LIST, MARKETS, PAST_ORDERS, READ, Answer
from tests.support.forms import OpenForm
from tests.support.kills import confirm, counts, rest, switch

pytestmark = pytest.mark.usefixtures("no_pacing")


def test_resting_orders_an_unknown_one_a_preview_and_a_cancel_that_times_out(
    live, officer, binance, work, track, signed_in
):
    rest(live)
    binance.answer(CREATE, HANG_UP)
    unknown, preview = live.place(price="49000"), live.preview("sell")
    binance.answer(CANCEL, HANG_UP)

    kill = switch(officer)
    work()
    assert (len(binance.calls(CANCEL)), binance.calls(LIST)) == (3, [])
    assert [params for params in binance.calls(READ) if "orderId" in params] == []
    assert counts(officer, kill) == ({"unknown": 2, "open": 2}, False)
    for _ in range(6):
        track(2)
        work()

    assert verdict(live.confirm(preview)) == "global_freeze"
    assert counts(officer, kill) == ({"unknown": 1, "canceled": 3}, False)
    assert (switch(officer), len(binance.calls(CANCEL))) == (kill, 4)
    page = signed_in(officer).get(f"/kill/{kill}/").text
    assert ("1 order may still trade" in page, "Clear" in page) == (True, False)

    # The unknown order reaches the venue late. The kill looks for it by itself.
    binance.add_order("BTC/USDT", "buy", "0.01", "49000", unknown["client_order_id"])
    work(15)
    work(5)
    assert (counts(officer, kill), len(binance.calls(CANCEL))) == (({"canceled": 4}, True), 5)


def test_an_order_in_flight_at_the_freeze_is_canceled_once_it_has_an_id(
    live, officer, binance, work, track
):
    order = live.preview(price="49000")
    arrived, release = binance.hold(CREATE)

    def meanwhile():
        arrived.wait(60)
        kill = switch(officer)
        work()
        seen = counts(officer, kill)
        release.set()
        return kill, seen

    _, (kill, seen) = at_once([lambda: live.confirm(order), meanwhile])
    assert seen == ({"unknown": 1}, False)
    work()
    track(1)
    assert counts(officer, kill) == ({"canceled": 1}, True)


def test_a_fill_and_an_imported_order_are_counted_for_what_they_are(
    live, officer, binance, work, track, run_imports
):
    rest(live, 1)
    binance.add_order("SOL/USDT", "buy", "1", "80")
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports()
    binance.fill(index=0)

    kill = switch(officer, connection_id="main")
    work()
    for _ in range(3):
        track(2)

    assert counts(officer, kill) == ({"filled": 1, "imported": 1}, False)
    assert [params["orderId"] for params in binance.calls(CANCEL)] == ["1000"]


@pytest.mark.parametrize(("include", "left"), [(False, {"stops": 1}), (True, {"canceled": 2})])
def test_sell_stops_stay_unless_they_are_included(alice, officer, work, track, include, left):
    alice.place("sell", order_type="stop_market", trigger_price="48000")
    alice.place("buy", order_type="stop_market", trigger_price="52000")

    kill = switch(officer, include_stops=include)
    work()
    track()

    assert counts(officer, kill) == ({"canceled": 1} | left, include)


@pytest.mark.parametrize(
    ("scope", "canceled"),
    [
        ({"trader": "bob"}, [False, False, True]),
        ({"connection_id": "main"}, [False, True, False]),
        ({"symbol": "btcusdt"}, [True, False, True]),
        ({"symbol": "sol"}, [False, True, False]),
        ({"symbol": "USDT"}, [True, True, True]),
        ({"mode": "live", "level": "reduce_only"}, [False, True, False]),
    ],
)
def test_only_the_scope_is_touched(alice, bob, live, officer, work, scope, canceled):
    orders = [alice.place(price="49000"), *rest(live, 1), bob.place(price="49000")]
    switch(officer, **scope)
    work()
    assert [bool(officer.read(order)["cancel_state"]) for order in orders] == canceled


def test_what_waits_for_approval_is_withdrawn(alice, officer):
    officer.limit(approval_above="1")
    order = alice.place()

    assert counts(officer, switch(officer)) == ({"unsent": 1}, True)
    assert alice.read(order)["status"] == "withdrawn"


def test_paused_orders_and_inactive_accounts_are_canceled_and_confirmed(live, officer, work):
    live.act(rest(live, 2)[0], "tracking", enabled=False)
    Account.objects.update(is_active=False)

    kill = switch(officer)
    work()
    work(5)
    assert counts(officer, kill) == ({"canceled": 2}, True)


def test_many_workers_and_two_kills_make_one_attempt_each(live, officer, binance, work):
    rest(live, 6)
    switch(officer)
    switch(officer, trader="alice")
    at_once([work] * 3)

    assert sorted(call["orderId"] for call in binance.calls(CANCEL)) == [
        order.id for order in binance.orders
    ]


def test_a_rate_limit_holds_the_accounts_cancels_for_as_long_as_the_venue_asks(
    live, officer, binance, work, monkeypatch
):
    monkeypatch.setattr(kill_worker, "LANES", 1)
    rest(live)
    binance.answer(CANCEL, Answer(429, {"code": -1003}, {"Retry-After": "30"}))
    switch(officer)

    work()
    work(29)
    assert len(binance.calls(CANCEL)) == 1
    work(2)
    assert (len(binance.calls(CANCEL)), binance.calls(READ), binance.open_orders()) == (4, [], [])


def test_markets_that_cannot_be_loaded_use_up_no_attempt(live, officer, binance, work, signed_in):
    rest(live, 1)
    catalogs._shelves.clear()
    binance.answer(MARKETS, HANG_UP)
    kill = switch(officer)

    work()
    assert "did not answer" in signed_in(officer).get(f"/kill/{kill}/").text
    work(2)
    assert len(binance.calls(CANCEL)) == 1


def test_a_plain_freeze_cancels_nothing_and_a_backup_repeats_no_cancel(
    live, officer, binance, work
):
    rest(live)
    assert officer.freeze()["kill_id"] is None
    work()
    kill = switch(officer)
    mark_restored(timezone.now())
    work()

    assert (binance.calls(CANCEL), counts(officer, kill)[1]) == ([], False)
    assert officer.get(f"/kills/{kill}")["stopped_at"]


def test_a_trader_cancels_all_of_their_own_and_freezes_nothing(live, bob, binance, work, track):
    bob.user.accounts.add("main")
    rest(live, 2)
    rest(bob.on("main"), 1)
    review = live.post("/kills/preview")

    assert (review["confirmation"], review["counts"]["open"]) == ("CANCEL ALL MINE", 2)
    path = f"/kills/{review['id']}/confirm"
    assert refusal(live.request("POST", path, {"confirmation": "CANCEL"})) == (400, "wrong_phrase")
    assert refusal(bob.request("POST", path, {"confirmation": "x"})) == (404, "not_found")
    at_once([lambda: confirm(live, review)] * 3)
    work()
    for _ in range(4):
        track(2)

    assert counts(live, review["id"]) == ({"canceled": 2}, True)
    assert len(binance.calls(CANCEL)) == 2
    assert live.place(price="49000")["status"] == "open"
    work()
    assert counts(live, review["id"]) == ({"canceled": 2}, True)


def test_a_review_that_lapsed_does_nothing(alice, clock):
    order, review = alice.place(price="49000"), alice.post("/kills/preview")
    clock.advance(60)

    body = {"confirmation": review["confirmation"]}
    assert refusal(alice.request("POST", f"/kills/{review['id']}/confirm", body)) == (409, "lapsed")
    assert alice.read(order)["cancel_state"] is None


def test_repeating_a_kill_reaches_what_was_placed_since(alice, officer, work):
    alice.place()
    kill = switch(officer, level="reduce_only")
    sell = alice.place("sell", price="51000")

    assert switch(officer, level="reduce_only") == kill
    work()
    assert alice.read(sell)["cancel_state"] == "requested"


def test_a_kill_is_not_clear_until_discovery_has_looked_again(
    live, officer, binance, run_imports, clock
):
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports()
    clock.advance(1)
    binance.add_order("SOL/USDT", "buy", "1", "80")
    kill = switch(officer)

    assert counts(officer, kill) == ({}, False)
    run_imports()
    assert counts(officer, kill) == ({"imported": 1}, False)
    binance.orders[0].state = "canceled"
    run_imports(31)
    assert counts(officer, kill) == ({}, True)


@pytest.mark.parametrize("turns_before", [1, 2, 3])
def test_a_kill_during_a_discovery_pass_does_not_wait_for_the_pause_after_it(
    live, officer, binance, run_imports, track, clock, turns_before
):
    rest(live, 1)
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports(turns=turns_before)
    assert Import.objects.get().read_up_to is None
    binance.orders[0].state = "canceled"
    clock.advance(1)
    kill = switch(officer)
    run_imports(1)

    track(5)
    assert counts(officer, kill) == ({"canceled": 1}, True)
    assert worker.JOB.find_work() == []


def test_many_canceled_orders_are_confirmed_in_two_requests(live, officer, binance, work, track):
    rest(live, 12)
    kill = switch(officer)
    work()
    track(1)

    assert counts(officer, kill) == ({"canceled": 12}, True)
    assert [len(binance.calls(kind)) for kind in (LIST, PAST_ORDERS, READ)] == [1, 1, 0]


def test_a_finished_kill_is_closed_once_its_freeze_is_lifted(alice, officer, work, track, clock):
    alice.place(price="49000")
    frozen = officer.freeze(cancel_open_orders=True)
    work()
    track(1)
    officer.ok("DELETE", f"/risk/freezes/{frozen['id']}")
    clock.advance(1)

    alice.place(price="49000")
    alice.place("sell", order_type="stop_market", trigger_price="48000")
    work(1)

    assert counts(officer, frozen["kill_id"]) == ({"canceled": 1}, True)
    assert len(alice.get("/exchange-orders/monitor?status=open")["items"]) == 2


def test_a_stop_that_a_closed_kill_kept_still_counts(alice, officer, clock):
    alice.place("sell", order_type="stop_market", trigger_price="48000")
    frozen = officer.freeze(cancel_open_orders=True)
    clock.advance(1)
    officer.ok("DELETE", f"/risk/freezes/{frozen['id']}")

    assert counts(officer, frozen["kill_id"]) == ({"stops": 1}, False)
    assert officer.get(f"/kills/{frozen['kill_id']}")["finished"]


def test_going_back_from_a_lapsed_review_keeps_its_scope(alice, office, clock):
    typed = {"reason": "A drill", "trader": str(alice.user.pk), "account": "demo"}
    typed |= {"symbol": "SOL", "mode": "paper", "level": "reduce_only", "include_stops": "yes"}
    review = office.post("/kill/", typed, follow=True)
    clock.advance(60)

    back = re.search(r'href="([^"]+)">Back', review.text)[1]
    again = OpenForm(office.get(back), having="include_stops").send().context["kill"]

    first = review.context["kill"]
    assert again.pk != first.pk
    assert [getattr(again, name) for name in typed] == [getattr(first, name) for name in typed]
    assert (again.trader, again.symbol, again.include_stops) == (alice.user, "SOL", True)


def test_a_kill_that_found_no_order_is_not_headed_as_finished(live, officer, office, binance):
    binance.add_order("SOL/USDT", "buy", "1", "80")

    page = office.get(Kill.objects.get(pk=switch(officer)).get_absolute_url()).text

    assert binance.open_orders()
    assert "No order that Sibyl knows of" in page
    assert "<h1>No order canceled:" in page
