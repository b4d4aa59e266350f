"""Pages, endpoints, exports and commands, on a large install beside a hundredth of it."""

import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

from benchmarks.commands import time_commands, time_exports
from benchmarks.forms import DayInTheBrowser
from benchmarks.load import Request, confirmations, confirmations_that_fill, in_turns, previews
from benchmarks.report import Row, duration, medians, note, times
from benchmarks.routes import Routes, readable_routes
from benchmarks.sites import Site, new_site, postgres_urls
from benchmarks.writes import Day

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
        filled_at = time.monotonic()
        fill(small, orders // 100, accounts=5, limit_rows=4)
        sites = (large, small)
        # Both are seeded alike, and reading all of the large one would take minutes.
        small.ok("verify")
        # Until then, every open order counts against the limits on orders in a minute.
        time.sleep(max(filled_at + 60 - time.monotonic(), 0))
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

    yield from _summary("pages and reads", dict(_time_reads(sites, rounds)), database)
    yield from _summary("writes", _time_writes(sites, rounds, Day), database)
    # A day in the browser takes about a minute on the two installs.
    yield from _summary("forms", _time_writes(sites, min(rounds, 3), DayInTheBrowser), database)
    for route, first_byte, lines, took in time_exports(sites[0]):
        figures = f"begins after {duration(first_byte)}; {lines:,} lines in {duration(took)}"
        yield note(f"`/{route}` on the large install, {database}", figures)
    large, small = (dict(time_commands(site)) for site in sites)
    for name in large:
        yield medians(f"`sibyl {name}`, {database}", [large[name]], [small[name]], None)


def _summary(what: str, timed: dict[str, list[list[float]]], database: str) -> Iterator[Row]:
    """One row for all, and one for each that misses the target."""
    ratios = {name: median(large) / median(small) for name, (large, small) in timed.items()}
    over = sorted((name for name in timed if ratios[name] > AT_MOST), key=ratios.get, reverse=True)
    yield Row(
        f"All {what}, on the large install, {database}",
        f"{len(timed) - len(over)} of {len(timed)} within the target",
        "",
        f"{times(median(ratios.values()))} at the median",
        f"{times(AT_MOST)} or less",
        not over,
    )
    for name in over:
        yield medians(f"{name}, {database}", *timed[name], AT_MOST)


def _time_writes(
    sites: tuple[Site, Site], rounds: int, kind: type[Day | DayInTheBrowser]
) -> dict[str, list[list[float]]]:
    days = [kind(site) for site in sites]
    for _ in range(rounds):
        for day in days:
            day.run()
    return {f"`{route}`": [day.times[route] for day in days] for route in days[0].times}


def _time_reads(sites: tuple[Site, Site], rounds: int) -> Iterator[tuple[str, list[list[float]]]]:
    routes = {site: Routes(site) for site in sites}
    for route in readable_routes():
        found = {site: dict(routes[site].requests_for(route)) for site in sites}
        for who in sorted(found[sites[0]].keys() & found[sites[1]].keys()):
            chosen = {site: found[site][who] for site in sites}

            def work(site: Site, count: int, chosen: dict = chosen) -> list[Request]:
                return [chosen[site]] * count

            yield f"`/{route}` for {who}", in_turns(sites, work, rounds, 2)
