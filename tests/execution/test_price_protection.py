"""The checks of liquidity and self-trade."""

from decimal import Decimal

import pytest

from orders.accounts.manage import add_account
from sibyl.access.credentials import Credentials
from tests.support.desk import at_once, verdict
from tests.support.exchange import CREATE, HANG_UP

ETH = {"symbol": "ETH/USDT"}


def message(order):
    return order["risk"]["message"]


def test_a_market_order_is_not_sent_into_an_empty_book(live, binance, signed_in):
    binance.levels["ETH/USDT"] = ([("1500", "0.01")], [("3000", "5")])

    orders = [live.place("sell", "1", **ETH) for _ in range(3)]

    assert ({*map(verdict, orders)}, binance.calls(CREATE)) == ({"slippage_limit"}, [])
    assert message(orders[0]) == (
        "The order book is too thin to fill this order. No quantity would pass at market. "
        "A limit order lets you set the price."
    )
    assert live.status()["strikes"] == 0
    page = signed_in(live).get(f"/orders/{orders[0]['id']}/").text
    assert "order_type=limit" in page.split('id="use-a-limit"')[1].split(">")[0]
    assert live.place("sell", "1", "2500", **ETH)["status"] == "open"


@pytest.mark.parametrize(("side", "average"), [("buy", "2550"), ("sell", "2450")])
def test_the_quantity_that_is_named_passes_and_one_step_more_does_not(live, binance, side, average):
    bids = [("2499", "0.5"), ("2449", "0.5"), ("2402", "5")]
    binance.levels["ETH/USDT"] = (bids, [(str(5000 - int(price)), size) for price, size in bids])

    refused = live.preview(side, "1.9", **ETH)
    at_the_limit = live.preview(side, "1.5", **ETH)["risk"]

    assert "Up to 1.5 ETH would pass." in message(refused)
    assert "2.41% from the midpoint of 2,500; your limit is 2%" in message(refused)
    assert (at_the_limit["estimated_price"], at_the_limit["slippage_percent"]) == (average, "2")
    assert at_the_limit["allowed"]
    assert verdict(live.preview(side, "1.5001", **ETH)) == "slippage_limit"


def test_the_reviews_cost_is_at_the_estimated_price(live, binance, signed_in):
    binance.levels["ETH/USDT"] = ([("2499", "9")], [("2500", "0.5"), ("2520", "9")])
    page = signed_in(live).get(f"/orders/{live.preview('buy', '1', **ETH)['id']}/review/").text
    assert "about <strong>2,510.00</strong>" in page


def test_a_book_that_thins_after_the_review_refuses_the_confirmation(live, binance):
    order = live.preview("buy", "1", **ETH)
    binance.levels["ETH/USDT"] = ([("2499.75", "9")], [("2500", "0.4")])
    assert "too thin to fill this order. Up to 0.4 ETH" in message(live.confirm(order))


def test_a_book_with_one_side_has_no_midpoint(live, binance):
    binance.levels["ETH/USDT"] = ([("2499.75", "9")], [])
    assert "no midpoint" in message(live.place("sell", "1", **ETH))


def test_the_review_shows_the_estimate_and_an_officer_sets_the_limit(alice, officer, signed_in):
    officer.pin("47000", "50000")
    order = alice.preview()
    page = signed_in(alice).get(f"/orders/{order['id']}/review/").text

    assert ('id="estimated-price">50,000.00' in page, 'id="slippage">3.10' in page) == (True, True)
    assert verdict(order) == "slippage_limit"
    assert (
        verdict(alice.preview("sell", order_type="stop_market", trigger_price="40000")) == "allowed"
    )
    officer.limit(trader="alice", max_slippage_percent="3.1")
    assert verdict(alice.preview()) == "allowed"


@pytest.fixture
def colleague(live, bob, binance):
    """Bob, on another account at the same venue, which lists the orders of both."""
    terms = {"venue": "binance", "members": ["bob"], "profile": "crypto", "actor": "test"}
    add_account(account_id="other", credentials=Credentials(*binance.keys_for("other")), **terms)
    bob.post("/exchange-orders/discovery", connection_id="other", enabled=False)
    return bob.on("other")


def test_an_order_that_reaches_a_resting_one_of_the_firm_is_refused(live, colleague, binance):
    binance.book["BTC/USDT"] = ("49990", "50100")
    live.place("sell", price="50100")

    refused = colleague.place("buy", price="50150")

    assert (verdict(refused), colleague.status()["strikes"]) == ("self_trade", 0)
    assert message(refused) == (
        "This order could trade against a resting order of the firm. "
        "A limit of 50,099.99 or less would pass."
    )
    assert ": SELL 0.01 BTC/USDT at 50,100, by alice, on main." in message(
        live.preview("buy", price="50100")
    )
    assert colleague.place("buy", price="50099.99")["status"] == "open"
    assert "A limit of 50,100 or more" in message(live.preview("sell", "0.02", "50000"))


def test_a_market_order_is_refused_only_if_it_walks_as_far(live, colleague, binance):
    live.place("sell", price="50100")
    binance.levels["BTC/USDT"] = ([("49990", "1")], [("50000", "0.02"), ("50100", "1")])
    assert [verdict(colleague.preview("buy", q)) for q in ("0.02", "0.021")] == [
        "allowed",
        "self_trade",
    ]


def test_unknown_and_imported_orders_may_be_resting(live, colleague, binance, run_imports):
    binance.answer(CREATE, HANG_UP)
    live.place("sell", price="50100")
    assert verdict(colleague.preview("buy", price="50100")) == "self_trade"

    binance.add_order("ETH/USDT", "buy", "1", "2490")
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports()
    assert "placed elsewhere" in message(live.preview("sell", "1", "2480", **ETH))


def test_a_stop_rests_only_once_it_has_fired_and_is_never_refused(live, colleague, binance):
    stop = {"order_type": "stop_limit", "trigger_price": "49500"}
    colleague.place("buy", price="49400")
    order = live.place("sell", price="49300", **stop)
    assert (order["status"], verdict(colleague.preview("buy", price="49450"))) == (
        "open",
        "allowed",
    )

    binance.book["BTC/USDT"] = ("49200", "49300")
    binance.fire()
    live.act(order, "refresh")
    assert verdict(colleague.preview("buy", price="49450")) == "self_trade"


def test_two_that_cross_at_the_same_moment_are_not_both_sent(live, colleague, binance):
    pairs = [(live, "sell", "49995"), (colleague, "buy", "49996")]
    previews = [(desk, desk.preview(side, price=price)) for desk, side, price in pairs]

    orders = at_once([lambda d=desk, o=order: d.confirm(o) for desk, order in previews])

    assert sorted(map(verdict, orders)) == ["allowed", "self_trade"]
    assert [order.quantity for order in binance.orders] == [Decimal("0.01")]


def test_traders_never_meet_on_demo_and_gate_only_orders_are_not_judged(alice, bob, program):
    alice.place("sell", price="50100")
    assert verdict(bob.place("buy", price="50150")) == "allowed"

    results = {check["name"]: check["result"] for check in program.check()["checks"]}
    assert (results["liquidity"], results["self_trade"]) == ("not_applicable",) * 2


def test_an_order_that_the_market_has_moved_through_traps_no_exit(live, binance):
    live.place()
    binance.answer(CREATE, HANG_UP)
    live.place("buy", "0.02", "49990")
    assert verdict(live.preview("sell")) == "self_trade"

    binance.book["BTC/USDT"] = ("47000", "47010")
    assert live.place("sell")["status"] == "filled"
