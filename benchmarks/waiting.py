"""Confirming while many pages and programs wait and markets tick, beside an idle server."""

import asyncio
import itertools
import multiprocessing
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from types import SimpleNamespace

import aiohttp

from benchmarks.load import Request, Timings, confirmations
from benchmarks.report import Row, medians
from benchmarks.resting import at_loopback, ticking
from benchmarks.sites import Site, new_site
from tests.support.desk import eventually
from tests.venues.fake_binance import FakeBinance

WAITERS, OTHER_TRADERS = 200, 18
MARKETS = [f"C{number}X/USDT" for number in range(50)]
# What a ticket asks for again after an event, and how many seconds it then waits.
TICKET_PARTS = {"/recent/": 2, "/tracking/": 5, "/chart/": 5}
# Longer than a page's stream looks back.
SETTLE_SECONDS = 3.5


def measure(quick: bool) -> list[Row]:
    rounds, each = (1, 50) if quick else (4, 150)
    # The timed client has a process to itself, so that the load's own work does not hold it up.
    with (
        multiprocessing.get_context("spawn").Pool(1) as client,
        closing(FakeBinance()) as binance,
        new_site("instant", **at_loopback(binance)) as site,
    ):
        binance.markets |= dict.fromkeys(MARKETS, ("0.01", "0.001", "99.99", "100"))
        binance.book |= dict.fromkeys(MARKETS, ("99.99", "100"))
        others = site.call("furnish", "add_watchers", OTHER_TRADERS)
        own = {"token": site.trader.token, "cookie": site.cookie}
        site.serve()
        for symbol in MARKETS:
            site.trader.get(f"/accounts/busy/quote?symbol={symbol}")
        eventually(lambda: binance.streams.quoted >= {*MARKETS})

        def confirm(requests: list[Request]) -> list[float]:
            time.sleep(SETTLE_SECONDS)
            return client.apply(_timed, (site.port, requests))

        confirm(confirmations(site, each))
        idle, usual, worst = [], [], []
        for _ in range(rounds):
            idle += confirm(confirmations(site, each))
            for users, timed in (([own, own, *others], usual), ([own], worst)):
                requests = confirmations(site, each)
                with ticking(binance, MARKETS), _waiting(site, users):
                    timed += confirm(requests)

    name = f"Confirm, while {WAITERS} wait for events and {len(MARKETS)} markets tick"
    return [
        medians(f"{name}; a tenth of them see the order", usual, idle, 1.25),
        medians(f"{name}; all of them see the order", worst, idle, None),
    ]


def _timed(port: int, requests: list[Request]) -> list[float]:
    site = SimpleNamespace(port=port, processor_seconds=float)
    return Timings().run(site, requests).without_errors()


@contextmanager
def _waiting(site: Site, users: Sequence[dict[str, str]]) -> Iterator[None]:
    """Half are tickets, a quarter event streams and a quarter long polls."""
    done, failures = threading.Event(), []

    async def run() -> None:
        async with aiohttp.ClientSession(
            site.url, connector=aiohttp.TCPConnector(limit=0), raise_for_status=True
        ) as http:
            kinds = [_ticket, _ticket, _event_stream, _long_poll]
            tasks = [
                asyncio.create_task(kinds[number * 4 // WAITERS](http, user, number))
                for number, user in zip(range(WAITERS), itertools.cycle(users))
            ]
            await asyncio.to_thread(done.wait)
            failures.extend(task for task in tasks if task.done())
            for task in tasks:
                task.cancel()

    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert not failures, failures[0]


async def _ticket(http: aiohttp.ClientSession, user: dict[str, str], number: int) -> None:
    market = {"market": f"busy {MARKETS[number % len(MARKETS)]}"}
    cookie, changed = {"Cookie": user["cookie"]}, asyncio.Event()

    async def refresh(path: str, seconds: int) -> None:
        """As a page does while events keep coming."""
        while await changed.wait():
            await _read(await http.get(path, headers=cookie))
            await asyncio.sleep(seconds)

    async with (
        asyncio.TaskGroup() as parts,
        http.get("/live/", params=market, headers=cookie) as stream,
    ):
        for path, seconds in TICKET_PARTS.items():
            parts.create_task(refresh(f"{path}?account=busy&symbol={MARKETS[0]}", seconds))
        async for line in stream.content:
            if line.startswith(b"event: change"):
                changed.set()
                changed.clear()
        raise ConnectionError("The stream ended.")


async def _event_stream(http: aiohttp.ClientSession, user: dict[str, str], number: int) -> None:
    await _read(await http.get("/api/v1/events/stream", headers=_bearer(user)))


async def _long_poll(http: aiohttp.ClientSession, user: dict[str, str], number: int) -> None:
    query = {"wait": 25}
    while True:
        async with http.get("/api/v1/events", params=query, headers=_bearer(user)) as response:
            query["after"] = (await response.json())["cursor"]


async def _read(response: aiohttp.ClientResponse) -> None:
    async with response:
        async for _ in response.content.iter_any():
            pass


def _bearer(user: dict[str, str]) -> dict[str, str]:
    return {"Authorization": f"Bearer {user['token']}"}
