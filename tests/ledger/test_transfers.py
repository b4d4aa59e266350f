"""Coins that move between the firm's accounts, or to another wallet and back."""

from contextlib import closing

import pytest

from tests.support.books import balances, breaks, holdings, record, set_price, totals, try_explain
from tests.support.desk import verdict
from tests.venues.fake_okx import FakeOkx

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_pacing", "the_books_verify")]


@pytest.fixture
def live(holder):
    return holder


@pytest.fixture
def other(connect, kraken, live, settle):
    kraken.balances = {"USDT": "100"}
    desk = connect(kraken, name="other", members=["alice", "bob"])
    settle()
    return desk


@pytest.mark.parametrize(
    ("lists", "how"),
    [
        ("both", "by its id"),
        ("both", "recorded at once"),
        ("both", "recorded at once, without the fee"),
        ("both", "recorded later"),
        ("neither", "recorded at once"),
        ("neither", "explained"),
        ("neither", "explained at the far end"),
        ("source", "explained at the far end"),
        ("source", "recorded later"),
        ("destination", "explained"),
    ],
)
def test_the_cost_follows_the_coins(live, other, binance, kraken, officer, settle, lists, how):
    binance.may_list_movements = lists in ("both", "source")
    kraken.may_list_movements = lists in ("both", "destination")
    terms = {"asset": "BTC", "to_connection_id": "other"}
    binance.withdraw("BTC", "0.079", fee="0.001", transaction_id="0xF00D")
    if how.startswith("recorded at once"):
        record(officer, "transfer", quantity="0.079" if "fee" in how else "0.08", **terms)
    settle(10)
    kraken.deposit("BTC", "0.079", transaction_id="f00d" * (how == "by its id"))
    settle(10)
    if how == "recorded later":
        record(officer, "transfer", quantity="0.079", **terms)
    elif how == "explained":
        try_explain(officer, "transfer", to_connection_id="other")
    elif how == "explained at the far end":
        try_explain(officer, "transfer", "other", from_connection_id="main")
    settle(10)

    [coins] = (each for each in officer.get("/portfolio")["items"] if each["asset"] == "BTC")
    assert coins["quantity"] == "0.079"
    assert (holdings(live)["alice", "BTC"], breaks(officer)) == ("0", [])
    assert holdings(other, "quantity", "cost")["alice", "BTC"] == ("0.079", "3950.00740625")
    assert (totals(live), totals(other)) == (balances(binance), balances(kraken))


def test_coins_in_transit_stay_in_the_firms_totals(live, other, binance, officer, settle):
    before = officer.get("/portfolio")
    binance.withdraw("BTC", "0.08")
    record(officer, "transfer", asset="BTC", quantity="0.08", to_connection_id="other")
    settle(10)

    during = officer.get("/portfolio")
    assert (during["value"], during["profit_today"]) == (before["value"], before["profit_today"])
    [coins] = (item for item in during["items"] if item["asset"] == "BTC")
    assert {a["in_transit_to"]: a["quantity"] for a in coins["accounts"]}["other"] == "0.08"


def test_a_cost_that_is_entered_later_follows_a_transfer(connect, binance, kraken, officer, settle):
    binance.balances, kraken.balances = {"ETH": "4"}, {}
    _, other = connect(binance), connect(kraken, name="other")
    settle()
    binance.withdraw("ETH", "1", transaction_id="aa")
    kraken.deposit("ETH", "1", transaction_id="aa")
    settle(10)
    assert holdings(other, "cost") == {("alice", "ETH"): None}

    record(officer, "opening", asset="ETH", quantity="4", cost="6000")
    settle(1)

    assert holdings(other, "cost") == {("alice", "ETH"): "1500"}


def test_a_transfer_over_several_days_keeps_its_price_and_each_days_profit(
    live, other, binance, kraken, officer, settle
):
    officer.limit("crypto", max_daily_loss="5000")
    binance.withdraw("BTC", "0.08")
    record(officer, "transfer", asset="BTC", quantity="0.08", to_connection_id="other")
    settle()
    for venue in (binance, kraken):
        set_price(venue, "BTC/USDT", "55000")
    settle(7, 4 * 3600)
    settle()
    assert (officer.get("/portfolio")["profit_today"], verdict(live.preview())) == ("0", "allowed")

    kraken.deposit("BTC", "0.08")
    settle(10)

    assert holdings(other)["alice", "BTC"] == "0.08"
    assert officer.get("/portfolio")["profit_today"] == "0"


def test_a_listed_round_trip_to_the_funding_wallet_keeps_owner_and_cost(connect, bob, settle):
    with closing(FakeOkx()) as okx:
        okx.balances = {"USDT": "50000"}
        desk = connect(okx, members=["alice", "bob"])
        desk.place("buy", "0.08")
        settle()
        before = holdings(desk, "quantity", "cost")
        okx.withdraw("BTC", "0.08")
        settle(10)
        assert holdings(desk)["alice", "BTC"] == "0"

        for quantity in ("0.03", "0.06"):
            okx.deposit("BTC", quantity)
            settle(10)

        assert holdings(desk, "quantity", "cost") == before | {(None, "BTC"): ("0.01", None)}
        assert breaks(desk) == []


def test_a_canceled_withdrawal_gives_owner_and_cost_back(live, binance, settle):
    move = binance.withdraw("BTC", "0.07", fee="0.001", state="pending")
    settle(10)
    assert holdings(live)["alice", "BTC"] == "0.009"

    binance.settle(move, "canceled")
    settle(10)

    assert holdings(live, "quantity", "cost")["alice", "BTC"] == ("0.08", "4000.0075")
    assert breaks(live) == []
