"""Real processes, in which one venue or client misbehaves and everything else goes on."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import psycopg
import pytest

from tests.support.desk import eventually, refusal
from tests.support.exchange import API_KEY, API_SECRET, CANCEL, CREATE, MARKETS, TICKER
from tests.venues.fake_binance import FakeBinanceUs

SET_UP = """
from orders.accounts.manage import add_account
from riskguard.models import Profile
from sibyl.access.credentials import Credentials

for account, venue in {accounts}.items():
    keys = Credentials({key!r} + "-" + account, {secret!r}, "")
    terms = dict(venue=venue, members=["owner"], profile="crypto", actor="test")
    add_account(account_id=account, credentials=keys, **terms)
rates = ["max_orders_per_second", "max_orders_per_minute", "max_orders_per_day", "max_open_orders"]
Profile.objects.update(**dict.fromkeys(rates))
"""
STALLED_POST = b"POST /sign-in/ HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100\r\n\r\nusername="


@pytest.fixture
def other():
    with closing(FakeBinanceUs()) as venue:
        yield venue


@pytest.fixture
def set_up(install, binance, other):
    def run(accounts):
        install.env |= {"SIBYL_VENUE_URL_BINANCE": binance.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}
        install.env["SIBYL_VENUE_URL_BINANCEUS"] = other.url
        del install.env["SIBYL_STREAMS"]
        install.add_owner()
        install.ok("shell", "-c", SET_UP.format(accounts=accounts, key=API_KEY, secret=API_SECRET))
        return install.desk()

    return run


def rest(desk, number=0):
    return desk.place("buy", "0.1", f"{80 + number / 100:.2f}", "SOL/USDT")


@contextmanager
def hanging(venue, kind, requests):
    """Make the requests while the venue hangs. Yields those that were not turned away."""
    release = threading.Event()
    venue.script(kind, lambda act: release.wait(60) and act(), times=1_000)
    with ThreadPoolExecutor(len(requests)) as threads:
        answers = [threads.submit(request) for request in requests]
        try:
            eventually(lambda: sum(not each.done() for each in answers) <= 24)
            turned_away = {refusal(each.result()) for each in answers if each.done()}
            assert turned_away == {(503, "venue_busy")}
            yield [each for each in answers if not each.done()]
        finally:
            release.set()


@pytest.mark.parametrize("kind", [TICKER, CREATE, MARKETS])
def test_a_freeze_and_a_cancel_go_through_while_a_venue_hangs_and_100_connections_stall(
    install, set_up, binance, other, kind
):
    desk = set_up({"main": "binance", "other": "binanceus"})
    healthy, troubled = desk.on("main"), desk.on("other")
    install.most_open_files = 256
    install.start()
    resting = rest(healthy)
    requests = [partial(troubled.try_preview, price=str(49_000 + n)) for n in range(40)]
    if kind == CREATE:
        previews = [troubled.preview("buy", "0.001", str(49_000 + n)) for n in range(40)]
        requests = [partial(troubled.try_confirm, order) for order in previews]

    with ExitStack() as stalled:
        for _ in range(100):
            stalled.enter_context(socket.create_connection(("127.0.0.1", install.port))).send(
                STALLED_POST
            )
        with hanging(other, kind, requests) as waiting:
            assert install.health() == 200
            assert rest(healthy, 1)["status"] == "open"
            assert desk.freeze()["id"]
            assert healthy.cancel(resting)["status"] == "canceled"
            # The venue still hangs. A confirmation that had not yet reached it meets the freeze.
            assert not all(each.done() for each in waiting)


def test_a_freeze_goes_through_while_clients_that_stall_in_their_headers_fill_the_server(install):
    install.add_owner()
    desk, install.most_open_files = install.desk(), 256
    install.start()

    with ExitStack() as opened:
        address = ("127.0.0.1", install.port)
        stalled = [opened.enter_context(socket.create_connection(address, 20)) for _ in range(200)]
        for each in stalled:
            each.send(STALLED_POST[:30])

        # The server would wait 30 s for their headers.
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(desk.freeze).result(timeout=20)["id"]


def test_a_cancel_goes_through_while_previews_take_all_of_its_venues_threads(
    install, set_up, binance
):
    desk = set_up({"main": "binance"}).on("main")
    install.start()
    resting = rest(desk)

    with hanging(binance, TICKER, [partial(desk.try_preview, price="49000")] * 40):
        assert desk.cancel(resting)["status"] == "canceled"


def kill_at_fifty_accounts(desk, accounts, venues, look):
    """Rest two orders on each account and kill them all, slowly. Returns the most that was seen."""
    for account in accounts:
        assert [rest(desk.on(account), n)["status"] for n in range(2)] == ["open"] * 2
    for venue in venues:
        venue.script(CANCEL, lambda act: threading.Event().wait(1) or act(), times=50)

    kill_id, seen = desk.freeze(cancel_open_orders=True)["kill_id"], []

    eventually(lambda: seen.append(look()) or not any(v.open_orders() for v in venues), 120)
    # Clear would also wait for fifty passes of discovery, at the venues' rate limits.
    eventually(lambda: desk.get(f"/kills/{kill_id}")["finished"], 120)
    return max(seen)


FIFTY = {f"account-{n}": ("binance", "binanceus")[n % 2] for n in range(50)}


def test_a_kill_at_fifty_accounts_stays_within_256_open_files(install, set_up, binance, other):
    install.env.pop("DATABASE_URL", None)
    desk, install.most_open_files = set_up(FIFTY), 256
    install.start()
    files = Path(f"/proc/{install.process.pid}/fd")

    most = kill_at_fifty_accounts(desk, FIFTY, [binance, other], lambda: len([*files.iterdir()]))

    assert 30 < most < 200
    assert '"error"' not in install.output


def test_a_web_process_and_two_workers_stay_within_postgresqls_100_connections(
    install, set_up, binance, other, postgres, redis, spawn
):
    url = postgres.url(postgres.new_database())
    install.env |= {"DATABASE_URL": url, "REDIS_URL": redis.url}
    desk, install.most_open_files = set_up(FIFTY), 256
    install.start("--web-only")
    for service in ("worker", "worker", "beat"):
        spawn(service)

    with psycopg.connect(url, autocommit=True) as watcher:
        # Autovacuum is listed too, though it takes none of the connections.
        count = """SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type = 'client backend'"""
        most = kill_at_fifty_accounts(
            desk, FIFTY, [binance, other], lambda: watcher.execute(count).fetchone()[0]
        )

    # Three pools, and this test's own connection.
    assert 4 < most <= 3 * 24 + 1
