"""Noticing a fill among many open orders by polling alone, in real time."""

import time
from itertools import pairwise

from benchmarks.report import Row, duration
from benchmarks.resting import TimedBinance, resting_orders
from benchmarks.sites import Site
from tests.support.desk import eventually
from tests.support.exchange import FILLS, LIST, READ

# Seconds after the tracker last listed the open orders. The first is the worst moment to fill.
PHASES = [0, 7, 14]
TARGET_SECONDS = 25


def measure(quick: bool) -> list[Row]:
    count, phases = (50, PHASES[-1:]) if quick else (1000, PHASES)
    # Discovery makes requests of its own, and could see a fill before the tracker does.
    with resting_orders(count, discovery=False, SIBYL_STREAMS="false") as (site, binance):
        started, listings = time.monotonic(), len(binance.times[LIST])
        if phases[0] == 0:
            eventually(lambda: len(binance.times[LIST]) > listings)
        waits = [_time_a_fill(site, binance, phase) for phase in phases]
        every = (at for kind in (LIST, READ, FILLS) for at in binance.times[kind])
        asked = sorted(at for at in every if at > started)
        assert all(b - a > 0.95 for a, b in pairwise(asked)), "It asked over once a second."

    worst = max(waits)
    return [
        Row(
            f"Noticing a fill among {count:,} open orders by polling, the worst of {len(waits)}",
            f"{duration(worst)}, with {len(asked)} status requests in all",
            f"up to {count:,} s at one order a second (computed)",
            f"1/{count / worst:.0f}",
            f"within {TARGET_SECONDS} s",
            worst <= TARGET_SECONDS,
        )
    ]


def _time_a_fill(site: Site, binance: TimedBinance, phase: int) -> float:
    time.sleep(max(binance.times[LIST][-1] + phase - time.monotonic(), 0))
    resting = binance.open_orders()
    order = resting[len(resting) // 2]
    binance.add_fill(order, order.quantity)
    filled_at = time.monotonic()

    def is_noticed() -> bool:
        filled = site.trader.get("/exchange-orders/monitor?status=filled")["items"]
        return order.id in [each["exchange_order_id"] for each in filled]

    eventually(is_noticed, seconds=120)
    return time.monotonic() - filled_at
