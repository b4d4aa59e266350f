"""From `sibyl serve` to its first page, and what its processes then hold in memory."""

import re
import sys
import time
from collections import Counter

import requests

from benchmarks.load import Timings, confirmations, page_views
from benchmarks.report import Row, duration, medians, note, times
from benchmarks.sites import Site, new_site
from tests.support.install import SIBYL

BARE = [sys.executable, "-m", "benchmarks.inside.bare_project"]
LIBRARIES = [*BARE, "--libraries"]
PACKAGES = {
    "Sibyl": "sibyl orders riskguard paper",
    "Django": "django asgiref sqlparse",
    "ninja and pydantic": "ninja pydantic pydantic_core annotated_types",
    "Celery": "celery kombu billiard amqp vine",
    "Python's own": " ".join(sys.stdlib_module_names),
}
TARGET_MEGABYTES = 250
# Long enough for the worker to start, and to run a few times.
SETTLE_SECONDS = 2


def measure(quick: bool) -> list[Row]:
    ours, bare, libraries = [], [], []
    with new_site(None) as site:
        for _ in range(2 if quick else 8):
            for program, taken in ((SIBYL, ours), (BARE, bare), (LIBRARIES, libraries)):
                taken.append(_time_to_first_page(site, program))
                site.close()
        # The first start writes the bytecode.
        del ours[0], bare[0], libraries[0]
        imports = _imports(site)

        _time_to_first_page(site, BARE)
        bare_memory = _memory(site)
        site.close()
        site.env["PYTHONPROFILEIMPORTTIME"] = "1"
        _time_to_first_page(site, SIBYL)
        Timings().run(site, confirmations(site, 5, "demo")).without_errors()
        Timings().run(site, page_views(site, 1, "/orders/", '<tr id="order-')).without_errors()
        memory, has_ccxt = _memory(site), " ccxt" in site.output

    shown = [
        f"{each['Pss']:.0f} MB PSS, {each['Rss']:.0f} MB RSS" for each in (memory, bare_memory)
    ]
    return [
        medians("From start to the first page", ours, bare, None),
        medians(
            "The same without Sibyl: only Django's admin and an empty API", libraries, bare, None
        ),
        note("Imports before the first page, in both processes", imports),
        Row(
            "Memory of all processes, after five orders on Demo",
            *shown,
            times(memory["Pss"] / bare_memory["Pss"]),
            f"under {TARGET_MEGABYTES} MB PSS, without ccxt",
            memory["Pss"] < TARGET_MEGABYTES and not has_ccxt,
        ),
    ]


def _time_to_first_page(site: Site, program: list[str]) -> float:
    started = time.perf_counter()
    page = requests.get(site.serve(program).url, timeout=60)
    took = time.perf_counter() - started
    assert page.ok, site.output
    assert "Sign in" in page.text
    return took


def _imports(site: Site) -> str:
    """By package. Importing Sibyl's modules builds its models, dataclasses and schemas."""
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    _time_to_first_page(site, SIBYL)
    found = re.findall(r"^import time: +(\d+) \| +\d+ \| +(\w+)", site.output, re.MULTILINE)
    site.close()
    del site.env["PYTHONPROFILEIMPORTTIME"]
    owners = {name: owner for owner, names in PACKAGES.items() for name in names.split()}
    spent = Counter()
    for microseconds, name in found:
        spent[owners.get(name, "other libraries")] += int(microseconds) / 10**6
    return ", ".join(f"{owner} {duration(seconds)}" for owner, seconds in spent.most_common())


def _memory(site: Site) -> dict[str, float]:
    """In megabytes. RSS counts a page in each process that has it, and PSS shares it out."""
    time.sleep(SETTLE_SECONDS)
    assert "Traceback" not in site.output, site.output
    assert len(site.process_ids()) > 1, "The web process was not found."
    return {kind: site.megabytes(kind) for kind in ("Pss", "Rss")}
