"""What the database grows by for each order that is reviewed, confirmed, filled and booked."""

from collections import Counter

from benchmarks.load import Timings, confirmations_that_fill
from benchmarks.report import Row, note
from benchmarks.sites import new_site, postgres_urls

AT_MOST_KB = 8
WARM_UP, LARGEST_SHOWN = 50, 6


def measure(quick: bool) -> list[Row]:
    count = 50 if quick else 1_000
    rows = _rows("SQLite", count)
    with postgres_urls(1) as [url]:
        return rows + _rows("PostgreSQL", count, DATABASE_URL=url)


def _rows(database: str, count: int, **env: str) -> list[Row]:
    with new_site("instant", **env) as site:
        site.serve()
        sizes = []
        for orders in (WARM_UP, count):
            for _ in range(orders // WARM_UP):
                Timings().run(site, confirmations_that_fill(site, WARM_UP)).without_errors()
            sizes.append(Counter(site.call("sizes", "bytes_by_table")))
    grown, per_order = sizes[1] - sizes[0], count * 1024
    each, name = grown.total() / per_order, f"Storage for a filled order, {database}"
    largest = (f"`{table}` {n / per_order:.1f} KB" for table, n in grown.most_common(LARGEST_SHOWN))
    return [
        Row(name, f"{each:.1f} KB", "", "", f"{AT_MOST_KB} KB or less", each <= AT_MOST_KB),
        note(f"{name}: the largest tables", ", ".join(largest)),
    ]
