"""Seeded streams of orders through the real gate and its database."""

import csv
import io
from collections import Counter
from decimal import Decimal
from functools import partial

import pytest
from django.core.management import call_command
from hypothesis import HealthCheck, Phase, event, given, settings
from hypothesis import strategies as st

from orders.accounts.manage import add_account
from riskguard.models import Decision, Limit, Profile
from tests.conftest import NOON
from tests.support.desk import at_once, verdict
from tests.support.snapshots import save_database

pytestmark = pytest.mark.slow

TRADERS = ["alice", "bob"]
quick = partial(
    settings,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
    phases=[Phase.generate],
)

orders = st.fixed_dictionaries(
    {
        "trader": st.sampled_from(TRADERS),
        "symbol": st.sampled_from(["A", "B"]),
        "side": st.sampled_from(["buy", "sell"]),
        "quantity": st.sampled_from([1, 1, 1, 2, 3, 40, 90]),
        "price": st.sampled_from([0, 100, 100, 101, 130]),
        "client_order_id": st.sampled_from(["", "", "x", "y"]),
        "last_price": st.just(100),
    }
)
limits = st.fixed_dictionaries(
    {
        "max_order_value": st.sampled_from([Decimal(5_000), None]),
        "max_daily_value": st.sampled_from([Decimal(600), Decimal(9_000)]),
        "max_orders_per_day": st.sampled_from([3, 50]),
        "max_orders_per_minute": st.sampled_from([2, 9]),
        "max_orders_per_second": st.sampled_from([1, 5]),
        "duplicate_window_seconds": st.sampled_from([0, 30, 300]),
        "auto_freeze": st.booleans(),
    }
)
caps = st.fixed_dictionaries(
    {
        "symbol": st.sampled_from(["", "A"]),
        "max_daily_value": st.sampled_from([Decimal(700), Decimal(20_000)]),
        "max_orders_per_day": st.sampled_from([4, 90]),
        "max_orders_per_minute": st.sampled_from([3, 90]),
    }
)
# Many of these add up to exactly one window.
gaps = st.sampled_from([0, 0, 0.5, 1, 29, 30, 60, 240, 300, 900, 86_400, 29 * 86_400])


@pytest.fixture
def start_over(alice, bob, clock):
    """Returns the database to this point, and sets the limits for one example."""
    terms = {"venue": "external", "members": TRADERS, "profile": "crypto", "credentials": None}
    add_account(account_id="broker", actor="test", **terms)
    restore = save_database()

    def reset(defaults, cap):
        restore()
        clock.advance((NOON - clock.now).total_seconds())
        Profile.objects.filter(pk="crypto").update(**defaults)
        Limit.objects.create(profile_id="crypto", **cap)
        return {"alice": alice.on("broker"), "bob": bob.on("broker")}

    return reset


def check(desks, order):
    return desks[order["trader"]].check(**{k: v for k, v in order.items() if k != "trader"})


@quick(max_examples=30)
@given(limits, caps, st.lists(st.tuples(gaps, orders), min_size=20, max_size=40))
def test_replay_and_the_live_gate_agree(start_over, clock, tmp_path, defaults, cap, stream):
    desks, path, live = start_over(defaults, cap), tmp_path / "stream.csv", []
    with path.open("w") as file:
        writer = csv.DictWriter(file, ["time", *stream[0][1]])
        writer.writeheader()
        for gap, order in stream:
            clock.advance(gap)
            writer.writerow({"time": clock.now.isoformat(), **order})
            decision = check(desks, order)
            event(verdict(decision))
            # Only the live gate's freeze has a mode to name.
            live.append((verdict(decision), (decision["message"] or "").replace("Live t", "T")))

    output = io.StringIO()
    call_command("replay", str(path), "--profile=crypto", stdout=output, stderr=io.StringIO())

    rows = csv.DictReader(io.StringIO(output.getvalue()))
    assert [(row["verdict"], row["message"]) for row in rows] == live


@quick(max_examples=20)
@given(limits, caps, st.lists(st.lists(orders, min_size=4, max_size=8), min_size=2, max_size=4))
def test_no_interleaving_of_admissions_exceeds_a_budget(start_over, clock, defaults, cap, waves):
    desks = start_over(defaults | {"auto_freeze": False}, cap)

    def check_and_maybe_release(order):
        decision = check(desks, order)
        if decision["allowed"] and order["client_order_id"] == "y":
            desks[order["trader"]].post(f"/risk/decisions/{decision['id']}/release")

    for wave in waves:
        at_once([partial(check_and_maybe_release, order) for order in wave])
        clock.advance(1)

    admitted = Decision.objects.filter(allowed=True)
    event("some were admitted" if admitted else "none were admitted")
    scopes = [(admitted.filter(trader__username=name), defaults) for name in TRADERS]
    scopes.append((admitted.filter(symbol__startswith=cap["symbol"]), cap))
    for decisions, limit in scopes:
        kept = decisions.filter(released_at=None)
        assert sum(decision.value for decision in kept) <= limit["max_daily_value"]
        assert kept.count() <= limit["max_orders_per_day"]
        assert decisions.count() <= limit["max_orders_per_minute"]
        busiest = max(Counter(decision.at for decision in decisions).values(), default=0)
        assert busiest <= limit.get("max_orders_per_second", busiest)
    call_command("verify", stdout=io.StringIO())
