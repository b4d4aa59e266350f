"""Confirming over HTTP, beside a bare endpoint on the same server and database."""

from statistics import median, quantiles

from benchmarks.load import Timings, bare_confirmations, confirmations
from benchmarks.report import Row, duration, medians, profile, times
from benchmarks.sites import Site, new_site, postgres_urls

CLIENTS = 16
WARM_UP = 5
AT_MOST = {"SQLite": 2, "PostgreSQL": 3}
THROUGHPUT = {"SQLite": 0.5, "PostgreSQL": 0.35}


def measure(quick: bool) -> list[Row]:
    with new_site("instant") as site:
        rows = _on(site, "SQLite", quick)
    with postgres_urls(1) as [url], new_site("instant", DATABASE_URL=url) as site:
        return rows + _on(site, "PostgreSQL", quick)


def _on(site: Site, database: str, quick: bool) -> list[Row]:
    rounds, each = (2, 5) if quick else (10, 10)
    # Also orders for the statistics, which PostgreSQL would by itself gather only after a minute.
    site.call("phases", "confirm", each)
    site.call("furnish", "analyze")
    spent = site.call("phases", "confirm", 5 if quick else 50, 1000)
    site.serve().officer.pin("49990", "50000")
    alone = f"Confirm, one client, {database}"
    return [
        medians(alone, *one_client(site, "main", rounds, each), AT_MOST[database]),
        medians(f"{alone}, optional checks on", *one_client(site, "strict", rounds, each), None),
        medians(f"{alone}, filled on Demo", *one_client(site, "demo", rounds, each), None),
        *_many_clients(site, database, *((1, 2) if quick else (3, 8))),
        profile(f"Confirm without HTTP, {database}", spent),
    ]


def one_client(site: Site, account: str, rounds: int, each: int) -> tuple[list[float], list[float]]:
    _warm_up(site, account, WARM_UP, clients=1)
    ours, bare = Timings(), Timings()
    for _ in range(rounds):
        ours.run(site, confirmations(site, each, account))
        bare.run(site, bare_confirmations(site, each))
    return ours.without_errors(), bare.without_errors()


def _many_clients(site: Site, database: str, rounds: int, each: int) -> list[Row]:
    _warm_up(site, "main", 2 * CLIENTS, CLIENTS)
    ours, bare = Timings(), Timings()
    for _ in range(rounds):
        ours.run(site, confirmations(site, each * CLIENTS), CLIENTS)
        bare.run(site, bare_confirmations(site, each * CLIENTS), CLIENTS)
    assert ours.each, ours.errors[0]
    bare.without_errors()

    name, share = f"Confirm, {CLIENTS} clients, {database}", ours.per_second / bare.per_second
    rates = [f"{side.per_second:,.0f} a second, {len(side.errors)} errors" for side in (ours, bare)]
    tails = [f"{duration(_p99(side))} / {duration(median(side.each))}" for side in (ours, bare)]
    used = [[side.processor_seconds / len(side.each)] for side in (ours, bare)]
    spread, at_least = _p99(ours) / median(ours.each), THROUGHPUT[database]
    keeps_up = share >= at_least and not ours.errors
    return [
        Row(name, *rates, times(share), f"{times(at_least)} or more, no error", keeps_up),
        Row(f"{name}: p99 / median", *tails, times(spread), f"under {times(5)}", spread < 5),
        medians(f"{name}: the server's processor time for each", *used, None),
    ]


def _warm_up(site: Site, account: str, count: int, clients: int) -> None:
    """The server's threads start, and connect to the database, at their first request."""
    for requests in (confirmations(site, count, account), bare_confirmations(site, count)):
        Timings().run(site, requests, clients).without_errors()


def _p99(timings: Timings) -> float:
    return quantiles(timings.each, n=100, method="inclusive")[-1]
