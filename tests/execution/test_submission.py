import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import IntegrityError, OperationalError, connection

from orders.lifecycle.client_ids import sender_of
from orders.models import Order
from sibyl.access.models import Account, User
from sibyl.core.audit import event_recorded
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import (
    ACCOUNT,
    BOOK,
    CREATE,
    HANG_UP,
    Answer,
)

NOT_A_MEMBER = (403, "not_a_member")


def test_a_client_id_is_a_uuid_that_is_recognisably_sibyls(alice):
    client_id = alice.place()["client_order_id"]
    assert (client_id[:4], uuid.UUID(client_id).version) == ("51b1", 4)
    assert sender_of(client_id) == alice.user


def test_binances_reply_to_a_market_order_brings_its_fills(live):
    order = live.place("buy", "200", symbol="DOGE/USDT")
    [fill] = live.get("/fills")["items"]
    assert (order["status"], fill["quantity"], fill["fee"]) == ("filled", "200", "0.0075")


def test_a_bare_json_number_from_the_venue_loses_no_digit(live, binance):
    reply = b'{"orderId": 5, "status": "FILLED", "executedQty": 0.01, "symbol": "BTCUSDT", '
    binance.answer(CREATE, Answer(body=reply + b'"cummulativeQuoteQty": 500.000000000000000001}'))
    assert live.place()["cost"] == "500.000000000000000001"


def test_the_phrase_may_differ_only_in_case_and_spaces(alice):
    order = alice.preview()
    for wrong in ("BUY 0.1 BTC", "BUY 0.01", ""):
        assert refusal(alice.try_act(order, "confirm", confirmation=wrong)) == (400, "wrong_phrase")
    assert alice.act(order, "confirm", confirmation="  buy  0.01 Btc ")["status"] == "filled"


def test_a_review_lapses_after_60_seconds(alice, clock):
    early, late = alice.preview(), alice.preview(quantity="0.02")
    clock.advance(59.9)
    assert alice.confirm(early)["status"] == "filled"
    clock.advance(0.1)
    assert refusal(alice.try_confirm(late)) == (409, "lapsed")
    assert alice.read(late)["status"] == "lapsed"


def test_nothing_leaves_while_live_trading_is_off(live, binance, settings):
    settings.SIBYL_ALLOW_LIVE_TRADING = False
    assert refusal(live.try_confirm(live.preview())) == (403, "live_trading_off")
    assert not binance.calls(CREATE)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda: Account.objects.update(is_active=False), (409, "account_inactive")),
        (lambda: Account.objects.get(pk="main").members.clear(), NOT_A_MEMBER),
        (lambda: User.objects.filter(username="alice").update(is_active=False), NOT_A_MEMBER),
        (lambda: User.objects.filter(username="alice").update(is_trader=False), NOT_A_MEMBER),
    ],
)
@pytest.mark.parametrize("in_one_step", [False, True])
def test_a_change_to_the_account_or_the_trader_during_a_confirmation_stops_it(
    live, officer, binance, change, expected, in_one_step
):
    officer.limit("crypto", trader="alice", require_confirmation=False)
    send = partial(live.request, "POST", "/orders", live.terms())
    if not in_one_step:
        send = partial(live.try_confirm, live.preview())
    arrived, release = binance.hold(BOOK)

    def meanwhile():
        arrived.wait(30)
        change()
        release.set()

    response, _ = at_once([send, meanwhile])

    assert refusal(response) == expected
    assert not binance.calls(CREATE)


def test_20_simultaneous_confirmations_make_one_venue_call(live, binance):
    order = live.preview()

    answers = at_once([lambda: live.confirm(order)] * 20)

    assert len(binance.calls(CREATE)) == 1
    assert {answer["status"] for answer in answers} <= {"submitting", "filled"}
    assert live.used_today() == (1, "505")


def test_20_simultaneous_requests_with_one_key_make_one_order(live, officer, binance):
    officer.limit("crypto", trader="alice", require_confirmation=False)
    terms = live.terms()

    answers = at_once([lambda: live.post("/orders", **terms)] * 20)

    assert len({answer["id"] for answer in answers}) == len(binance.calls(CREATE)) == 1


def test_the_intent_is_committed_before_the_call_and_no_lock_is_held(live, officer, binance):
    order = live.preview()
    arrived, release = binance.hold(CREATE)
    with ThreadPoolExecutor() as threads:
        confirming = threads.submit(at_once, [lambda: live.confirm(order)])
        assert arrived.wait(30)
        assert (live.read(order)["status"], live.used_today()) == ("submitting", (1, "505"))
        officer.freeze()
        release.set()
    assert confirming.result()[0]["status"] == "filled"


def test_a_lost_reply_is_unknown_and_is_never_sent_again(live, binance):
    order = live.preview("buy", "0.01", "49000")
    binance.act_then(CREATE, HANG_UP)

    answers = [live.confirm(order) for _ in range(4)]

    assert {(each["status"], each["filled"]) for each in answers} == {("unknown", None)}
    recovered = live.act(order, "recover")
    assert (recovered["status"], recovered["exchange_order_id"]) == ("open", "1000")
    assert len(binance.calls(CREATE)) == len(binance.orders) == 1
    assert live.used_today() == (1, "490")


@pytest.mark.parametrize(
    "answer",
    [
        Answer(body={"status": "FILLED", "executedQty": "0.01"}),
        Answer(body={"orderId": 9, "status": "NEW", "executedQty": "0", "origQty": "5"}),
        Answer(body={"orderId": 9, "status": "FILLED", "executedQty": "0.02"}),
        Answer(body={"orderId": 9, "status": "FILLED", "executedQty": "NaN"}),
        Answer(body={"orderId": 9, "clientOrderId": "someone-elses"}),
    ],
    ids=lambda answer: f"{answer.status} {answer.body}"[:60],
)
def test_a_reply_that_is_not_about_this_order_is_unknown(live, binance, answer):
    binance.answer(CREATE, answer)

    order = live.place()

    assert (order["status"], order["exchange_order_id"]) == ("unknown", None)
    assert len(binance.calls(CREATE)) == 1
    assert live.used_today() == (1, "505")


def test_a_rejected_order_is_over(live, binance):
    binance.answer(CREATE, binance.rejections["funds"])

    order = live.place()

    assert (order["status"], order["filled"], order["next_check_at"]) == ("rejected", "0", None)
    assert live.confirm(order) == order
    assert (live.used_today(), len(binance.calls(CREATE))) == ((0, "0"), 1)


def test_an_id_without_a_state_is_submitted(live, binance, track):
    binance.amend(CREATE, status=None, executedQty=None, fills=None)
    order = live.place()
    assert (order["status"], order["filled"]) == ("submitted", None)

    track()
    assert live.read(order)["status"] == "filled"


def test_a_process_that_stalls_after_the_admission_sends_nothing(live, binance, clock):
    def stall(event, **kwargs):
        if event.after.get("status") == "submitting":
            clock.advance(10.001)

    event_recorded.connect(stall)
    try:
        order = live.place()
    finally:
        event_recorded.disconnect(stall)

    assert (order["status"], binance.calls(CREATE)) == ("withdrawn", [])
    assert live.used_today() == (0, "0")


def test_a_write_that_fails_after_the_send_answers_unknown(live, binance, track):
    order = live.preview()

    def disk_full(execute, sql, *args):
        if binance.orders and sql.startswith(("UPDATE", "INSERT")):
            raise OperationalError("database or disk is full")
        return execute(sql, *args)

    with connection.execute_wrapper(disk_full):
        assert live.confirm(order)["status"] == "unknown"
    assert live.confirm(order)["status"] == "submitting"

    track(30)
    assert (live.read(order)["status"], len(binance.calls(CREATE))) == ("filled", 1)


def test_a_failed_quote_at_confirmation_leaves_the_preview(live, binance):
    order = live.preview()
    binance.answer(BOOK, Answer(503))

    assert live.try_confirm(order).status_code == 502
    assert live.confirm(order)["status"] == "filled"


def test_a_quote_that_took_too_long_is_no_price(live, binance, clock):
    order = live.preview()
    binance.script(BOOK, lambda act: clock.advance(10) or act())
    assert verdict(live.confirm(order)) == "no_reference_price"


@pytest.mark.parametrize(
    "change", [{"status": "open"}, {"quantity": 0}, {"filled": 1}, {"limit_price": 1}]
)
def test_the_database_refuses_an_impossible_order(alice, change):
    alice.preview()
    with pytest.raises(IntegrityError):
        Order.objects.update(**change)


def test_a_confirmation_that_answered_with_an_error_stops_one_still_in_flight(live, binance):
    order = live.preview()
    arrived, release = binance.hold(BOOK)
    binance.answer(BOOK, Answer(503))

    def retry():
        arrived.wait(30)
        failed = live.try_confirm(order)
        release.set()
        return failed

    first, second = at_once([lambda: live.try_confirm(order), retry])

    assert (first.status_code, second.status_code, binance.calls(CREATE)) == (409, 502, [])
    assert live.confirm(order)["status"] == "filled"


def test_a_one_step_order_that_its_twin_has_sent_is_no_error(live, officer, binance):
    officer.limit("crypto", trader="alice", require_confirmation=False)
    terms, duplicate = live.terms(), []

    def let_the_twin_spend_the_funds(act):
        duplicate.extend(at_once([lambda: live.post("/orders", **terms)]))
        binance.balances["USDT"] = "0"
        return act()

    binance.script(ACCOUNT, let_the_twin_spend_the_funds)

    assert live.post("/orders", **terms)["id"] == duplicate[0]["id"]
