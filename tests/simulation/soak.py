"""The soak: many seeds, on every core, each core with a throwaway SQLite database."""

import argparse
import gc
import multiprocessing
import os
import secrets
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cache, partial

# A worker then starts afresh, as its audit trail cannot be emptied between runs.
RUNS_PER_WORKER = 200
SCENARIOS = ("orders", "plans")


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--first-seed", type=int, default=secrets.randbelow(10**9))
    parser.add_argument("--seed", type=int, help="run this seed alone, and print all that happens")
    parser.add_argument("--break", dest="breakage", help="take out a safeguard of breakages.py")
    parser.add_argument("--scenario", choices=SCENARIOS, help="without it, the seeds take turns")
    options = parser.parse_args()

    # Every run empties its database, so it must never be handed a real one.
    for name in ("DATABASE_URL", "REDIS_URL", "TEST_ON_POSTGRES"):
        os.environ.pop(name, None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    _blank()
    import tests.simulation.plans.run  # noqa: F401
    from tests.simulation.breakages import BREAKAGES

    if options.breakage not in (None, *BREAKAGES):
        parser.error(f"--break takes one of {', '.join(BREAKAGES)}")
    if options.breakage:
        options.scenario = BREAKAGES[options.breakage].scenario
    if options.steps < 1 or options.jobs < 1:
        parser.error("--steps and --jobs must be at least 1")
    return _soak(options) if options.seed is None else _replay(options)


def _replay(options):
    from tests.simulation.run import TRACE_LINES, Failure

    try:
        _say("\n".join(_run(options.seed, options.breakage, options.scenario).trace))
    except Failure as failure:
        _say("\n".join(failure.trace[:-TRACE_LINES]))
        _say(_explained(failure))
        return 1
    _say(f"Seed {options.seed}: every invariant held.")
    return 0


def _soak(options):
    from tests.simulation.run import STEPS

    seeds = range(options.first_seed, options.first_seed - (-options.steps // STEPS))
    _say(f"Seeds {seeds[0]} to {seeds[-1]}, {STEPS} steps each, {options.jobs} at a time.")
    tally, started = Counter(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="sibyl-soak-") as folder:
        # The workers' data folders go with this one, however they end.
        os.environ["TMPDIR"] = folder
        with closing(_results(seeds, options)) as results:
            for runs, (counts, failure) in enumerate(results, 1):
                if failure:
                    _say(failure)
                    return 1
                tally += counts
                if runs % 100 == 0:
                    _say(f"{runs * STEPS:,} steps")
    _say("\n".join(f"{count:12,}  {name}" for name, count in sorted(tally.items())))
    _say(f"{len(seeds) * STEPS:,} steps in {time.monotonic() - started:,.0f} s: no violation.")
    return 0


def _results(seeds, options):
    size = RUNS_PER_WORKER * options.jobs
    for start in range(0, len(seeds), size):
        pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"))
        try:
            yield from pool.map(
                partial(_try, breakage=options.breakage, scenario=options.scenario),
                seeds[start:][:size],
            )
        finally:
            pool.shutdown(cancel_futures=True)


def _run(seed, breakage, scenario):
    from tests.simulation.plans.run import run_of_plans
    from tests.simulation.run import run

    # Runs differ by the seed's remainder after 2 and 4, so the turns go by another number.
    is_of_plans = scenario == "plans" if scenario else seed % 3 == 0
    return (run_of_plans if is_of_plans else run)(seed, _blank(), breakage)


def _try(seed, breakage, scenario):
    _blank()
    from tests.simulation.run import Failure

    try:
        return _run(seed, breakage, scenario).tally, None
    except Failure as failure:
        return None, _explained(failure)


@cache
def _blank():
    """Set Django up, which must come before any import of a model."""
    import django
    from django.core.management import call_command
    from django.db import connection

    import tests.support.guard.sitecustomize  # noqa: F401

    django.setup()
    call_command("migrate", verbosity=0)
    # A simulated crash loses no page that was written, so nothing needs to wait for the disk.
    connection.cursor().execute("PRAGMA synchronous=OFF")
    from tests.simulation.records import Blank

    # Otherwise the collector goes through all of Django again and again.
    gc.freeze()
    gc.set_threshold(50_000)
    return Blank()


def _explained(failure):
    cause = traceback.format_exception(failure.__cause__) if failure.__cause__ else []
    return "".join([*cause, str(failure)])


def _say(text):
    print(text, flush=True)  # noqa: T201


if __name__ == "__main__":
    sys.exit(main())
