from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from orders.models import Order, PollingState
from orders.tracking import schedule
from orders.tracking.manual_resolution import mark_not_placed
from sibyl.access.models import Account
from sibyl.core.errors import Conflict, Forbidden
from tests.conftest import NOON
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import CREATE, HANG_UP, READ


@pytest.fixture
def lost(live, binance):
    """A limit buy that reached the venue, whose reply did not come back."""
    binance.act_then(CREATE, HANG_UP)
    return live.place("buy", "0.01", "49000")


def give_up(desk, order):
    return mark_not_placed(officer=desk.user, order=Order.objects.get(pk=order["id"]), note="Gone")


def test_the_tracker_recovers_an_unknown_order_by_itself(live, lost, binance, track):
    track()

    assert live.read(lost)["status"] == "open"
    assert [params["origClientOrderId"] for params in binance.calls(READ)] == [
        lost["client_order_id"]
    ]
    assert len(binance.orders) == 1


def test_a_finished_order_is_recovered_and_its_twin_is_not(live, binance):
    binance.act_then(CREATE, HANG_UP)
    order = live.place()
    binance.add_order("BTC/USDT", "buy", "0.01", None, "a-twin")

    recovered = live.act(order, "recover")

    assert (recovered["status"], recovered["exchange_order_id"]) == ("filled", "1000")


@pytest.mark.parametrize(
    "difference",
    [
        {"side": "SELL"},
        {"origQty": "0.02"},
        {"price": "49001"},
        {"symbol": "ETHUSDT"},
        {"clientOrderId": "another"},
        {"clientOrderId": None},
        {"side": None},
        {"type": "MARKET"},
    ],
)
def test_only_an_order_that_matches_in_every_term_is_attached(live, lost, binance, difference):
    binance.amend(READ, **difference)
    order = live.act(lost, "recover")
    assert (order["status"], order["exchange_order_id"]) == ("unknown", None)


def test_not_found_proves_nothing(live, lost, binance, track):
    binance.orders.clear()
    for _ in range(12):
        track(900)

    assert len(binance.calls(READ)) == 12
    assert (live.read(lost)["status"], live.used_today()) == ("unknown", (1, "490"))


def test_an_unknown_order_blocks_its_own_market_and_side_only(live, lost):
    assert verdict(live.place("buy", "0.02")) == "unresolved_order"
    assert verdict(live.place("sell", "0.02")) == "allowed"
    live.act(lost, "recover")
    assert verdict(live.place("buy", "0.02")) == "allowed"


def test_an_order_left_submitting_becomes_unknown_even_if_paused_and_inactive(
    live, lost, binance, track
):
    Order.objects.update(status="submitting")
    PollingState.objects.update(is_enabled=False)
    Account.objects.update(is_active=False)

    track(29)
    assert live.read(lost)["status"] == "submitting"
    track(1)
    assert live.read(lost)["status"] == "unknown"
    assert (len(binance.calls(CREATE)), binance.calls(READ)) == (1, [])


def test_a_late_answer_does_not_undo_a_quicker_recovery(live, binance):
    order = live.preview("buy", "0.01", "49000")
    arrived, release = binance.hold(CREATE)

    def recover_meanwhile():
        arrived.wait(30)
        binance.fill()
        live.act(order, "recover")
        release.set()

    answer, _ = at_once([lambda: live.confirm(order), recover_meanwhile])

    assert (answer["status"], answer["filled"], answer["last_error"]) == ("filled", "0.01", None)


def test_an_order_that_was_never_sent_cannot_be_read(alice):
    assert refusal(alice.try_act(alice.preview(), "recover")) == (409, "wrong_state")


def test_only_an_officer_marks_not_placed_and_only_after_five_minutes(
    live, lost, officer, binance, clock
):
    binance.orders.clear()
    clock.advance(299)
    with pytest.raises(Conflict):
        give_up(officer, lost)
    clock.advance(1)
    with pytest.raises(Forbidden):
        give_up(live, lost)

    assert give_up(officer, lost).status == "not_placed"
    assert live.used_today() == (0, "0")
    assert verdict(live.place()) == "allowed"


def test_an_order_that_is_there_cannot_be_marked_not_placed(lost, officer, clock):
    clock.advance(300)
    with pytest.raises(Conflict, match="is open"):
        give_up(officer, lost)


def test_an_order_that_turns_up_after_all_is_charged_again(live, lost, officer, binance, track):
    hidden = binance.orders.pop()
    live.act(lost, "tracking", enabled=False)
    track(300)
    give_up(officer, lost)
    assert refusal(live.try_act(lost, "tracking", enabled=False)) == (409, "wrong_state")
    binance.orders.append(hidden)

    track(900)

    assert (live.read(lost)["status"], live.used_today()) == ("open", (1, "490"))


def test_the_search_ends_a_day_after_the_mark(live, lost, officer, binance, track):
    binance.orders.clear()
    track(300)
    give_up(officer, lost)

    track(86_399)
    assert live.read(lost)["next_check_at"] is not None
    track(900)
    assert live.read(lost)["next_check_at"] is None


@pytest.mark.parametrize("overdue", ["next_check_at", "fills_due_at"])
def test_an_unknown_order_is_searched_for_ahead_of_a_backlog(
    live, binance, track, no_pacing, overdue
):
    for each in range(8):
        live.place("buy", "1", str(80 + each), "SOL/USDT")
    PollingState.objects.update(missing_from_list=True, **{overdue: NOON - timedelta(minutes=5)})
    binance.act_then(CREATE, HANG_UP)
    lost = live.place("buy", "0.01", "49000")

    track(1)
    track(1)

    assert live.read(lost)["status"] == "open"


def turns_by_status(binance, track, turns):
    """How many of the tracker's next turns read an order in each status."""
    before, orders = len(binance.calls(READ)), Order.objects.all()
    status = {o.exchange_order_id or o.client_order_id: o.status for o in orders}
    for _ in range(turns):
        track(1)
    reads = binance.calls(READ)[before:]
    return Counter(status[each.get("orderId") or each["origClientOrderId"]] for each in reads)


@pytest.fixture
def backlog(live, binance, no_pacing):
    """Four canceled and twelve open orders that are overdue, and an unknown one."""
    orders = [live.place("buy", "1", str(80 + each), "SOL/USDT") for each in range(16)]
    for order in orders[:4]:
        live.cancel(order)
    PollingState.objects.update(missing_from_list=True, next_check_at=NOON - timedelta(minutes=5))
    binance.answer(CREATE, HANG_UP)
    live.place("buy", "0.01", "49000")


def test_searches_leave_turns_to_live_and_to_ended_orders(backlog, binance, track, monkeypatch):
    # As if another unknown order were always due.
    monkeypatch.setattr(schedule, "back_off", lambda *args, **options: None)

    assert turns_by_status(binance, track, 8) == {"unknown": 4, "open": 2, "canceled": 2}


def test_a_search_that_keeps_failing_goes_first_only_once_its_wait_is_over(backlog, binance, track):
    unknown = PollingState.objects.filter(order__status="unknown")
    unknown.update(failures=3, failed_at=timezone.now(), awaits_venue=True)

    assert turns_by_status(binance, track, 7)["unknown"] == 0
    assert turns_by_status(binance, track, 2)["unknown"] == 1
