"""What each venue's errors prove, and how much of them is shown."""

import pytest

from orders.models import Order
from orders.venues.causes import safe_code
from tests.support.exchange import CANCEL, CREATE
from tests.venues import (
    fake_binance,
    fake_bitstamp,
    fake_bybit,
    fake_coinbase,
    fake_gemini,
    fake_kraken,
    fake_kucoin,
    fake_okx,
)

# For each venue: how to make an error of a code, codes that prove a rejection, and codes that do
# not. The last of those is one that no venue publishes.
CODES = {
    "binance": (
        lambda code: fake_binance.error(int(code), "No."),
        ["-1015", "-1003", "-1106", "-1002"],
        ["-1006", "-1008", "-1010", "-2011", "-9999"],
    ),
    "okx": (
        lambda code: fake_okx.order_error(code, "No."),
        ["50123", "54109", "51022", "50061", "51008_1020", "59200", "59508"],
        ["50042", "51011", "51400", "51784", "59999"],
    ),
    "bybit": (
        lambda code: fake_bybit.error(int(code), "No."),
        ["170241", "170209", "10009", "170005"],
        ["10014", "170195", "170142", "179999"],
    ),
    "kucoin": (
        lambda code: fake_kucoin.error(code, "No."),
        ["400760", "300000", "102421", "400008", "400302", "400303", "411200"],
        ["126044", "408000", "126022", "429001", "600101", "999999"],
    ),
    "kraken": (
        lambda code: fake_kraken.error(f"{code}:raw-venue-text"),
        [
            "EOrder:Rate limit exceeded",
            "ETrade:Invalid request",
            "EAPI:Permission denied",
            "EOrder:Trading agreement required",
        ],
        [
            "EService:Throttled",
            "EOrder:Unknown order",
            "ETrade:Locked",
            "EOrder:Something new",
        ],
    ),
    "coinbase": (
        lambda code: fake_coinbase.failure("UNKNOWN_FAILURE_REASON", code),
        ["PREVIEW_INVALID_LEDGER_BALANCE", "PREVIEW_TRADING_DISABLED"],
        ["PREVIEW_STOP_TRIGGERED", "INVALID_REQUEST", "PREVIEW_SOMETHING_NEW"],
    ),
    "bitstamp": (
        lambda code: fake_bitstamp.error("No.", response_code=code),
        ["500.011", "500.017", "400.067"],
        ["500.016", "400.019", "500.999"],
    ),
    "gemini": (fake_gemini.error, ["InvalidOrderType"], ["Maintenance", "SomethingNew"]),
}
VENUES = list(CODES)


def test_an_order_is_rejected_only_on_proof_and_always_shows_the_code(desk, venue, clock):
    error, proofs, others = CODES[venue.venue]
    for code in proofs + others:
        venue.answer(CREATE, error(code))
        order = desk.place(price="49000")

        assert order["status"] == ("rejected" if code in proofs else "unknown"), code
        assert f"Its code was {code}." in order["last_error"]
        assert "could not be read" not in order["last_error"]
        # Out of the way of the next order, which an unknown one would block.
        Order.objects.update(status="not_placed")
        clock.advance(100)


@pytest.mark.parametrize("venue", ["kraken"], indirect=True)
def test_a_buy_over_the_canadian_limit_is_rejected(desk, venue):
    venue.answer(CREATE, fake_kraken.error("EBM:limit exceeded:CAL"))
    order = desk.place(price="49000")
    assert (order["status"], "account is restricted" in order["last_error"]) == ("rejected", True)


@pytest.mark.parametrize("venue", ["bybit"], indirect=True)
def test_a_cancel_of_a_filled_order_says_so(desk, venue, resting):
    venue.answer(CANCEL, fake_bybit.error(170139, "Filled."))
    desk.cancel(resting)
    assert "no such open order" in str(list(Order.objects.get().events.all()))


@pytest.mark.parametrize(
    "code",
    [
        "",
        "a1b2c3d4e5f6",
        "123456789012",
        "<b>",
        "EOrder:Bad key k3y",
        "OpenSesame",
        "OPENSESAME_X",
        "4711",
    ],
)
def test_a_code_that_could_hold_a_key_is_not_shown(code):
    assert safe_code(code, ["OpenSesame", "4711", None, ""]) is None
