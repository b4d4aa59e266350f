"""A size that is given as an amount of money, or as a percentage."""

import pytest

from tests.support.desk import refusal
from tests.support.exchange import BOOK, CREATE


def sized(desk, side="buy", price=None, **size):
    return desk.try_preview(side, None, price, **size)


@pytest.mark.parametrize(
    ("side", "price", "size", "quantity"),
    [
        ("buy", None, {"quote_amount": "500"}, "0.01"),
        ("sell", None, {"quote_amount": "500"}, "0.01"),
        ("buy", "30000", {"quote_amount": "500"}, "0.01666"),
        # 24,850 USDT, less room for the fee of 0.1%.
        ("buy", None, {"percent": "100"}, "0.4965"),
        ("buy", "25000", {"percent": "25"}, "0.24825"),
        ("sell", None, {"percent": "50"}, "0.42"),
    ],
)
def test_it_becomes_a_quantity_rounded_down_that_the_phrase_shows(
    alice, side, price, size, quantity
):
    order = sized(alice, side, price, **size).json()

    assert (order["quantity"], order["confirmation"]) == (
        quantity,
        f"{side.upper()} {quantity} BTC",
    )
    assert order.items() >= size.items()


def test_all_the_free_funds_can_be_spent(alice, officer):
    officer.limit(trader="alice", max_order_value="30000", approval_above="30000")
    assert alice.confirm(sized(alice, percent="100").json())["status"] == "filled"
    assert alice.wallet("USDT")[0] == "0.175"


def test_a_share_of_a_position_leaves_out_what_other_orders_sell(alice):
    alice.place("sell", "0.04", "51000")
    assert sized(alice, "sell", percent="100").json()["quantity"] == "0.8"


def test_a_share_of_a_position_is_never_of_the_houses_coins(shared, binance):
    assert refusal(sized(shared, "sell", percent="100")) == (422, "below_minimum")
    shared.act(shared.place(quantity="0.02"), "reconcile")
    assert 0 < float(sized(shared, "sell", percent="100").json()["quantity"]) <= 0.02


def test_an_amount_walks_the_book_that_the_review_reads_anyway(live, binance):
    binance.levels["BTC/USDT"] = ([("49990", "9")], [("50000", "0.01"), ("50100", "9")])
    assert sized(live, quote_amount="1001").json()["quantity"] == "0.02"
    assert len(binance.calls(BOOK)) == 1


@pytest.mark.parametrize(
    "size",
    [{}, {"quote_amount": "5", "percent": "5"}, {"percent": "100.1"}, {"percent": "0"}],
    ids=str,
)
def test_it_takes_exactly_one_size(alice, size):
    assert refusal(sized(alice, **size)) == (422, "invalid_input")
    assert refusal(alice.try_preview(quote_amount="500")) == (422, "invalid_input")


@pytest.mark.parametrize("amount", ["0.01", "2"])
def test_too_little_is_refused(alice, amount):
    assert refusal(sized(alice, quote_amount=amount)) == (422, "below_minimum")


def test_a_repeat_at_another_price_is_the_same_order(live, binance, officer):
    officer.limit("crypto", trader="alice", require_confirmation=False)
    terms = live.terms(quantity=None, quote_amount="500")
    first = live.post("/orders", **terms)
    binance.book["BTC/USDT"] = ("40000", "40001")

    assert live.post("/orders", **terms)["id"] == first["id"]
    other = live.request("POST", "/orders", terms | {"quote_amount": "501"})
    assert (refusal(other), len(binance.calls(CREATE))) == ((409, "key_reused"), 1)


def test_changing_the_price_keeps_the_quantity(alice):
    old = alice.confirm(sized(alice, price="40000", quote_amount="400").json())
    new = alice.change(old, limit_price="20000")
    assert (new["quantity"], new["quote_amount"]) == ("0.01", None)


@pytest.mark.parametrize("side", ["buy", "sell"])
def test_slippage_is_measured_from_the_midpoint_at_admission(alice, officer, side):
    order = alice.preview(side)
    assert (order["arrival_price"], order["slippage_bps"]) == (None, None)
    officer.pin("49995", "50005")

    order = alice.confirm(order)

    assert (order["arrival_price"], order["slippage_bps"]) == ("50000", "1")


def test_a_better_price_is_slippage_below_zero(alice, officer, track):
    order = alice.place(price="49000")
    officer.pin("48000", "48010")
    track(2)
    assert alice.read(order)["slippage_bps"] == "-199"


def test_past_the_days_previews_a_share_of_the_position_is_still_an_exit(alice, settings):
    alice.preview()
    settings.SIBYL_PREVIEWS_PER_DAY = 1
    assert sized(alice, "sell", percent="10").status_code == 200
    assert refusal(sized(alice, "sell", quote_amount="1e9")) == (429, "too_many_previews")
