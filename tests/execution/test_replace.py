"""Changing a resting order: SOL is at 99.99 / 100 on the exchange, and BTC at 50,000 on Demo."""

from decimal import Decimal

import pytest
from django.core.management import call_command
from django.utils import timezone

from orders.accounts.restore import mark_restored
from orders.execution import replace_send
from orders.models import Order
from riskguard.policy.freezes import impose
from sibyl.access.models import Account
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import CANCEL, CREATE, HANG_UP, READ, Answer

ACKNOWLEDGED = Answer(body={"orderId": 1000, "status": "CANCELED", "executedQty": "0"})


@pytest.fixture
def resting(live):
    return live.place("buy", "10", "95", "SOL/USDT")


def at_the_venue(binance):
    return [(order.state, str(order.quantity), str(order.price)) for order in binance.orders]


def before_the_cancel(binance, happen):
    binance.script(CANCEL, lambda act: (happen(), act())[1])


def test_a_new_price_cancels_the_old_order_and_sends_what_is_left(live, resting, binance):
    binance.fill("3")

    new = live.change(resting, limit_price="96")
    assert (new["quantity"], new["total_quantity"], new["replaces"]) == ("7", "10", resting["id"])
    assert new["confirmation"] == "REPLACE WITH BUY 7 SOL ON MAIN"
    assert not binance.calls(CANCEL)

    assert live.confirm(new)["status"] == live.confirm(new)["status"] == "open"
    assert at_the_venue(binance) == [("canceled", "10", "95"), ("open", "7", "96")]
    assert live.read(resting)["cancel_state"] == "confirmed"
    assert live.used_today() == (2, "957")
    call_command("verify")


@pytest.mark.parametrize(
    ("change", "used"),
    [({"limit_price": "90"}, "950"), ({"quantity": "4"}, "950"), ({"quantity": "12"}, "1140")],
)
def test_only_an_increase_is_taken_from_the_day(live, resting, change, used):
    assert live.confirm(live.change(resting, **change))["status"] == "open"
    assert live.used_today() == (2, used)


def test_a_chain_of_changes_measures_each_from_the_one_before(live, resting, binance):
    second = live.confirm(live.change(resting, limit_price="96"))
    binance.fill("5")
    live.confirm(live.change(second, limit_price="98"))

    assert at_the_venue(binance)[-1] == ("open", "5", "98")
    assert live.used_today() == (3, "970")


def test_a_full_day_and_a_full_book_leave_room_to_move_a_price(live, resting, officer):
    officer.limit("crypto", trader="alice", max_daily_value="960", max_open_orders=1)

    refused = live.change(resting, limit_price="96.01")
    assert "This change adds 10.10 USD, and 10 USD is left" in refused["risk"]["message"]
    assert live.confirm(live.change(resting, limit_price="96"))["status"] == "open"


def test_a_refusal_leaves_the_old_order_resting(live, resting, binance, officer):
    new = live.change(resting, limit_price="96")
    officer.limit("crypto", trader="alice", max_orders_per_day=1)

    assert verdict(live.confirm(new)) == "daily_order_limit"
    assert (at_the_venue(binance), binance.calls(CANCEL)) == ([("open", "10", "95")], [])


def test_funds_that_have_gone_since_the_review_leave_the_old_order_resting(live, resting, binance):
    new = live.change(resting, quantity="20")
    binance.balances["USDT"] = "1"

    assert refusal(live.try_confirm(new)) == (422, "insufficient_funds")
    assert not binance.calls(CANCEL)


def test_a_fill_that_races_the_cancel_is_not_bought_again(live, resting, binance):
    new = live.change(resting, limit_price="96", quantity="12")
    before_the_cancel(binance, lambda: binance.fill("4.5"))

    new = live.confirm(new)

    assert (new["status"], new["quantity"]) == ("open", "7.5")
    assert at_the_venue(binance)[-1] == ("open", "7.5", "96")


@pytest.mark.parametrize(
    ("in_the_reply", "reads"),
    [
        (None, ["stale"]),
        (None, ["stale", "fails", "fails"]),
        (None, ["stale", "older still"]),
        ("4", ["stale"] * 3),
    ],
)
def test_a_fill_that_shows_only_after_the_cancel_is_not_bought_again(
    live, resting, binance, in_the_reply, reads
):
    new = live.change(resting, limit_price="96")
    binance.fill("4")
    binance.amend(CANCEL, executedQty=in_the_reply)
    for read in reads:
        if read == "stale":
            binance.amend(READ, executedQty="0", cummulativeQuoteQty="0")
        elif read == "older still":
            binance.amend(READ, status="NEW", executedQty="0", cummulativeQuoteQty="0")
        else:
            binance.answer(READ, HANG_UP)

    assert live.confirm(new)["quantity"] == "6"


def test_one_final_read_is_not_enough(live, resting, binance):
    new = live.change(resting, limit_price="96")
    binance.amend(READ)
    binance.answer(READ, HANG_UP, times=6)

    assert live.confirm(new)["status"] == "withdrawn"


@pytest.mark.parametrize(
    ("limit", "is_seen", "outcome", "used"),
    [
        ("950", True, "blocked", "950"),
        ("950", False, "withdrawn", "950"),
        ("1400", False, "open", "1365.75"),
    ],
)
def test_what_fills_after_the_review_is_no_credit_for_a_larger_order(
    live, resting, binance, officer, limit, is_seen, outcome, used
):
    officer.limit("crypto", trader="alice", max_daily_value=limit)
    new = live.change(resting, quantity="18", limit_price="52.5")
    binance.fill("9.9")
    if is_seen:
        live.act(resting, "refresh")

    assert (live.confirm(new)["status"], live.used_today()[1]) == (outcome, used)
    call_command("verify")


def test_a_change_does_not_override_a_cancel_that_came_after_its_review(live, resting, binance):
    new = live.change(resting, limit_price="96")
    binance.answer(CANCEL, HANG_UP)
    live.cancel(resting)

    assert (live.confirm(new)["status"], len(binance.calls(CANCEL))) == ("withdrawn", 1)


def test_the_old_orders_page_shows_the_replacement_that_went_out(live, resting, clock, signed_in):
    sent = live.change(resting, limit_price="96")
    clock.advance(2)
    late = live.change(resting, limit_price="97")
    live.confirm(sent)
    live.confirm(late)

    page = signed_in(live).get(f"/orders/{resting['id']}/").text
    assert (sent["id"] in page, late["id"] in page) == (True, False)


def test_a_stop_that_has_fired_is_not_armed_again(alice, officer, signed_in):
    stop = alice.place("sell", "0.01", "48500", order_type="stop_limit", trigger_price="48000")
    reviewed = alice.change(stop, limit_price="48400")
    officer.pin("47900", "47910")
    alice.act(stop, "refresh")
    officer.pin("48200", "48210")

    assert "has fired" in alice.try_change(stop, limit_price="48300").json()["detail"]
    assert (alice.confirm(reviewed)["status"], alice.read(stop)["status"]) == ("withdrawn", "open")
    assert "Fired" in signed_in(alice).get(f"/orders/{stop['id']}/").text


@pytest.mark.parametrize(
    ("total", "filled", "words"),
    [
        ("12", "10", "filled before it could be canceled"),
        ("6", "6", "filled at least the new total"),
        ("10", "9.99", "the market's minimum is 5 USDT"),
    ],
)
def test_nothing_is_sent_if_too_little_is_left(live, resting, binance, total, filled, words):
    new = live.change(resting, limit_price="96", quantity=total)
    before_the_cancel(binance, lambda: binance.fill(filled))

    new = live.confirm(new)

    assert (new["status"], len(binance.calls(CREATE))) == ("withdrawn", 1)
    assert words in new["last_error"]
    assert live.used_today() == (1, "950")


@pytest.mark.parametrize(
    ("misbehave", "words"),
    [
        (lambda venue: venue.answer(CANCEL, HANG_UP), "did not acknowledge"),
        (lambda venue: venue.act_then(CANCEL, HANG_UP), "did not acknowledge"),
        (lambda venue: venue.fill("1", "canceled"), "did not acknowledge"),
        (lambda venue: venue.answer(CANCEL, ACKNOWLEDGED), "did not confirm"),
        (lambda venue: venue.answer(READ, HANG_UP, times=7), "did not confirm"),
    ],
)
def test_after_an_unclear_cancel_nothing_is_sent_then_or_later(
    live, resting, binance, track, signed_in, misbehave, words
):
    new = live.change(resting, limit_price="96")
    misbehave(binance)

    assert live.confirm(new)["status"] == "withdrawn"
    binance.orders[0].state = "canceled"
    track(900)

    assert (live.read(resting)["status"], live.confirm(new)["status"]) == ("canceled", "withdrawn")
    assert (len(binance.calls(CREATE)), len(binance.calls(CANCEL))) == (1, 1)
    for order in (new, resting):
        assert words in signed_in(live).get(f"/orders/{order['id']}/").text


@pytest.mark.parametrize(
    ("happen", "words"),
    [
        (lambda clock: impose(author="officer", reason="Stop", level="reduce_only"), "frozen"),
        (lambda clock: Account.objects.update(is_active=False), "inactive"),
        (lambda clock: clock.advance(16), "Over 15 s"),
    ],
)
def test_what_happens_during_the_wait_stops_the_new_order(
    live, resting, binance, clock, monkeypatch, happen, words
):
    new, wait = live.change(resting, limit_price="96"), replace_send.await_final_status
    monkeypatch.setattr(replace_send, "await_final_status", lambda *a: (wait(*a), happen(clock))[0])

    new = live.confirm(new)

    assert (new["status"], at_the_venue(binance)) == ("withdrawn", [("canceled", "10", "95")])
    assert words in new["last_error"]


def test_canceling_the_old_order_during_the_wait_stops_the_new_one(
    live, resting, binance, monkeypatch
):
    new, wait = live.change(resting, limit_price="96"), replace_send.await_final_status
    binance.answer(CANCEL, ACKNOWLEDGED)
    monkeypatch.setattr(
        replace_send, "await_final_status", lambda *a: live.cancel(resting) and wait(*a)
    )

    assert live.confirm(new)["status"] == "withdrawn"
    assert at_the_venue(binance) == [("canceled", "10", "95")]


@pytest.fixture
def abandoned(live, resting, monkeypatch):
    """A replacement whose request failed once the old order was canceled."""
    new = live.change(resting, limit_price="96")
    monkeypatch.setattr(replace_send, "await_final_status", None)
    assert live.confirm(new)["status"] == "awaiting_cancel"
    return new


def test_a_replacement_whose_request_died_is_withdrawn(live, abandoned, binance, track):
    assert live.confirm(abandoned)["status"] == "awaiting_cancel"
    track(30)

    assert live.confirm(abandoned)["status"] == "withdrawn"
    assert (at_the_venue(binance), live.used_today()) == ([("canceled", "10", "95")], (1, "950"))


def test_in_a_backup_a_waiting_replacement_may_have_been_sent(live, abandoned):
    mark_restored(timezone.now())
    assert live.read(abandoned)["status"] == "unknown"


def test_racing_replacements_send_one_cancel_and_one_order(live, resting, binance, no_pacing):
    rivals = [live.change(resting, limit_price=str(price)) for price in range(90, 95)]

    outcomes = at_once([lambda new=new: live.confirm(new) for new in rivals * 2])

    assert sorted(live.read(new)["status"] for new in rivals) == ["open", *["withdrawn"] * 4]
    assert (len(binance.calls(CANCEL)), len(binance.calls(CREATE))) == (1, 2)
    assert len({new["id"] for new in outcomes if new["client_order_id"]}) == 1


def test_a_key_returns_its_replacement_for_good(live, resting, binance):
    terms = {"limit_price": "96", "idempotency_key": "the-same-key"}
    new = live.change(resting, **terms)
    binance.fill("2")
    live.confirm(new)

    again = live.change(resting, **terms)
    assert (again["id"], again["quantity"]) == (new["id"], "8")
    assert refusal(live.try_change(resting, **terms, quantity="9")) == (409, "key_reused")
    plain = live.try_preview("buy", "8", "96", "SOL/USDT", idempotency_key="the-same-key")
    assert refusal(plain) == (409, "key_reused")


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, "no_change"),
        ({"limit_price": "95.00", "quantity": "10"}, "no_change"),
        ({"quantity": "3"}, "invalid_input"),
        ({"trigger_price": "101"}, "invalid_input"),
        ({"limit_price": "96.001"}, "invalid_step"),
        ({"side": "sell"}, "invalid_input"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(live, resting, binance, change, code):
    binance.fill("3")
    assert refusal(live.try_change(resting, **change)) == (422, code)


def test_only_its_own_trader_changes_an_order_and_only_while_it_is_seen_open(
    live, resting, binance, bob
):
    Account.objects.get(pk="main").members.add(bob.user)
    assert refusal(bob.try_change(resting, limit_price="96")) == (403, "not_yours")
    binance.answer(READ, HANG_UP)
    assert refusal(live.try_change(resting, limit_price="96")) == (502, "venue_unreachable")
    binance.fill()
    assert refusal(live.try_change(resting, limit_price="96")) == (409, "wrong_state")
    assert Order.objects.count() == 1


def test_on_demo_a_stop_on_the_whole_wallet_can_be_moved(alice, officer, signed_in):
    terms = {"symbol": "LINK/USDT", "order_type": "stop_limit", "trigger_price": "15"}
    stop = alice.place("sell", "210", "14.9", **terms)

    assert refusal(alice.try_change(stop, quantity="210.01")) == (422, "insufficient_funds")
    assert refusal(alice.try_change(stop, trigger_price="20")) == (422, "trigger_would_fire")
    form = {"quantity": "210", "trigger_price": "16", "limit_price": "15,9"}
    review = signed_in(alice).post(f"/orders/{stop['id']}/change/", form, follow=True)
    assert all(price in review.text for price in ("15.000", "16.000", "14.900", "15.900"))
    new = alice.confirm(alice.read({"id": review.context["order"].pk}))

    assert (new["status"], new["order_type"], new["trigger_price"]) == ("open", "stop_limit", "16")
    assert alice.wallet("LINK") == ("0", "210", "210")
    assert Decimal(alice.used_today()[1]) == 210 * 16


def test_a_post_only_replacement_that_would_take_leaves_the_old_order_resting(alice, officer):
    old = alice.place(price="49000", post_only=True)
    new = alice.change(old, limit_price="49950")
    officer.pin("49900", "49910")

    assert refusal(alice.try_confirm(new)) == (422, "would_take")
    assert alice.read(old)["status"] == "open"
    assert "will not send it" in alice.change(old, limit_price="49950")["warnings"][0]
