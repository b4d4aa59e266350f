"""Confirming and the pages with a long history, beside the same with a hundredth of it."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from benchmarks.load import Request, Timings, confirmations, confirmations_that_fill, page_views
from benchmarks.report import Row, medians
from benchmarks.sites import Site, new_site, postgres_urls

WARM_UP = 2
# A page that is slow enough to use this up needs no more rounds to show it.
ENOUGH_SECONDS = 15
WORK: dict[str, Callable[[Site, int], list[Request]]] = {
    "The monitor's first page": partial(page_views, path="/orders/", words='<tr id="order-'),
    "The desk page": partial(page_views, path="/desk/?tab=crypto:live", words='<tr id="position-'),
    "The portfolio page": partial(
        page_views, path="/portfolio/?tab=crypto:live", words="value-plot"
    ),
    "This month's statement": partial(
        page_views, path="/statement/?tab=crypto:live", words="line-BTC"
    ),
    "Confirm": confirmations,
    "Confirm and book a fill": confirmations_that_fill,
}


def measure(quick: bool) -> list[Row]:
    stored, today, rounds, each = (10_000, 200, 2, 3) if quick else (1_000_000, 10_000, 20, 3)
    with new_site("instant") as long, new_site("instant") as short:
        for site, share in ((long, 1), (short, 100)):
            seeded = site.call("seed", "history", (stored - today) // share, today // share)
            assert seeded == stored // share
        sites, sizes = (long, short), f"{stored:,} orders and entries beside {stored // 100:,}"
        rows = _rows(sites, f"{sizes}, SQLite", rounds, each)
        with postgres_urls(2) as urls, closing(long), closing(short):
            for site, url in zip(sites, urls, strict=True):
                site.close()
                site.env["DATABASE_URL"] = url
                site.call("move", "to_postgres")
            return rows + _rows(sites, f"{sizes}, PostgreSQL", rounds, each)


def _rows(sites: tuple[Site, Site], sizes: str, rounds: int, each: int) -> list[Row]:
    # Both are seeded alike, and reading all of the long one would take minutes.
    sites[1].ok("verify")
    for site in sites:
        site.serve()
    return [
        medians(f"{name}, {sizes}", *in_turns(sites, work, rounds, each), 1.25)
        for name, work in WORK.items()
    ]


def in_turns(
    sites: tuple[Site, Site], work: Callable[[Site, int], list[Request]], rounds: int, each: int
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
