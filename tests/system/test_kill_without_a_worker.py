"""A kill in real processes, with no worker, a venue that misbehaves and a restart."""

import time

from tests.support.desk import eventually
from tests.support.exchange import CANCEL, LIST, PAST_ORDERS, READ, Answer
from tests.support.kills import counts, rest, switch
from tests.support.services import Redis

ORDERS = 50


def test_50_orders_clear_through_429s_an_outage_a_refused_timestamp_and_a_restart(install, binance):
    install.add_owner()
    install.connect(binance, discovery=True)
    desk = install.start().desk().on("main")
    unlimited = dict.fromkeys(["max_orders_per_day", "max_orders_per_minute"], 1000)
    desk.limit("crypto", trader="owner", max_orders_per_second=1000, **unlimited)
    assert {order["status"] for order in rest(desk, ORDERS)} == {"open"}

    # From here on there is no worker, though its last heartbeat is fresh.
    install.kill()
    install.env["REDIS_URL"] = Redis().url
    install.start("--web-only")
    faults = [binance.rate_limit]
    for kind in (CANCEL, READ, LIST, PAST_ORDERS):
        binance.script(kind, lambda act: faults[-1] or act(), times=100_000)

    def is_clear():
        says_clear = counts(desk, kill)[1]
        assert not (says_clear and binance.open_orders())
        return says_clear

    def suffer(fault):
        faults.append(fault)
        before = len(binance.requests)
        eventually(lambda: not is_clear() and len(binance.requests) > before + 4)
        assert len(binance.open_orders()) == ORDERS

    kill = switch(desk)
    suffer(binance.rate_limit)
    suffer(binance.rejections["clock"])
    suffer(Answer(503))
    # Between two rounds of requests, so that no cancel is left to time out.
    time.sleep(0.5)
    install.kill()
    faults.append(None)
    install.start("--web-only")

    eventually(is_clear, seconds=120)
    assert counts(desk, kill) == ({"canceled": ORDERS}, True)
    install.ok("verify")
