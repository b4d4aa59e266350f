import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module

from django.core.management import get_commands

import benchmarks
from benchmarks.commands import time_commands
from benchmarks.confirm import one_client
from benchmarks.forms import DayInTheBrowser
from benchmarks.sites import new_site
from benchmarks.writes import Day, route_of
from tests.access.url_rules import RULES
from tests.browser.test_double_clicks import DOUBLE_CLICKED, name_of
from tests.support.install import ROOT


def test_every_benchmark_can_be_imported():
    found = {module.name for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")}
    # The engine's needs its peer, which only `make bench` installs.
    outside = {name for name in found - {"benchmarks.engine"} if ".inside" not in name}
    for name in sorted(found - outside - {"benchmarks.engine"}):
        import_module(name)
    # These run in a process that has no Django settings.
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    subprocess.run(
        [sys.executable, "-c", f"import {', '.join(outside)}"], env=env, cwd=ROOT, check=True
    )


def test_a_seeded_history_adds_up_and_takes_more_orders():
    with new_site("instant") as site:
        assert site.call("seed", "history", 40, 5) == 45
        ours, bare = one_client(site.serve(), "main", rounds=1, each=2)
        assert len(ours) == len(bare) == 2
        site.ok("verify")


def test_the_desks_day_times_each_write_of_the_api():
    with new_site("instant", BENCH_MARKETS="3") as site:
        day = Day(site.serve())
        day.run()

    writes = {route_of(rule.replace(" ", " /")) for rule in RULES if re.match("[PD].* api/", rule)}
    # The benchmark `one_step` has this one.
    assert writes - set(day.times) == {"POST /api/v1/orders"}


def test_the_day_in_the_browser_posts_every_form():
    with new_site("instant", BENCH_MARKETS="3") as site:
        day = DayInTheBrowser(site.serve())
        day.run()
        canceled = site.trader.get("/exchange-orders/monitor?status=canceled")["items"]
        plans = site.trader.get("/plans")["items"]

    assert {order["symbol"] for order in canceled} == {"BTC/USDT", "C2/USDT"}
    assert sorted(plan["status"] for plan in plans) == ["canceled", "canceled", "working"]
    assert DOUBLE_CLICKED - set(map(name_of, day.posts)) == set()


def test_every_command_is_timed():
    with new_site("instant") as site:
        timed = dict(time_commands(site.serve()))
        # The benchmark goes on with the same install.
        assert site.trader.place(price="40000")["status"] == "open"

    assert set(timed) == {name for name, app in get_commands().items() if app == "sibyl"}
