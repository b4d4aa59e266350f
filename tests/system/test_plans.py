"""A take-profit under real processes that are killed at each of its steps."""

import time
from decimal import Decimal

import pytest

from tests.plans.steps import EXITS, move_to
from tests.support.desk import eventually
from tests.support.exchange import CANCEL, CREATE, READ
from tests.support.install import Install

# The request that is under way when both servers die, and whether the venue has acted on it.
STEPS = {
    "before the cancel": (CANCEL, False),
    "after the cancel": (CANCEL, True),
    "while the stop's end is read": (READ, True),
    "after the sale": (CREATE, True),
}


@pytest.fixture
def second(install, tmp_path):
    """Another server, with a worker of its own, on the same database."""
    (tmp_path / "second").mkdir()
    yield (second := Install(tmp_path / "second"))
    second.close()


def test_two_workers_that_are_killed_at_each_step_sell_exactly_what_was_bought(
    install, second, binance
):
    def start_both():
        second.env = install.env
        install.start()
        second.start()

    def kill_both_during(kind, has_acted):
        def fault(act):
            answer = act() if has_acted else None
            install.close()
            second.close()
            killed.append(kind)
            return answer or binance.unclear[0]

        killed = []
        if kind == READ:
            binance.script(CANCEL, lambda act: (act(), binance.script(READ, fault))[0])
        else:
            binance.script(kind, fault)
        return killed

    install.add_owner()
    install.connect(binance)
    start_both()
    desk = install.desk().on("main")
    desk.limit("crypto", trader="owner", duplicate_window_seconds=0)
    plans = []
    for number, (kind, has_acted) in enumerate(STEPS.values()):
        bid = 52_000 + 1_000 * number
        plans.append(desk.start(quantity="0.01", **EXITS | {"take_profit": str(bid)}))
        eventually(lambda: desk.read_plan(plans[-1])["detail"].startswith("The stop rests"))
        killed = kill_both_during(kind, has_acted)
        move_to(binance, bid)
        eventually(lambda killed=killed: killed)
        time.sleep(0.5)
        start_both()
        eventually(lambda: desk.read_plan(plans[-1])["ended_at"], 120)

    assert [desk.read_plan(plan)["status"] for plan in plans] == ["completed"] * len(STEPS)
    sold = [order.filled for order in binance.orders if order.side == "sell" and order.filled]
    assert (sold, binance.open_orders()) == ([Decimal("0.01")] * len(STEPS), [])
    assert Decimal(binance.balances["BTC"]) == 10
    install.ok("verify")
