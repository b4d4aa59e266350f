import pytest

from tests.simulation.actions import SEEDS_WITH_BOTS
from tests.simulation.run import Failure, run


def test_bots_cancel_under_every_fault_and_each_order_ends(blank):
    met = 0
    for runs, seed in enumerate(SEEDS_WITH_BOTS, 1):
        met += run(seed, blank).tally["cancel of an unknown order by a bot"]
        if met and runs >= 3:
            break

    assert met


@pytest.mark.parametrize("breakage", ["forget_a_bots_cancel"])
def test_a_broken_safeguard_is_caught(blank, breakage):
    with pytest.raises(Failure) as caught:  # noqa: PT012
        for seed in SEEDS_WITH_BOTS:
            run(seed, blank, breakage)

    assert caught.value.invariant == "every_order_that_a_bot_canceled_ends", caught.value
