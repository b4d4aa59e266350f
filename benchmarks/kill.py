"""The kill switch over many open orders, beside as many bare cancels."""

import time
from math import ceil

from benchmarks.report import Row, duration, medians, note, profile
from benchmarks.resting import TimedBinance, TimedCoinbase, TimedExchange, TimedOkx, resting_orders
from benchmarks.sites import Site
from tests.support.desk import eventually
from tests.support.exchange import CANCEL

DISTANT_SECONDS = 0.05
NAMES = {TimedBinance: "Binance", TimedCoinbase: "Coinbase", TimedOkx: "OKX"}
BATCH_SIZES = {TimedBinance: 1, TimedCoinbase: 50, TimedOkx: 20}


def measure(quick: bool) -> list[Row]:
    """With its burst unspent Binance's limit never binds, so that row shows Sibyl's overhead."""
    return [
        *_rows(quick, has_burst=True),
        _rows(quick, has_burst=False)[0],
        *(_rows(quick, has_burst=True, delay=DISTANT_SECONDS, at=venue)[0] for venue in NAMES),
        _profile(quick),
    ]


def _profile(quick: bool) -> Row:
    count = 10 if quick else 200
    with resting_orders(count + 1) as (site, _):
        site.close()
        return profile("One cancel of a kill", site.call("phases", "cancel", count))


def _rows(
    quick: bool, has_burst: bool, delay: float = 0, at: type[TimedExchange] = TimedBinance
) -> list[Row]:
    count, rounds, patience = (20, 1, 3) if quick else (500, 1 if delay else 2, 30)
    ours, bare, no_burst = [], [], "" if has_burst else "1"
    for rounds_left in reversed(range(rounds)):
        with resting_orders(count, at=at, BENCH_NO_BURST=no_burst) as (site, venue):
            venue.delay_seconds, idle = delay, site.processor_seconds()
            started = time.monotonic()
            kill_id = site.officer.freeze(cancel_open_orders=True)["kill_id"]
            ours.append(_last_cancel(venue, ceil(count / BATCH_SIZES[at])) - started)
            used = (site.processor_seconds() - idle) / count
            if not rounds_left:
                cleared = _time_to_clear(site, kill_id, started, patience)
            # Its tracker would take the processor from the baseline.
            site.close()

            for order in venue.orders:
                order.state = "open"
            venue.times.clear()
            run = site.call("bare_cancels", "cancel", [order.id for order in venue.orders])
            bare.append(_last_cancel(venue, count) - run["started"])

    allowance = f"{1 / run['cost']:.0f} a second after a burst of {run['burst'] / run['cost']:.0f}"
    distance = f", {duration(delay)} away" if delay else ""
    name = f"Kill switch over {count} open orders at {NAMES[at]}"
    at_most = 0.15 if delay else None
    return [
        medians(f"{name}, to the last cancel, at {allowance}{distance}", ours, bare, at_most),
        note(f"{name}, until it says clear", cleared),
        note(f"{name}: the server's processor time for each", duration(used)),
    ]


def _last_cancel(venue: TimedExchange, requests: int) -> float:
    eventually(lambda: len(venue.times[CANCEL]) >= requests, seconds=300)
    assert len(venue.times[CANCEL]) == requests
    assert not venue.open_orders()
    return max(venue.times[CANCEL])


def _time_to_clear(site: Site, kill_id: str, started: float, patience: int) -> str:
    deadline = time.monotonic() + patience
    while not (report := site.officer.get(f"/kills/{kill_id}"))["clear"]:
        if time.monotonic() > deadline:
            so_far = f"{report['counts']['canceled']} confirmed canceled"
            return f"not yet after {duration(time.monotonic() - started)}: {so_far}"
        time.sleep(1)
    return duration(time.monotonic() - started)
