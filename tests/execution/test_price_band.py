"""Binance's band is around a price that Sibyl stores for a minute, and which may move meanwhile."""

import pytest

from orders.venues.streamed_quotes import stored_band_price
from tests.plans.steps import move_to
from tests.support.desk import verdict

BAND = {"multiplierUp": "1.2", "multiplierDown": "0.8", "avgPriceMins": 5}


@pytest.fixture
def band_around(binance):
    binance.more_filters = [{"filterType": "PERCENT_PRICE", **BAND}]

    def move(price):
        binance.reference_prices = {"BTC/USDT": price}

    move("50000")
    return move


@pytest.mark.parametrize(
    ("side", "market", "centre", "limit"),
    [
        ("sell", 39_000, "48000", "38900"),
        ("buy", 43_000, "49000", "39500"),
        ("buy", 61_000, "52000", "61100"),
        ("sell", 50_000, "52000", "61000"),
    ],
)
def test_an_order_inside_the_band_as_it_is_now_passes(
    band_around, live, binance, clock, side, market, centre, limit
):
    live.preview("sell", "0.01", "50000")
    clock.advance(50)
    move_to(binance, market)
    band_around(centre)

    assert live.preview(side, "0.01", limit)["risk"]["allowed"]


def test_a_stop_sells_at_once_when_the_market_falls_through_the_stored_band(
    band_around, live, binance, run
):
    live.place("buy", "0.05")
    plan = live.start("bracket", "sell", "0.05", trail_percent="2", take_profit="70000")
    move_to(binance, 52_000)
    run()
    live.preview("buy", "0.001", "49000")

    move_to(binance, 39_000)
    band_around("48000")
    run(9)

    assert live.read_plan(plan)["status"] == "completed"


def test_a_change_to_outside_the_band_as_it_is_now_leaves_the_old_order(band_around, live, clock):
    old = live.place("buy", "0.01", "45000")
    clock.advance(50)
    band_around("52000")

    new = live.confirm(live.change(old, limit_price="41000"))

    assert (verdict(new), live.read(old)["status"]) == ("circuit_breached", "open")


def test_a_failed_read_leaves_the_stored_price(band_around, live, monkeypatch):
    live.preview("buy", "0.01", "49000")
    monkeypatch.setattr("orders.venues.exchanges.binance.Binance._price", lambda *_: None)

    live.preview("buy", "0.01", "41000")

    assert stored_band_price("binance", "BTC/USDT") == 50_000
