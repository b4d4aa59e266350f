"""An order through the Binance-compatible endpoint, beside the same through `POST /orders`."""

from benchmarks.load import Timings, bots_order, one_step_order
from benchmarks.report import Row, medians
from benchmarks.sites import new_site, postgres_urls

WARM_UP = 10


def measure(quick: bool) -> list[Row]:
    count = 10 if quick else 200
    rows = [_orders("SQLite", count)]
    with postgres_urls(1) as [url]:
        return [*rows, _orders("PostgreSQL", count, DATABASE_URL=url)]


def _orders(database: str, count: int, **env: str) -> Row:
    with new_site("instant", **env) as site:
        site.call("furnish", "let_bots_in")
        site.serve()
        bots, own = Timings(), Timings()
        for _ in range(WARM_UP + count):
            bots.run(site, [bots_order(site)])
            own.run(site, [one_step_order(site)])
    timed = (each.without_errors()[WARM_UP:] for each in (bots, own))
    return medians(f"An order through the Binance-compatible endpoint, {database}", *timed, 1.1)
