import pkgutil
from importlib import import_module

import benchmarks
from benchmarks.confirm import one_client
from benchmarks.sites import new_site


def test_every_benchmark_can_be_imported():
    found = {module.name for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")}
    # The engine's needs its peer, which only `make bench` installs.
    for name in sorted(found - {"benchmarks.engine"}):
        import_module(name)


def test_a_seeded_history_adds_up_and_takes_more_orders():
    with new_site("instant") as site:
        assert site.call("seed", "history", 40, 5) == 45
        ours, bare = one_client(site.serve(), "main", rounds=1, each=2)
        assert len(ours) == len(bare) == 2
        site.ok("verify")
