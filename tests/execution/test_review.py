import json

import pytest

from orders.models import Order
from sibyl.access.models import Account
from tests.support.desk import refusal, verdict
from tests.support.exchange import ACCOUNT, BOOK, CREATE, TICKER, Answer

PREVIEW = "/exchange-orders/preview"


def test_a_preview_shows_the_order_and_reserves_nothing(alice, clock):
    order = alice.preview("buy", "0.010")

    assert (order["status"], order["notional"]) == ("preview", "500")
    assert (order["confirmation"], order["expires_at"]) == ("BUY 0.01 BTC", clock.after(60))
    assert order["risk"]["allowed"]
    daily = next(check for check in order["risk"]["checks"] if check["name"] == "daily_value")
    assert (daily["result"], daily["limit"], daily["used"]) == ("passed", "100000", "0")
    assert alice.used_today() == (0, "0")
    assert alice.wallet("USDT") == ("24850", "0", "24850")


def test_a_live_accounts_phrase_names_it(live):
    assert live.preview()["confirmation"] == "BUY 0.01 BTC ON MAIN"


def test_the_same_key_returns_the_stored_order_for_good(alice, clock):
    order = alice.place(idempotency_key="the-same-key")
    clock.advance(days=400)
    Account.objects.update(is_active=False)

    assert alice.preview(quantity="0.0100", idempotency_key="the-same-key") == order


def test_the_same_key_with_another_order_is_a_conflict(alice, bob):
    alice.preview(idempotency_key="the-same-key")

    other = alice.try_preview(quantity="0.02", idempotency_key="the-same-key")
    assert refusal(other) == (409, "key_reused")
    assert bob.preview(quantity="0.02", idempotency_key="the-same-key")["status"] == "preview"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"quantity": "NaN"}, "quantity: Enter a number"),
        ({"quantity": float("nan")}, "quantity: Enter a number"),
        ({"quantity": float("inf")}, "quantity: Enter a number"),
        ({"quantity": "1e400"}, "at most 18 digits"),
        ({"quantity": "-0.01"}, "above zero"),
        ({"quantity": 0}, "above zero"),
        ({"quantity": True}, "Enter a number"),
        ({"quantity": "1,000"}, "Enter a number"),
        ({"symbol": "NOPE/USDT"}, "no active spot market NOPE/USDT"),
        ({"symbol": "BTCUSDT"}, "such as BTC/USDT"),
        ({"limit_price": "50000"}, "A market order takes no limit price"),
        ({"order_type": "limit"}, "needs a limit price"),
        ({"order_type": "limit", "limit_price": 0}, "limit_price: Enter a number above zero"),
        ({"order_type": "stop"}, "order_type:"),
        ({"side": "hold"}, "side:"),
        ({"idempotency_key": "short"}, "idempotency_key:"),
        ({"idempotency_key": "k" * 101}, "idempotency_key:"),
        ({"idempotency_key": "a null \x00"}, "idempotency_key:"),
        ({"idempotency_key": "half a pair \ud800"}, "idempotency_key:"),
        ({"params": {"reduceOnly": True}}, "params: There is no such field"),
        ({"quantity": "0.012349"}, "Use 0.01234 or 0.01235"),
        ({"quantity": "0.000001"}, "Use 0.00001."),
        ({"side": "sell", "quantity": "0.00008"}, "worth 3.9992 USDT; the market's minimum is 5"),
        ({"quantity": "0.5"}, "needs 25,025 USDT, with 0.1% to spare; 24,850 is free"),
        ({"side": "sell", "quantity": "0.85"}, "needs 0.85 BTC; 0.84 is free"),
    ],
)
def test_bad_input_gets_a_clear_error_and_stores_nothing(alice, change, words):
    response = alice.request("POST", PREVIEW, alice.terms() | change)

    assert response.status_code == 422
    assert words in response.json()["detail"]
    assert not Order.objects.exists()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("{", (422, "invalid_json")),
        (b"\xff\xfe\xfd", (422, "invalid_json")),
        ("[" * 30_000, (422, "invalid_json")),
        ('{"side": "buy", "side": "sell"}', (422, "invalid_json")),
        ('{"quantity": 1e99999999999999999999}', (422, "invalid_json")),
        ("[]", (422, "invalid_input")),
        ("", (422, "invalid_input")),
        (json.dumps({"symbol": "x" * 65_536}), (413, "body_too_large")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_gets_a_clear_error(alice, body, expected):
    assert refusal(alice.request("POST", PREVIEW, body)) == expected


def test_a_json_number_loses_no_digit(alice):
    def with_number(number):
        return json.dumps(alice.terms(quantity="N")).replace('"N"', number)

    assert alice.ok("POST", PREVIEW, with_number("1e-2"))["quantity"] == "0.01"
    off_step = alice.request("POST", PREVIEW, with_number("0.100000000000000001"))
    assert refusal(off_step) == (422, "invalid_step")
    assert refusal(alice.request("POST", PREVIEW, with_number("1e400"))) == (422, "invalid_input")


def test_letter_case_does_not_matter(alice):
    order = alice.on("Demo").preview("BUY", symbol="btc/usdt", order_type="Market")
    assert (order["connection_id"], order["side"], order["symbol"]) == ("demo", "buy", "BTC/USDT")


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"symbol": "ETH/USDT", "price": "49000.10"}, "Use 49,000.00 or 49,000.25"),
        ({"symbol": "SOL/USDT", "side": "sell", "quantity": "1"}, "needs 1 SOL; 0 is free"),
        ({"symbol": "DOGE/USDT", "quantity": "1001"}, "the market's maximum is 1,000 DOGE"),
        ({"symbol": "PEPE/USDT", "quantity": "5"}, "takes no market orders"),
        ({"price": "9000000.01"}, "the market's maximum is 9,000,000 USDT"),
        ({"quantity": "19.9"}, "needs 1,004,950 USDT, with 1% to spare"),
    ],
)
def test_an_exchanges_own_rules_are_checked(live, terms, words):
    response = live.try_preview(**terms)
    assert (response.status_code, words in response.json()["detail"]) == (422, True)


def test_a_halted_market_is_refused(live, binance):
    binance.halted.add("BTC/USDT")
    assert refusal(live.try_preview()) == (422, "unknown_market")


@pytest.mark.parametrize(("route", "price"), [(TICKER, "49000"), (BOOK, None), (ACCOUNT, None)])
@pytest.mark.parametrize("answer", [Answer(500), Answer(body={}), Answer(body=b"<html>")])
def test_a_failed_read_is_a_502_and_stores_nothing(live, binance, route, price, answer):
    binance.answer(route, answer)
    assert live.try_preview(price=price).status_code == 502
    assert not Order.objects.exists()


@pytest.mark.parametrize("bid", ["0", None])
def test_a_market_sell_without_a_bid_is_refused(live, binance, bid):
    binance.book["BTC/USDT"] = (bid, "50000")

    order = live.place("sell")

    assert (order["status"], verdict(order)) == ("blocked", "no_reference_price")
    assert order["notional"] is None
    assert not binance.calls(CREATE)


def test_other_quote_assets_are_valued_at_the_venues_price(live):
    live.place("buy", "1", "0.05", "ETH/BTC")
    assert live.used_today() == (1, "2500")
    live.place("buy", "0.001", "2000000", "BTC/TRY")
    assert live.used_today() == (2, "2550")
    assert verdict(live.place("buy", "0.001", "250000", "BTC/BRL")) == "no_reference_price"


def test_the_price_that_a_band_refusal_advises_passes(alice, officer):
    officer.pin("66799.47", "66799.48")
    assert "68,135.46 or less" in alice.preview(price="70000")["risk"]["message"]
    assert verdict(alice.preview(price="68135.46")) == "allowed"
