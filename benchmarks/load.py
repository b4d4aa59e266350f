"""Timed requests over connections that stay open, from a client that itself costs little."""

import itertools
import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection, HTTPException
from threading import Barrier
from urllib.parse import urlencode

from benchmarks.sites import Site

FORM = "application/x-www-form-urlencoded"
WARM_UP = 2
# A request that is slow enough to use this up needs no more rounds to show it.
ENOUGH_SECONDS = 3
# Orders differ by these, so that the duplicate check runs, and passes.
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    # None for a page.
    body: bytes | None
    # The order's status in the reply, or words on the page.
    expected: str

    def is_done_in(self, reply: bytes) -> bool:
        if self.body is None:
            return self.expected in reply.decode()
        return json.loads(reply)["status"] == self.expected


@dataclass
class Timings:
    each: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    elapsed: float = 0
    # The server's, over all rounds.
    processor_seconds: float = 0

    @property
    def per_second(self) -> float:
        return len(self.each) / self.elapsed

    def without_errors(self) -> list[float]:
        assert not self.errors, self.errors[0]
        return self.each

    def run(self, site: Site, requests: Sequence[Request], clients: int = 1) -> "Timings":
        """Add a round. Each client sends the next request as soon as it has its last reply."""
        waiting, starts = iter(requests), []
        together = Barrier(clients, lambda: starts.append(time.perf_counter()), timeout=60)

        def client(_: int) -> None:
            with closing(HTTPConnection("127.0.0.1", site.port, timeout=60)) as connection:
                connection.connect()
                together.wait()
                for request in waiting:
                    self._send(connection, request)

        self.processor_seconds -= site.processor_seconds()
        with ThreadPoolExecutor(clients) as threads:
            list(threads.map(client, range(clients)))
        self.elapsed += time.perf_counter() - starts[0]
        self.processor_seconds += site.processor_seconds()
        return self

    def _send(self, connection: HTTPConnection, request: Request) -> None:
        method, started = "POST" if request.body else "GET", time.perf_counter()
        try:
            connection.request(method, request.path, request.body, request.headers)
            response = connection.getresponse()
            reply = response.read()
        except (OSError, HTTPException) as error:
            connection.close()
            self.errors.append(f"{request.path}: {error!r}")
            return
        took = time.perf_counter() - started
        if response.status == 200 and request.is_done_in(reply):
            self.each.append(took)
        else:
            self.errors.append(f"{request.path}: {response.status} {reply[:2000]!r}")


def in_turns(
    sites: Sequence[Site], work: Callable[[Site, int], list[Request]], rounds: int, each: int
) -> list[list[float]]:
    timings = {site: Timings() for site in sites}
    for site in sites:
        Timings().run(site, work(site, WARM_UP)).without_errors()
    for _ in range(rounds):
        for site in sites:
            timings[site].run(site, work(site, each))
        if timings[sites[0]].elapsed > ENOUGH_SECONDS:
            break
    return [timings[site].without_errors() for site in sites]


def confirmations(site: Site, count: int, account: str = "main") -> list[Request]:
    """Preview this many buys: on Demo at market, and elsewhere at a limit where they rest."""
    desk, numbers = site.trader.on(account), itertools.islice(_numbers, count)
    if account == "demo":
        status = "filled"
        orders = [desk.preview("buy", f"0.{20 + number % 120:05}") for number in numbers]
    else:
        status = "open"
        orders = [desk.preview("buy", "0.0002", str(40_000 + number)) for number in numbers]
    return [
        _post(site, f"/api/v1/exchange-orders/{order['id']}/confirm", order["confirmation"], status)
        for order in orders
    ]


def confirmations_that_fill(site: Site, count: int) -> list[Request]:
    """Each has its own size or price, as a repeat would be refused."""
    trader, numbers = site.trader.on("main"), itertools.islice(_numbers, count)
    orders = [
        trader.preview("buy", f"0.{20 + n % 900:05}", str(50_000 + n // 900)) for n in numbers
    ]
    return [
        _post(site, f"/api/v1/exchange-orders/{o['id']}/confirm", o["confirmation"], "filled")
        for o in orders
    ]


def one_step_order(site: Site) -> Request:
    terms = site.trader.terms("buy", "0.0002", str(40_000 + next(_numbers)))
    return Request("/api/v1/orders", _headers(site), json.dumps(terms).encode(), "open")


def previews(site: Site, count: int) -> list[Request]:
    path = "/api/v1/exchange-orders/preview"
    return [replace(one_step_order(site), path=path, expected="preview") for _ in range(count)]


def bots_order(site: Site) -> Request:
    terms = {"symbol": "BTCUSDT", "side": "BUY", "type": "LIMIT", "quantity": "0.0002"}
    terms |= {"price": str(40_000 + next(_numbers)), "timestamp": str(int(time.time() * 1000))}
    headers = {"X-MBX-APIKEY": site.trader.token, "Content-Type": FORM}
    return Request("/binance/main/api/v3/order", headers, urlencode(terms).encode(), "NEW")


def bare_confirmations(site: Site, count: int) -> list[Request]:
    return [_post(site, "/api/bare/confirm", "BUY 0.0002 BTC ON MAIN", "open")] * count


def page_views(site: Site, count: int, path: str, words: str) -> list[Request]:
    return [Request(path, {"Cookie": site.cookie}, None, words)] * count


def _post(site: Site, path: str, phrase: str, status: str) -> Request:
    return Request(path, _headers(site), json.dumps({"confirmation": phrase}).encode(), status)


def _headers(site: Site) -> dict[str, str]:
    return {"Authorization": f"Bearer {site.trader.token}", "Content-Type": "application/json"}
