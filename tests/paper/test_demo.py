from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orders.models import Order, PollingState
from paper import trading
from paper.listings import LISTINGS
from paper.prices import drifting_price
from sibyl.access.models import Account
from tests.support.desk import at_once, refusal


@given(st.sampled_from(sorted(LISTINGS)), st.integers(1_700_000_000, 2_500_000_000))
def test_prices_stay_on_their_step_and_within_2_percent(symbol, second):
    listing, price = LISTINGS[symbol], drifting_price(symbol, datetime.fromtimestamp(second, UTC))
    assert listing.base_price * Decimal("0.98") <= price.bid < price.ask
    assert price.ask <= listing.base_price * Decimal("1.02")
    assert price.bid % listing.price_step == price.ask % listing.price_step == 0


def test_an_officer_pins_a_price_and_nulls_let_it_drift(alice, officer, clock):
    def quote():
        return alice.get("/accounts/demo/quote?symbol=BTC/USDT")["ask"]

    assert quote() == "50000"
    assert not officer.pin(None, None)["pinned"]
    drifting = quote()
    assert quote() == drifting
    clock.advance(600)
    assert quote() not in (drifting, "50000")


@pytest.mark.parametrize(
    ("symbol", "bid", "ask"),
    [("BTC/USDT", "2", "1"), ("BTC/USDT", "0", "1"), ("BTC/USDT", "1", None), ("X/Y", "1", "1")],
)
def test_a_nonsense_pin_is_refused(officer, symbol, bid, ask):
    body = {"symbol": symbol, "bid": bid, "ask": ask}
    assert officer.request("POST", "/paper/prices", body).status_code == 422


def test_each_trader_starts_with_a_wallet_of_their_own(alice, bob):
    alice.place()
    opening = {"USDT": "24850", "BTC": "0.84", "ETH": "8.2", "SOL": "74"}
    assert bob.get("/paper/balances")["total"] == opening | {"LINK": "210", "ADA": "1200"}


@pytest.mark.parametrize(
    ("side", "price", "usdt", "btc", "fee"),
    [("buy", "50000", "24349.5", "0.85", "0.5"), ("sell", "49990", "25349.4001", "0.83", "0.4999")],
)
def test_a_market_order_fills_at_once_and_pays_its_fee(alice, side, price, usdt, btc, fee):
    order = alice.place(side)
    alice.act(order, "refresh")

    assert (order["status"], order["average_price"]) == ("filled", price)
    assert (alice.wallet("USDT"), alice.wallet("BTC")) == ((usdt, "0", usdt), (btc, "0", btc))
    assert [(fill["fee"], fill["fee_asset"]) for fill in alice.get("/fills")["items"]] == [
        (fee, "USDT")
    ]


def test_a_limit_buy_holds_its_funds_and_fills_at_its_limit(alice, officer, track):
    order = alice.place("buy", "0.01", "49000")
    assert alice.wallet("USDT") == ("24359.51", "490.49", "24850")

    officer.pin("48000", "49000.01")
    track()
    assert alice.read(order)["status"] == "open"
    officer.pin("48000", "48500")
    assert alice.read(order)["status"] == "open"
    track(2)

    assert alice.read(order)["average_price"] == "49000"
    assert alice.wallet("USDT") == ("24359.51", "0", "24359.51")


def test_a_limit_sell_holds_the_quantity_and_fills_when_the_bid_reaches_it(alice, officer):
    order = alice.place("sell", "0.04", "51000")
    assert alice.wallet("BTC") == ("0.8", "0.04", "0.84")
    officer.pin("51000", "51010")

    at_once([lambda: alice.act(order, "refresh")] * 8)

    assert (alice.wallet("BTC"), alice.wallet("USDT")[2]) == (("0.8", "0", "0.8"), "26887.96")
    assert alice.get("/fills")["count"] == 1


def test_canceling_releases_the_hold_for_good(alice, officer, track):
    order = alice.place("buy", "0.01", "49000")
    assert alice.cancel(order)["status"] == "canceled"
    officer.pin("48000", "48001")
    track(2)
    assert alice.wallet("USDT") == ("24850", "0", "24850")


def test_a_cancel_review_finds_an_order_that_has_just_filled(alice, officer):
    order = alice.place("buy", "0.01", "49000")
    officer.pin("48000", "48001")
    trading.match(order["client_order_id"])
    assert refusal(alice.try_act(order, "cancel/preview")) == (409, "wrong_state")


def test_funds_held_after_the_preview_reject_the_order_and_return_its_budget(alice, officer):
    officer.limit(trader="alice", max_order_value="30000")
    market = alice.preview("buy", "0.1")
    resting = alice.place("buy", "0.45", "49000")

    assert alice.confirm(market)["status"] == "rejected"
    assert alice.used_today() == (1, "22050")
    alice.cancel(resting)
    assert alice.preview("buy", "0.1")["status"] == "preview"


def test_nothing_fills_while_the_account_is_inactive(alice, officer):
    order = alice.place("buy", "0.01", "49000")
    Account.objects.update(is_active=False)
    officer.pin("48000", "48001")

    assert alice.act(order, "refresh")["status"] == "open"
    assert alice.wallet("USDT")[1] == "490.49"


def test_a_lost_demo_id_is_recovered_by_client_id(alice, track, clock):
    order = alice.place()
    Order.objects.update(status="unknown", exchange_order_id=None, filled=None)
    PollingState.objects.update(next_check_at=clock.now)

    track()

    assert alice.read(order)["exchange_order_id"] == order["exchange_order_id"]
    assert alice.get("/fills")["count"] == 1
