"""Soak a real server, and then compare its books with the venues'."""

import argparse
import os
import secrets
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import tests.support.guard.sitecustomize  # noqa: F401
from tests.server_soak import checks
from tests.server_soak.run import started
from tests.support.install import Install


def main():
    parser = argparse.ArgumentParser(prog="make soak-server", description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    options = parser.parse_args()
    if options.minutes < 1:
        parser.error("--minutes must be at least 1")
    # The shell may point at a real install.
    for name in [*os.environ]:
        if name.startswith(("SIBYL_", "DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")):
            del os.environ[name]

    folder = Path(tempfile.mkdtemp(prefix="sibyl-soak-"))
    with closing(Install(folder)) as install, started(install, options.seed) as soak:
        soak.run(60 * options.minutes)
        soak.settle()
    problems = [*soak.problems, *checks.growth(soak.samples)]
    print("\n".join([*_report(soak), *problems]))  # noqa: T201
    if problems:
        return f"Seed {options.seed} failed. The server's data and log are in {folder}."
    shutil.rmtree(folder)
    return 0


def _report(soak):
    yield from (f"{times:8,}  {name}" for name, times in sorted(soak.tally.items()))
    for venue in soak.accounts.values():
        counts = f"{len(venue.orders):,} orders, {len(venue.fills):,} fills in all"
        yield f"{venue.venue}: {counts}, {len(venue.over_limit)} requests over its limits"
    fifths = checks.by_fifths(soak.samples)
    for name in checks.GROWTH:
        yield f"{name}, by fifths: " + ", ".join(f"{getattr(each, name):.0f}" for each in fifths)


if __name__ == "__main__":
    sys.exit(main())
