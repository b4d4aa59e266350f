"""Which tests `make test-quick` and `make test-postgres` leave out. `make test` runs them all."""

import pytest

SLOW_FOLDERS = {"bots", "browser", "events", "plans", "simulation", "streams", "system", "upgrade"}
RUNS_IN_REAL_TIME = {"install", "new_install", "postgres", "redis", "streaming"}
USES_A_DATABASE = {"start_afresh", "install", "new_install"}


def add_markers(item):
    folder, fixtures = item.path.parent.name, set(item.fixturenames)
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    # The contract suite does the same with the database at every venue, so one stands for all.
    is_another_venue = folder == "venues" and parameters.get("venue", "binance") != "binance"
    if folder in SLOW_FOLDERS or fixtures & RUNS_IN_REAL_TIME or is_another_venue:
        item.add_marker(pytest.mark.slow)
    # Other tests run the queries behind the browser's pages, and a planted fault tests the tests.
    is_covered = folder == "browser" or is_another_venue or "breakage" in parameters
    # These repeat one story in one thread. The simulation's short batch does run on PostgreSQL.
    is_covered |= folder == "simulation" and "at_each_boundary" in item.name
    # One that starts its own PostgreSQL has already run on it in `make test`.
    if is_covered or "postgres" in fixtures or not fixtures & USES_A_DATABASE:
        item.add_marker(pytest.mark.any_database)
