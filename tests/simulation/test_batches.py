"""Random runs seldom have several orders to cancel at once, so these stage a kill that does."""

from collections import Counter
from decimal import Decimal
from functools import partial
from itertools import count

import pytest

from tests.simulation import actions
from tests.simulation.breakages import BREAKAGES
from tests.simulation.run import Failure, settle, simulated
from tests.simulation.truth import Stop, Ticket


def fill_one(world):
    for resting in [each for each in world.exchange.orders.values() if each.is_open][:1]:
        world.exchange.fill(resting)


MISHAPS = {
    "crash": None,
    "fill": fill_one,
    "outage": actions.start_an_outage,
    "second worker": actions.run_kills,
}


def kill_with_a_mishap_at_each_boundary(blank, mishap, breakage=None):
    def rest(world, number):
        terms = ("BTC/USDT", "buy", Decimal("0.002"), Decimal(49_000 + number))
        ticket = Ticket(f"resting-order-{number}", world.traders[number], "north", *terms)
        world.truth.tickets[ticket.key] = ticket
        order = actions.draft(world, ticket)
        actions.confirm_as_author(world, order, order.confirmation)

    tally = Counter()
    for boundaries in count():
        with simulated(1, blank, breakage) as world:
            for number in range(3):
                world.perform(rest, number)
            world.perform(actions.kill_switch, Stop())
            world.fuse = boundaries
            if action := MISHAPS[mishap]:
                world.at_the_fuse = partial(world.perform, action)
            world.perform(actions.run_kills)
            is_spent, world.fuse = world.fuse is None, None
            settle(world)
        assert [each.is_open for each in world.exchange.orders.values()] == [False] * 3
        tally += world.tally
        if not is_spent:
            break
    return tally


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_batch_of_cancels_ends_every_order_whatever_happens_at_each_boundary(blank, mishap):
    tally = kill_with_a_mishap_at_each_boundary(blank, mishap)

    assert tally["batch of cancels"]
    if mishap == "crash":
        steps = ("before cancel_batch", "after cancel_batch", "before the commit in _send_together")
        assert {f"crash {step}" for step in steps} <= set(tally)


@pytest.mark.parametrize("breakage", ["retry_a_batch", "give_up_after_one_batch"])
def test_a_broken_safeguard_is_caught(blank, breakage):
    with pytest.raises(Failure) as caught:
        kill_with_a_mishap_at_each_boundary(blank, "outage", breakage)

    assert caught.value.invariant in BREAKAGES[breakage].caught_by, caught.value
