"""A running install with many open orders at one of the tests' venues, reached through ccxt."""

import itertools
import json
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from decimal import Decimal

import requests

from benchmarks.sites import Site, new_site
from tests.support.desk import eventually
from tests.support.exchange import LIST, Answer, Exchange, Request
from tests.support.install import ROOT
from tests.venues.fake_binance import FakeBinance
from tests.venues.fake_coinbase import FakeCoinbase
from tests.venues.fake_okx import FakeOkx


class TimedExchange(Exchange):
    def __init__(self) -> None:
        # When each request was acted on, by its kind. Every process has this clock.
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        self.delay_seconds = 0.0
        super().__init__()

    def handle(self, request: Request) -> Answer:
        time.sleep(self.delay_seconds)
        answer = super().handle(request)
        kind = next(kind for kind, each in reversed(self.requests) if each is request)
        self.times[kind].append(time.monotonic())
        return answer

    def add_like_the_first(self, venue_id: str, client_id: str) -> None:
        first = self.orders[0]
        terms = (first.symbol, first.side, first.quantity, first.price)
        self.add_order(*terms, client_id).id = venue_id


class TimedBinance(TimedExchange, FakeBinance):
    pass


class TimedCoinbase(TimedExchange, FakeCoinbase):
    pass


class TimedOkx(TimedExchange, FakeOkx):
    pass


@contextmanager
def ticking(binance: FakeBinance, symbols: Sequence[str]) -> Iterator[None]:
    """Each market's ask moves ten times a second."""
    done = threading.Event()

    def tick() -> None:
        for turn in itertools.count():
            started = time.monotonic()
            for symbol in symbols:
                step, _, bid, ask = binance.markets[symbol]
                binance.streams.tick(symbol, bid, str(Decimal(ask) + turn % 5 * Decimal(step)))
            if done.wait(started + 0.1 - time.monotonic()):
                return

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def at_loopback(venue: Exchange) -> dict[str, str]:
    """A site's settings. As in the tests, its server can reach no host but loopback."""
    return {
        f"SIBYL_VENUE_URL_{venue.venue.upper()}": venue.url,
        "BENCH_KEYS": json.dumps(venue.keys),
        "PYTHONPATH": f"{ROOT}:{ROOT / 'tests/support/guard'}",
    }


def has_live_stream(site: Site, kind: str, name: str) -> bool:
    token = {"Authorization": f"Bearer {site.officer.token}"}
    metrics = requests.get(f"{site.url}/metrics", headers=token, timeout=60).text
    return f'kind="{kind}",name="{name}",state="live"}} 1' in metrics


@contextmanager
def resting_orders(
    count: int, discovery: bool = True, at: type[TimedExchange] = TimedBinance, **env: str
) -> Iterator[tuple[Site, TimedExchange]]:
    """It yields once the tracker has listed the orders, and stored what it read."""
    with (
        closing(at()) as venue,
        new_site(at.venue, **at_loopback(venue), **env) as site,
    ):
        site.call("furnish", "keep_only_main")
        if not discovery:
            site.call("furnish", "switch_discovery_off")
        for ids in site.call("seed", "open_orders", count):
            venue.add_like_the_first(*ids)
        assert len(venue.open_orders()) == count
        started = datetime.now(UTC)
        site.serve()
        oldest = f"/exchange-orders/monitor?limit=1&offset={count - 1}"

        def is_read() -> bool:
            [order] = site.trader.get(oldest)["items"]
            return datetime.fromisoformat(order["observed_at"]) > started

        eventually(lambda: venue.times[LIST] and is_read())
        yield site, venue
