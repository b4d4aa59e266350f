"""A running install with many open orders at the tests' Binance, which it reaches through ccxt."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from benchmarks.sites import Site, new_site
from tests.support.desk import eventually
from tests.support.exchange import LIST, Answer, Request
from tests.support.install import ROOT
from tests.venues.fake_binance import FakeBinance


class TimedBinance(FakeBinance):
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


@contextmanager
def resting_orders(count: int, **env: str) -> Iterator[tuple[Site, TimedBinance]]:
    """It yields once the tracker has listed the orders, and stored what it read."""
    # As in the tests, the server can reach no host but loopback.
    guarded = {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests/support/guard'}"}
    with (
        closing(TimedBinance()) as binance,
        new_site("binance", SIBYL_VENUE_URL_BINANCE=binance.url, **guarded, **env) as site,
    ):
        for ids in site.call("seed", "open_orders", count):
            binance.add_like_the_first(*ids)
        assert len(binance.open_orders()) == count
        started = datetime.now(UTC)
        site.serve()
        oldest = f"/exchange-orders/monitor?limit=1&offset={count - 1}"

        def is_read() -> bool:
            [order] = site.trader.get(oldest)["items"]
            return datetime.fromisoformat(order["observed_at"]) > started

        eventually(lambda: binance.times[LIST] and is_read())
        yield site, binance
