import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from unittest.mock import patch

import pytest
from django.test import Client

from orders.bots.binance import public_reads
from orders.venues.exchanges import demo
from orders.venues.pacing import Busy
from sibyl.access.models import Account
from tests.bots.steps import error, let_bots_in
from tests.support.exchange import BOOK, CANDLES, Answer
from tests.venues.fake_okx import FakeOkx

HOUR = 3_600_000


def get(account, endpoint, **query):
    return Client().get(f"/binance/{account}/api/v3/{endpoint}", query)


def test_only_the_order_types_of_the_accounts_venue_are_listed(connect, officer):
    let_bots_in(connect(okx := FakeOkx()), officer)
    try:
        [market] = get("main", "exchangeInfo", symbol="BTCUSDT").json()["symbols"]
    finally:
        okx.close()

    assert market["orderTypes"] == ["MARKET", "LIMIT", "LIMIT_MAKER"]


def test_readings_and_failures_are_served_from_a_cache(live_bot, binance, clock):
    binance.closes["BTC/USDT"] = ["50000"] * 9
    binance.answer(BOOK, Answer(503))
    assert [error(get("main", "depth", symbol="BTCUSDT")) for _ in range(2)] == [(503, -1001)] * 2
    clock.advance(2)

    books = [get("main", "depth", symbol="BTCUSDT", limit=limit).json() for limit in (1, 5)]
    for limit in (1, 5):
        assert (
            len(get("main", "klines", symbol="BTCUSDT", interval="5m", limit=limit).json()) == limit
        )

    assert books[0]["bids"][0][0] == "49990"
    assert (len(binance.calls(BOOK)), len(binance.calls(CANDLES))) == (2, 1)


@pytest.mark.parametrize("is_repeated", [False, True])
def test_strangers_take_few_threads_and_none_from_the_markets_in_use(live_bot, is_repeated):
    account, released = Account.objects.get(pk="main"), threading.Event()
    lane = public_reads.PRICES if is_repeated else public_reads.OTHERS
    admitted = 16 + is_repeated

    def read(number):
        name = "the-same" if is_repeated else str(number)
        return public_reads.cached(account, name, 1, released.wait, lane)

    with ThreadPoolExecutor(admitted + 1) as threads:
        strangers = [threads.submit(read, number) for number in range(admitted + 1)]
        first = next(as_completed(strangers)).exception()
        in_use = public_reads.cached(account, "used", 1, lambda: "read", public_reads.PRICES)
        released.set()

    assert (type(first), in_use) == (Busy, "read")
    assert sum(each.exception() is None for each in strangers) == admitted


def test_demos_candles_page_by_time_and_end_at_the_present_price(alice):
    def candles(**query):
        return get("demo", "klines", symbol="BTCUSDT", interval="1h", **query).json()

    latest = candles(limit=3)
    assert [row[0] - latest[0][0] for row in latest] == [0, HOUR, 2 * HOUR]
    assert latest[-1][4] == "49995"
    assert candles(startTime=latest[0][0] - 1, limit=2) == latest[:2]
    assert candles(endTime=latest[1][0], limit=2) == latest[:2]
    long_ago = latest[0][0] - 5000 * HOUR
    assert [row[0] for row in candles(endTime=long_ago, limit=2)] == [long_ago - HOUR, long_ago]
    assert candles(startTime=0, limit=1)[0][0] == 1_577_836_800_000
    assert candles(startTime=latest[-1][0] + HOUR) == []
    assert error(get("demo", "klines", symbol="BTCUSDT", interval="1s")) == (400, -1120)


def test_tickers_do_not_tell_which_markets_are_traded(live_bot):
    live_bot.order()

    assert error(get("main", "ticker/24hr")) == (400, -1100)
    assert get("main", "ticker/24hr", symbol="BTCUSDT").json()["lastPrice"] == "50000"
    both = get("main", "ticker/bookTicker", symbols='["ETHUSDT","BTCUSDT"]').json()
    assert [row["symbol"] for row in both] == ["ETHUSDT", "BTCUSDT"]


def test_demos_candles_are_computed_once_for_repeated_requests(alice):
    with patch.object(demo, "midpoints_by_interval", wraps=demo.midpoints_by_interval) as computed:
        for _ in range(3):
            assert len(get("demo", "klines", symbol="BTCUSDT", interval="5m").json()) == 500

    assert computed.call_count == 1
