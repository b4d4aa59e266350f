"""From the quote that reaches a take-profit, among many working plans, to its first request."""

import time
from contextlib import closing
from decimal import Decimal
from statistics import median
from typing import Any

from benchmarks.report import Row, duration
from benchmarks.resting import TimedBinance, at_loopback, has_live_stream, ticking
from benchmarks.sites import new_site, postgres_urls
from tests.support.desk import Desk, eventually
from tests.support.exchange import CANCEL

# Slow enough for Binance's limit on one account's orders.
GAP_SECONDS = 0.9
BID = 49_990


def measure(quick: bool) -> list[Row]:
    count, timed = (10, 4) if quick else (200, 30)
    rows = [_take_profits("SQLite", count, timed)]
    with postgres_urls(1) as [url]:
        return [*rows, _take_profits("PostgreSQL", count, timed, DATABASE_URL=url)]


def _take_profits(database: str, count: int, timed: int, **env: str) -> Row:
    with (
        closing(TimedBinance()) as binance,
        new_site("binance", **at_loopback(binance), **env) as site,
        ticking(binance, ["BTC/USDT"]),
    ):
        site.call("furnish", "keep_only_main")
        trader = site.serve().trader
        targets = [BID + 100 + number for number in range(count + timed)]
        plans = [_protect(trader, target) for target in targets]
        eventually(lambda: len(binance.open_orders()) == len(plans), 300)
        eventually(lambda: has_live_stream(site, "quotes", "binance"))
        time.sleep(15)
        used, started = site.processor_seconds(), time.monotonic()
        time.sleep(10)
        idle = (site.processor_seconds() - used) / (time.monotonic() - started)
        seconds = [_reach(binance, target) for target in targets[:timed]]
        eventually(lambda: trader.read_plan(plans[timed - 1])["status"] == "completed")
        assert len(binance.open_orders()) == count

    return Row(
        f"From the quote to a take-profit's first request, with {count} plans, {database}",
        f"{duration(median(seconds))}, at worst {duration(max(seconds))}; "
        f"{idle:.0%} of a core while they wait",
        "",
        "",
        "250 ms",
        median(seconds) <= 0.25,
    )


def _protect(trader: Desk, target: int) -> dict[str, Any]:
    # Each has a quantity of its own, or the gate would refuse it as a duplicate.
    quantity = str(Decimal(target - BID) / 100_000)
    plan = trader.start("bracket", "sell", quantity, take_profit=str(target), stop_loss="40000")
    assert plan["status"] == "working", plan["detail"]
    return plan


def _reach(binance: TimedBinance, bid: int) -> float:
    time.sleep(GAP_SECONDS)
    cancels, ask = len(binance.times[CANCEL]), str(Decimal(bid) + 10)
    binance.book["BTC/USDT"] = (str(bid), ask)
    binance.markets["BTC/USDT"] = (*binance.markets["BTC/USDT"][:2], str(bid), ask)
    reached_at = time.monotonic()
    binance.streams.tick("BTC/USDT", str(bid), ask)
    eventually(lambda: len(binance.times[CANCEL]) > cancels)
    return binance.times[CANCEL][cancels] - reached_at
