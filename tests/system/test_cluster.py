"""The compose file's own commands, as plain processes on PostgreSQL and Redis."""

import os
import shlex
import signal
from functools import partial

import pytest

from tests.support.desk import at_once, eventually, verdict
from tests.support.exchange import CREATE, READ
from tests.support.install import Install
from tests.system.conftest import SERVICES


@pytest.fixture
def webs(install, binance, postgres, redis, tmp_path):
    """Two web processes that start together on an empty database."""
    install.env |= {"DATABASE_URL": postgres.url(postgres.new_database()), "REDIS_URL": redis.url}
    install.env |= {"SIBYL_VENUE_URL_BINANCE": binance.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}
    (tmp_path / "second").mkdir()
    second = Install(tmp_path / "second")
    second.env = install.env
    options = shlex.split(SERVICES["web"]["command"].replace("0.0.0.0", "127.0.0.1"))[2:]
    try:
        at_once([partial(web.start, *options) for web in (install, second)])
        install.connect(binance)
        yield [web.desk().on("main") for web in (install, second)]
    finally:
        second.close()


def test_two_web_processes_and_two_workers_share_one_budget(install, webs, spawn, binance):
    desk = webs[0]
    desk.limit("crypto", trader="owner", max_orders_per_day=5, auto_freeze=False)
    for service in ("worker", "worker", "beat"):
        spawn(service)
    desk.place(price="48000")
    eventually(lambda: binance.calls(READ), 60)
    previews = [desk.preview(price=str(49_000 + n)) for n in range(20)]

    orders = at_once([partial(w.confirm, p) for w, p in zip(webs * 10, previews, strict=True)])

    assert [verdict(each) for each in orders].count("allowed") == 4
    assert len(binance.calls(CREATE)) == 5
    install.ok("verify")


def test_web_processes_send_an_order_once_and_a_dead_workers_account_is_taken_over(
    install, webs, spawn, binance
):
    desk = webs[0]
    order = desk.preview(price="48000")
    at_once([partial(web.confirm, order) for web in webs * 10])
    assert webs[1].cancel(desk.place(price="49000"))
    assert len(binance.calls(CREATE)) == 2

    # The first worker dies holding the account. The second takes over, under two beats.
    arrived, release = binance.hold(READ)
    first, *_ = spawn("worker"), spawn("beat"), spawn("beat")
    assert arrived.wait(60)
    first.kill()
    release.set()
    reads = len(binance.calls(READ))
    others = [spawn("worker"), spawn("worker")]
    binance.fill(index=0)

    eventually(lambda: webs[1].read(order)["status"] == "filled", 120)
    # One read for each order, though two workers got every tick twice.
    assert len(binance.calls(READ)) - reads <= 2
    install.ok("verify")
    os.kill(others[0].pid, signal.SIGTERM)
    assert others[0].wait(60) == 0
