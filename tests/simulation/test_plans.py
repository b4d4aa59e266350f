from collections import Counter
from decimal import Decimal
from itertools import count

import pytest

from orders.models import Plan
from orders.plans.terms import PlanTerms
from tests.simulation.breakages import BREAKAGES
from tests.simulation.plans import actions
from tests.simulation.plans.run import in_a_world, make_room, run_of_plans, settle_plans
from tests.simulation.plans.truth import EXITS, Intent, at_the_venue, children_of
from tests.simulation.run import QUICK_BATCH, Failure, run_until_met
from tests.simulation.world import FAULTS


def test_every_kind_meets_every_fault_and_keeps_every_invariant(blank):
    unmet = {*FAULTS, "outage", "partial fill", "clock set back", "cancel by a kill", "moved stop"}
    unmet |= {f"child: {role}" for role in ("entry", "slice", *EXITS)}
    unmet |= {f"{kind} completed" for kind in ("bracket", "iceberg")}
    unmet |= {"twap expired", "holding without its stop", "left under its stop by a kill", "close"}

    assert run_until_met(run_of_plans, blank, unmet) == set()


def test_a_twap_that_completes_keeps_every_invariant(blank):
    """Under the faults, too few complete for the quick batch to be sure of one."""
    with in_a_world(2, blank) as world:
        make_room(world)
        terms = PlanTerms("twap", "BTC/USDT", "buy", Decimal("0.01"), duration_seconds=20, slices=4)
        world.perform(actions.start, Intent("the-only-plan", world.traders[0], "demo", terms))
        for _ in range(25):
            world.perform(actions.run_plans)
            world.perform(actions.actions.track)
            world.advance(1)
        settle_plans(world)

    assert world.tally["twap completed"] == 1


@pytest.mark.parametrize(
    "breakage", [n for n, b in BREAKAGES.items() if b.focus is not None and b.scenario == "plans"]
)
def test_the_quick_batch_catches_a_broken_safeguard(blank, breakage):
    with pytest.raises(Failure) as caught:  # noqa: PT012
        for seed in QUICK_BATCH:
            run_of_plans(seed, blank, breakage)

    assert caught.value.invariant in BREAKAGES[breakage].caught_by, caught.value


@pytest.mark.parametrize("mishap", ["crash", "second worker"])
def test_a_take_profit_sells_once_whatever_happens_at_each_boundary(blank, mishap):
    def reach_the_take_profit(world):
        actions.start(world, intent)
        world.exchange.prices["BTC/USDT"] = Decimal(50_600)
        world.advance(30)

    def take_a_turn(world):
        actions.start_job(actions.watcher.JOB, world)

    crashes = Counter()
    for boundaries in count():
        with in_a_world(2, blank) as world:
            make_room(world)
            exits = {"take_profit": Decimal(50_500), "stop_loss": Decimal(49_000)}
            terms = PlanTerms("bracket", "BTC/USDT", "buy", Decimal("0.01"), **exits)
            intent = Intent("the-only-plan", world.traders[0], "north", terms)
            world.perform(reach_the_take_profit)
            world.fuse = boundaries
            if mishap == "second worker":
                world.at_the_fuse = lambda: world.perform(take_a_turn)
            world.perform(take_a_turn)
            is_spent, world.fuse = world.fuse is None, None
            for _ in range(60):
                if Plan.objects.get().ended_at:
                    break
                world.advance(2)
                world.perform(actions.actions.track)
                world.perform(actions.run_plans)
            bought, _ = at_the_venue(world, children_of(world, intent, "entry"))
            sold, live = at_the_venue(world, children_of(world, intent, *EXITS))
            if not any(row.status == "unknown" for row in children_of(world, intent)):
                assert (bought - sold < Decimal("0.0003"), live) == (True, 0), boundaries
            else:
                settle_plans(world)
        crashes += world.tally
        if not is_spent:
            break

    if mishap == "crash":
        steps = ("before cancel", "after cancel", "before place", "after place")
        assert {f"crash {step}" for step in (*steps, "before the commit in send")} <= set(crashes)
