"""What a benchmark reports, and how it is printed."""

import os
import platform
import re
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

HEADER = "| Measure | Sibyl | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|"
# Of a row that is only there to explain another.
NO_TARGET = "none"
PHASES = ["reads", "writes", "locks", "commits", "checks", "requests"]


@dataclass(frozen=True)
class Row:
    measure: str
    sibyl: str
    baseline: str
    ratio: str
    target: str
    is_met: bool


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:,.2f} s"


def times(ratio: float) -> str:
    return f"{ratio:.2f}\N{MULTIPLICATION SIGN}"


def medians(
    measure: str, sibyl: Sequence[float], baseline: Sequence[float], at_most: float | None
) -> Row:
    ours, theirs = median(sibyl), median(baseline)
    target = f"{times(at_most)} or less" if at_most else NO_TARGET
    is_met = at_most is None or ours <= at_most * theirs
    return Row(measure, duration(ours), duration(theirs), times(ours / theirs), target, is_met)


def note(measure: str, figures: str) -> Row:
    return Row(measure, figures, "", "", NO_TARGET, True)


def profile(measure: str, spent: Mapping[str, float]) -> Row:
    """Of what `benchmarks.inside.phases` returns."""
    phases = [phase for phase in PHASES if phase in spent]
    parts = [
        f"{phase} ({spent[f'{phase} calls']:.0f}) {duration(spent[phase])}" for phase in phases
    ]
    rest = spent["all"] - sum(spent[phase] for phase in phases)
    whole = f"{duration(spent['all'])}, {duration(spent['under the lock'])} of it under the lock"
    return note(measure, f"{whole}: {', '.join(parts)}, other Python {duration(rest)}")


def as_markdown(row: Row) -> str:
    met = "" if row.target == NO_TARGET else "yes" if row.is_met else "no"
    return f"| {' | '.join([row.measure, row.sibyl, row.baseline, row.ratio, row.target, met])} |"


def hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, Linux {platform.release()}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}. Load at the start: {os.getloadavg()[0]:.1f}."
    )
