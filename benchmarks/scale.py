"""Every page and read, and placing orders, on a large install beside a hundredth of it."""

import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

from benchmarks.load import Request, confirmations, confirmations_that_fill, in_turns, previews
from benchmarks.report import Row, duration, medians, note, times
from benchmarks.routes import Routes, readable_routes
from benchmarks.sites import Site, new_site, postgres_urls

AT_MOST = 1.5
WRITES = {
    "Preview": previews,
    "Confirm": confirmations,
    "Confirm and book a fill": confirmations_that_fill,
}


def measure(quick: bool) -> Iterator[Row]:
    orders, rounds = (20_000, 2) if quick else (1_000_000, 5)
    with (
        new_site("instant", BENCH_MARKETS="3000") as large,
        new_site("instant", BENCH_MARKETS="30") as small,
    ):
        fill(large, orders, accounts=50, limit_rows=300)
        fill(small, orders // 100, accounts=5, limit_rows=4)
        sites = (large, small)
        # Both are seeded alike, and reading all of the large one would take minutes.
        small.ok("verify")
        yield from rows_for(sites, "SQLite", rounds)
        with postgres_urls(2) as urls, closing(large), closing(small):
            for site, url in zip(sites, urls, strict=True):
                site.close()
                site.env["DATABASE_URL"] = url
                site.call("move", "to_postgres")
            yield from rows_for(sites, "PostgreSQL", rounds)


def fill(site: Site, orders: int, accounts: int, limit_rows: int) -> None:
    """A hundredth of the orders are of today, and as many again are open."""
    share = orders // 100
    assert site.call("seed", "history", orders - share, share) == orders
    assert site.call("busy_desk", "add_open_orders", accounts, share) == share
    site.call("furnish", "add_limit_rows", limit_rows, False)


def rows_for(sites: tuple[Site, Site], database: str, rounds: int) -> Iterator[Row]:
    for site in sites:
        site.serve()
    for name, work in WRITES.items():
        timed = in_turns(sites, work, 4 * rounds, 3)
        yield medians(f"{name}, on the large install, {database}", *timed, AT_MOST)

    reads = dict(_time_reads(sites, rounds))
    ratios = {name: median(large) / median(small) for name, (large, small) in reads.items()}
    over = sorted((name for name in reads if ratios[name] > AT_MOST), key=ratios.get, reverse=True)
    yield Row(
        f"All pages and reads, on the large install, {database}",
        f"{len(reads) - len(over)} of {len(reads)} within the target",
        "",
        f"{times(median(ratios.values()))} at the median",
        f"{times(AT_MOST)} or less",
        not over,
    )
    for name in over:
        yield medians(f"{name}, {database}", *reads[name], AT_MOST)
    yield note(f"`sibyl token` on the large install and the small, {database}", _command(sites))


def _time_reads(sites: tuple[Site, Site], rounds: int) -> Iterator[tuple[str, list[list[float]]]]:
    routes = {site: Routes(site) for site in sites}
    for route in readable_routes():
        found = {site: dict(routes[site].requests_for(route)) for site in sites}
        for who in sorted(found[sites[0]].keys() & found[sites[1]].keys()):
            chosen = {site: found[site][who] for site in sites}

            def work(site: Site, count: int, chosen: dict = chosen) -> list[Request]:
                return [chosen[site]] * count

            yield f"`/{route}` for {who}", in_turns(sites, work, rounds, 2)


def _command(sites: tuple[Site, Site]) -> str:
    took = []
    for site in sites:
        started = time.perf_counter()
        site.ok("token", "trader", "--scope", "read")
        took.append(duration(time.perf_counter() - started))
    return " and ".join(took)
