"""From `sibyl serve` to its first page, and what its processes then hold in memory."""

import re
import sys
import time
from pathlib import Path

import requests

from benchmarks.load import Timings, confirmations, page_views
from benchmarks.report import Row, medians, times
from benchmarks.sites import Site, new_site
from tests.support.install import SIBYL

BARE = [sys.executable, "-m", "benchmarks.inside.bare_project"]
TARGET_MEGABYTES = 250
# Long enough for the worker to start, and to run a few times.
SETTLE_SECONDS = 2


def measure(quick: bool) -> list[Row]:
    ours, bare = [], []
    with new_site(None) as site:
        for program in (SIBYL, BARE):  # The first start writes the bytecode.
            _time_to_first_page(site, program)
            site.close()
        for _ in range(1 if quick else 5):
            ours.append(_time_to_first_page(site, SIBYL))
            site.close()
            bare.append(_time_to_first_page(site, BARE))
            site.close()

        _time_to_first_page(site, BARE)
        bare_memory = _memory(site)
        site.close()
        _time_to_first_page(site, SIBYL)
        Timings().run(site, confirmations(site, 5, "demo")).without_errors()
        Timings().run(site, page_views(site, 1, "/orders/", '<tr id="order-')).without_errors()
        memory = _memory(site)

    shown = [
        f"{each['Pss']:.0f} MB PSS, {each['Rss']:.0f} MB RSS" for each in (memory, bare_memory)
    ]
    return [
        medians("From start to the first page", ours, bare, 1.5),
        Row(
            "Memory of all processes, after five orders on Demo",
            *shown,
            times(memory["Pss"] / bare_memory["Pss"]),
            f"under {TARGET_MEGABYTES} MB PSS",
            memory["Pss"] < TARGET_MEGABYTES,
        ),
    ]


def _time_to_first_page(site: Site, program: list[str]) -> float:
    started = time.perf_counter()
    page = requests.get(site.serve(program).url, timeout=60)
    took = time.perf_counter() - started
    assert page.ok, site.output
    assert "Sign in" in page.text
    return took


def _memory(site: Site) -> dict[str, float]:
    """In megabytes. RSS counts a page in each process that has it, and PSS shares it out."""
    time.sleep(SETTLE_SECONDS)
    assert "Traceback" not in site.output, site.output
    family = _with_descendants(site.process.pid)
    assert len(family) > 1, "The web process was not found."
    text = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in family)
    return {
        kind: sum(map(int, re.findall(rf"^{kind}: +(\d+) kB", text, re.MULTILINE))) * 1024 / 10**6
        for kind in ("Pss", "Rss")
    }


def _with_descendants(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in _with_descendants(int(child)))]
