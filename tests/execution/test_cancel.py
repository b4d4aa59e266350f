import pytest

from orders.models import Cancellation, Order, PollingState
from sibyl.access.models import Account
from tests.support.desk import at_once, refusal
from tests.support.exchange import CANCEL, CREATE, HANG_UP, READ, Answer


@pytest.fixture
def resting(live):
    return live.place("buy", "10", "95", "SOL/USDT")


def outcome(order):
    return order["status"], order["cancel_state"]


def try_cancel(desk, order, review, phrase="CANCEL SOL/USDT"):
    return desk.try_act(order, "cancel", cancel_id=review["cancel_id"], confirmation=phrase)


def test_a_review_reads_afresh_and_the_cancel_keeps_what_was_filled(live, resting, binance):
    binance.fill("7")

    review = live.act(resting, "cancel/preview")
    assert (review["filled"], review["remaining"], review["stale"]) == ("7", "3", False)
    assert not binance.calls(CANCEL)
    order = live.cancel(resting, review)

    assert (outcome(order), order["filled"]) == (("canceled", "confirmed"), "7")
    assert [params["orderId"] for params in binance.calls(CANCEL)] == ["1000"]
    assert live.used_today() == (1, "950")


def test_20_simultaneous_confirmations_send_one_cancel(live, resting, binance):
    review = live.act(resting, "cancel/preview")
    at_once([lambda: live.cancel(resting, review)] * 20)
    assert len(binance.calls(CANCEL)) == 1


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        (Answer(body={"orderId": 1000, "status": "CANCELED", "executedQty": "0"}), "requested"),
        (HANG_UP, "unknown"),
        (Answer(body={}), "unknown"),
    ],
)
def test_an_order_that_stays_is_tracked_until_it_fills(
    live, resting, binance, track, answer, state
):
    binance.answer(CANCEL, answer)
    review = live.act(resting, "cancel/preview")

    assert outcome(live.cancel(resting, review)) == ("open", state)
    assert outcome(live.cancel(resting, review)) == ("open", state)
    binance.fill()
    track(60)

    assert outcome(live.read(resting)) == ("filled", "filled")
    assert len(binance.calls(CANCEL)) == 1


@pytest.mark.parametrize(("is_seen_first", "calls"), [(False, 1), (True, 0)])
def test_a_fill_after_the_review_makes_the_cancel_too_late(
    live, resting, binance, is_seen_first, calls
):
    review = live.act(resting, "cancel/preview")
    binance.fill()
    if is_seen_first:
        live.act(resting, "refresh")

    assert outcome(live.cancel(resting, review)) == ("filled", "filled")
    assert "too late" in Order.objects.get().events.last().message
    assert len(binance.calls(CANCEL)) == calls


def test_another_try_needs_a_review_made_after_the_last_attempt(live, resting, binance, clock):
    first, second = live.act(resting, "cancel/preview"), live.act(resting, "cancel/preview")
    binance.answer(CANCEL, HANG_UP)
    clock.advance(1)
    live.cancel(resting, first)

    assert refusal(try_cancel(live, resting, second)) == (409, "wrong_state")
    assert outcome(live.cancel(resting)) == ("canceled", "confirmed")
    assert len(binance.calls(CANCEL)) == 2


def test_a_cancel_needs_its_phrase_its_order_and_its_deadline(live, resting, binance, clock):
    review, other = live.act(resting, "cancel/preview"), live.place("buy", "0.01", "49000")

    assert refusal(try_cancel(live, resting, review, "CANCEL BTC/USDT")) == (400, "wrong_phrase")
    assert refusal(try_cancel(live, other, review)) == (404, "not_found")
    clock.advance(60)
    assert refusal(try_cancel(live, resting, review)) == (409, "lapsed")
    assert not binance.calls(CANCEL)


def test_after_a_failed_read_the_trader_may_review_on_stale_figures(live, resting, binance):
    binance.answer(READ, Answer(503), times=2)

    assert live.try_act(resting, "cancel/preview").status_code == 502
    review = live.act(resting, "cancel/preview", allow_stale=True)

    assert (review["stale"], review["remaining"]) == (True, "10")
    assert live.cancel(resting, review)["status"] == "canceled"


def test_only_an_open_order_can_be_reviewed(live, binance):
    filled = live.place()
    binance.answer(CREATE, HANG_UP)
    for order in (live.preview(), filled, live.place(quantity="0.02")):
        response = live.try_act(order, "cancel/preview", allow_stale=True)
        assert refusal(response) == (409, "wrong_state")


def test_canceling_works_frozen_inactive_and_with_live_trading_off(
    live, resting, officer, settings
):
    officer.freeze()
    Account.objects.update(is_active=False)
    settings.SIBYL_ALLOW_LIVE_TRADING = False
    assert live.cancel(resting)["status"] == "canceled"


def test_a_cancel_left_submitting_becomes_unknown_and_is_never_sent(
    live, resting, binance, track, clock
):
    review = live.act(resting, "cancel/preview")
    Cancellation.objects.update(state="submitting", submitted_at=clock.now)
    Order.objects.update(cancel_state="submitting")
    PollingState.objects.update(is_enabled=False)

    track(30)

    assert outcome(live.cancel(resting, review)) == ("open", "unknown")
    assert not binance.calls(CANCEL)


def test_an_order_that_ended_by_itself_shows_no_cancel(live, resting, binance):
    review = live.act(resting, "cancel/preview")
    binance.fill("1", "EXPIRED")
    live.act(resting, "refresh")

    assert refusal(try_cancel(live, resting, review)) == (409, "wrong_state")
    assert outcome(live.read(resting)) == ("expired", None)
