"""A one-step limit order at a distant venue, beside ccxt's bare `create_order`."""

import time
from contextlib import closing
from dataclasses import replace
from statistics import median

import ccxt

from benchmarks.load import Timings, one_step_order
from benchmarks.report import Row, medians
from benchmarks.resting import TimedBinance, at_loopback, has_live_stream, ticking
from benchmarks.sites import new_site, postgres_urls
from tests.support.desk import eventually
from tests.support.exchange import API_KEY, API_SECRET

DISTANCE_SECONDS = 0.05
# Slow enough for Binance's limit on one account's orders.
GAP_SECONDS = 0.45
WARM_UP = 8
# Every market at Binance has such a band, whose price takes requests of its own.
BAND = {
    "filterType": "PERCENT_PRICE",
    "multiplierUp": "5",
    "multiplierDown": "0.2",
    "avgPriceMins": 5,
}


def measure(quick: bool) -> list[Row]:
    count = 5 if quick else 50
    rows = [_orders("SQLite", count, with_streams=each) for each in (True, False)]
    with postgres_urls(2) as urls:
        for url, each in zip(urls, (True, False), strict=True):
            rows.append(_orders("PostgreSQL", count, with_streams=each, DATABASE_URL=url))
    return rows


def _orders(database: str, count: int, *, with_streams: bool, **env: str) -> Row:
    with (
        closing(TimedBinance()) as binance,
        closing(TimedBinance()) as another,
        new_site("binance", SIBYL_STREAMS=str(with_streams), **at_loopback(binance), **env) as site,
        ticking(binance, ["BTC/USDT"]),
    ):
        binance.more_filters, binance.reference_prices = [BAND], {"BTC/USDT": "50000"}
        site.call("furnish", "keep_only_main")
        site.call("furnish", "waive_confirmation")
        site.serve().trader.get("/accounts/main/quote?symbol=BTC/USDT")
        if with_streams:
            eventually(lambda: has_live_stream(site, "orders", "main"))
            eventually(lambda: has_live_stream(site, "quotes", "binance"))
        client = _bare_client(another)
        binance.delay_seconds = another.delay_seconds = DISTANCE_SECONDS
        ours, bare, requests = Timings(), [], []
        for _ in range(WARM_UP + count):
            time.sleep(GAP_SECONDS)
            before = len(binance.requests)
            ours.run(site, [one_step_order(site)])
            requests.append(len(binance.requests) - before)
            time.sleep(GAP_SECONDS)
            started = time.perf_counter()
            client.create_order("BTC/USDT", "limit", "buy", 0.0002, 40_000)
            bare.append(time.perf_counter() - started)

    name = f"One-step limit order, 50 ms away, {'with' if with_streams else 'without'} streams"
    timed = (ours.without_errors()[WARM_UP:], bare[WARM_UP:])
    row, made = (
        medians(f"{name}, {database}", *timed, 1.25 if with_streams else 2.5),
        median(requests),
    )
    return replace(
        row,
        sibyl=f"{row.sibyl}, venue requests: {made:.0f}",
        target=row.target + ", one request" * with_streams,
        is_met=row.is_met and (made == 1 or not with_streams),
    )


def _bare_client(binance: TimedBinance) -> ccxt.binance:
    options = {"fetchMarkets": {"types": ["spot"]}, "fetchMargins": False}
    keys = {"apiKey": API_KEY, "secret": API_SECRET}
    client = ccxt.binance(keys | {"enableRateLimit": False, "options": options})
    client.has["fetchCurrencies"] = False
    client.urls["api"] = dict.fromkeys(["public", "private"], f"{binance.url}/api/v3")
    client.load_markets()
    return client
