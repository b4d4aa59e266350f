"""The Binance-compatible endpoint's orders, where they go wrong or belong to someone else."""

from uuid import UUID

import pytest
from django.utils import timezone

from orders.bots import cancels
from orders.bots.binance import trading
from orders.lifecycle.selectors import read_order
from orders.models import Order
from orders.tracking.fetch_order import refresh_order
from orders.tracking.manual_resolution import mark_not_placed
from sibyl.access.tokens import issue_token
from tests.bots.steps import BUY, Bot, error, let_bots_in, named
from tests.support.desk import Desk, at_once
from tests.support.exchange import CANCEL, CREATE, HANG_UP, LIST, PAST_ORDERS, READ, TICKER, Answer
from tests.support.jobs import run_job

REPLACE = BUY | {"cancelReplaceMode": "STOP_ON_FAILURE", "price": "48900"}


def test_it_is_off_until_an_officer_turns_it_on(live, officer, signed_in):
    switch = ("/accounts/main/binance-endpoint/", {"enabled": "true"})
    signed_in(live).post(*switch)
    assert error(Bot(live).try_order()) == (404, -1020)

    signed_in(officer).post(*switch)

    assert "ask a risk officer to waive confirmation" in Bot(live).try_order().json()["msg"]


def test_the_key_needs_its_scope_and_a_member(live_bot, live, bob):
    reader = Desk(issue_token(live.user, ["read"], actor="test")).on("main")
    assert Bot(reader).open_ids() == []
    for desk in (reader, bob.on("main"), Desk("sibyl_wrong").on("main")):
        assert error(Bot(desk).try_order()) == (401, -2015)


@pytest.mark.parametrize(("age", "status"), [(5000, 200), (5001, 400), (-999, 200), (-1000, 400)])
def test_a_request_outside_its_window_is_refused(bot, age, status):
    timestamp = int(timezone.now().timestamp() * 1000) - age
    assert bot.try_order(timestamp=timestamp).status_code == status
    assert Order.objects.exists() == (status == 200)


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"icebergQty": "0.001"}, -1100, "icebergQty"),
        ({"type": "TAKE_PROFIT"}, -1100, "type"),
        ({"timestamp": None}, -1100, "timestamp"),
        ({"quantity": "NaN"}, -1100, "quantity"),
        ({"quoteOrderQty": "100"}, -1100, "quoteOrderQty"),
        ({"newClientOrderId": "a b"}, -1100, "newClientOrderId"),
        ({"type": "MARKET"}, -1100, "takes no limit price"),
        ({"symbol": "BTC/USDT"}, -1100, "symbol"),
        ({"symbol": "NOPE"}, -1121, "Invalid symbol."),
        ({"quantity": "0.000001"}, -1013, "Filter failure: LOT_SIZE"),
        ({"price": "49000.001"}, -1013, "Filter failure: PRICE_FILTER"),
        ({"quantity": "1e-05"}, -1013, "Filter failure: NOTIONAL"),
        ({"quantity": "5"}, -2010, "Account has insufficient balance for requested action."),
        ({"quantity": "0.2"}, -2010, "order_value_limit: This order is worth 9,800 USD"),
        ({"type": "LIMIT_MAKER", "price": "50000"}, -2010, "would immediately match and take."),
    ],
)
def test_a_refusal_has_binances_code_and_names_its_cause(bot, changes, code, words):
    response = bot.try_order(**changes)

    assert error(response) == (400, code)
    assert words in response.json()["msg"]
    assert bot.open_ids() == []


def test_a_client_id_names_one_order_for_good(bot, officer):
    market = {"type": "MARKET", "quantity": None, "price": None, "quoteOrderQty": "500"}
    first = bot.order(**market, newClientOrderId="x:/1")
    officer.pin("40000", "40010")

    assert bot.order(**market, newClientOrderId="x:/1") == first
    assert (first["clientOrderId"], first["executedQty"]) == ("x:/1", "0.01")
    for other in ({}, market | {"quoteOrderQty": "900"}):
        assert (
            bot.try_order(**other, newClientOrderId="x:/1").json()["msg"] == "Duplicate order sent."
        )
    assert bot.order(price="39000")["orderId"] == first["orderId"] + 1


def test_requests_at_once_with_one_client_id_send_one_order(live_bot, live, binance):
    replies = at_once([lambda: Bot(live).order(newClientOrderId="one")] * 4)

    assert (len({reply["orderId"] for reply in replies}), len(binance.orders)) == (1, 1)


def test_a_bot_sees_only_its_own_orders_and_coins(shared, bob, officer, binance, no_pacing, run):
    mine, theirs = let_bots_in(shared, officer), let_bots_in(bob.on("main"), officer)
    shared.place(price="48000")
    mine.order(price="49900")
    binance.fill()
    run(30, step=3)
    order = mine.order(side="SELL", quantity="0.004", price="51000")

    assert (mine.open_ids(), theirs.open_ids()) == ([order["orderId"]], [])
    assert error(theirs.try_cancel(order)) == (400, -2011)
    assert error(theirs.call("GET", "order", **named(order))) == (400, -2013)
    for endpoint, count in (("allOrders", 2), ("myTrades", 1)):
        seen = [len(each.ok("GET", endpoint, symbol="BTCUSDT")) for each in (mine, theirs)]
        assert seen == [count, 0]
    coins = [
        next(row for row in each.ok("GET", "account")["balances"] if row["asset"] == "BTC")
        for each in (mine, theirs)
    ]
    assert [(row["free"], row["locked"]) for row in coins] == [("0.006", "0.004"), ("0", "0")]
    mine.ok("DELETE", "openOrders", symbol="BTCUSDT")
    assert [order.price for order in binance.open_orders()] == [48_000]


def test_an_unknown_order_is_pending_and_is_canceled_when_it_is_found(live_bot, binance, track):
    binance.act_then(CREATE, HANG_UP)
    order = live_bot.order()
    assert (order["status"], live_bot.open_ids()) == ("PENDING_NEW", [order["orderId"]])
    assert error(live_bot.try_cancel(order)) == (503, -1001)

    track(2)
    run_job(cancels.JOB)

    assert binance.open_orders() == []
    assert live_bot.try_cancel(order).json()["status"] == "CANCELED"
    assert error(live_bot.try_cancel(order)) == (400, -2011)


def test_a_cancel_that_fails_is_retryable_and_is_repeated(live_bot, binance, clock):
    order = live_bot.order()
    binance.answer(CANCEL, Answer(503))
    assert error(live_bot.try_cancel(order)) == (503, -1001)
    run_job(cancels.JOB)
    assert live_bot.status(order) == "NEW"

    clock.advance(5)
    run_job(cancels.JOB)

    assert live_bot.status(order) == "CANCELED"


def test_a_cancel_of_an_order_that_has_filled_is_an_unknown_order(live_bot, binance):
    order = live_bot.order()
    binance.fill()

    assert error(live_bot.try_cancel(order)) == (400, -2011)
    assert live_bot.status(order) == "FILLED"


def test_an_order_that_waits_for_approval_is_pending_and_can_be_withdrawn(bot, officer):
    officer.limit(approval_above="100")
    kept, dropped = bot.order(), bot.order(price="48900")
    assert (kept["status"], len(bot.open_ids())) == ("PENDING_NEW", 2)

    officer.act(kept["sibyl"], "approve", note="Fine")

    assert bot.try_cancel(dropped).json()["status"] == "CANCELED"
    assert (bot.status(kept), bot.status(dropped)) == ("NEW", "CANCELED")


def test_a_failed_read_is_retryable_and_a_venues_refusal_is_not(live_bot, binance):
    binance.answer(TICKER, Answer(503))
    assert error(live_bot.try_order()) == (503, -1001)

    binance.answer(CREATE, binance.rejections["funds"])
    assert live_bot.try_order().json()["msg"].startswith("Account has insufficient balance")


def test_a_replacement_is_for_its_own_quantity_and_can_be_repeated(live_bot, binance, track):
    old = live_bot.order()
    binance.fill("0.004")
    track(30)
    asked = REPLACE | {"cancelOrderId": old["orderId"], "newClientOrderId": "new"}
    other_side = live_bot.call("POST", "order/cancelReplace", **asked | {"side": "SELL"})
    assert error(other_side) == (400, -1100)

    first, again = (live_bot.ok("POST", "order/cancelReplace", **asked) for _ in range(2))

    assert (first, first["cancelResponse"]["status"]) == (again, "CANCELED")
    assert [(str(o.quantity), o.price) for o in binance.open_orders()] == [("0.01", 48_900)]


def test_a_replacement_that_fails_halfway_says_that_the_old_order_is_gone(live_bot, binance):
    old = live_bot.order()
    binance.answer(CREATE, binance.rejections["funds"])

    response = live_bot.call("POST", "order/cancelReplace", **REPLACE, cancelOrderId=old["orderId"])

    assert error(response) == (409, -2021)
    assert response.json()["msg"].startswith("partly_replaced: The old order is canceled.")


def test_a_replacement_that_a_fill_overtakes_is_no_success(live_bot, binance, monkeypatch):
    old, confirm_order = live_bot.order(), trading.confirm_order

    def after_a_fill(**arguments):
        binance.fill()
        refresh_order(read_order(UUID(old["sibyl"]["id"])))
        return confirm_order(**arguments)

    monkeypatch.setattr(trading, "confirm_order", after_a_fill)
    response = live_bot.call("POST", "order/cancelReplace", **REPLACE, cancelOrderId=old["orderId"])

    assert error(response) == (400, -2011)


def test_a_cancel_outlasts_an_officers_mistake(live_bot, binance, officer, track):
    binance.act_then(CREATE, HANG_UP)
    order = live_bot.order()
    for kind in (READ, LIST, PAST_ORDERS):
        binance.answer(kind, Answer(503), times=100)
    live_bot.try_cancel(order)
    track(310)
    lost = UUID(order["sibyl"]["id"])
    mark_not_placed(officer=officer.user, order=read_order(lost), note="Not seen")
    assert error(live_bot.try_cancel(order)) == (400, -2011)

    binance.behave()
    refresh_order(read_order(lost))
    run_job(cancels.JOB)

    assert binance.open_orders() == []


def test_a_repeat_that_can_never_succeed_is_not_told_to_try_again(bot, officer, clock):
    officer.limit(max_orders_per_second=1)
    bot.order(price="48900")
    assert error(bot.try_order(newClientOrderId="one")) == (429, -1015)
    clock.advance(60)

    assert "Use a new client id" in bot.try_order(newClientOrderId="one").json()["msg"]
