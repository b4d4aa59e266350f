import gc
import os
import shutil
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import time_machine
from django.core.cache import cache
from django.core.management import call_command
from django.test import Client
from hypothesis import settings as hypothesis_settings

import tests.support.guard.sitecustomize  # noqa: F401
from orders.accounts.manage import add_account
from orders.controls import kill_worker
from orders.controls.fallback_worker import fallback_worker
from orders.execution.timeouts import apply_timeouts
from orders.imports import worker
from orders.models import Import
from orders.plans import protection, watcher
from orders.plans.confirm import lapse_reviews
from orders.streams import accounts as account_streams
from orders.streams import listener
from orders.tracking import heartbeat, paused_on_demo, poller
from orders.venues import catalogs, clients, pacing, together
from paper.listings import OPENING_BALANCES
from riskguard import plugins
from riskguard.models import Profile
from sibyl.access.credentials import Credentials
from sibyl.access.roles import scopes_within_roles
from sibyl.access.tokens import issue_token
from sibyl.access.users import add_user
from tests.settings import POSTGRES
from tests.support.desk import Desk
from tests.support.install import Install
from tests.support.jobs import run_job
from tests.support.selection import add_markers
from tests.support.services import Postgres, Redis
from tests.support.snapshots import save_database
from tests.support.streaming import StreamWorker
from tests.venues.fake_binance import FakeBinance

pytest.register_assert_rewrite("tests.venues.steps")
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# With Django and ccxt loaded, collecting at the usual rate takes a large part of a run.
gc.set_threshold(50_000, 20, 50)

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        add_markers(item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def database_server():
    if POSTGRES:
        POSTGRES.start().new_database("sibyl")
    yield
    if POSTGRES:
        POSTGRES.close()


@pytest.fixture(scope="session")
def start_afresh(django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
        return save_database()


@pytest.fixture
def database(start_afresh, django_db_blocker):
    """Real commits, on a new database. The audit trail's triggers would refuse a flush."""
    with django_db_blocker.unblock():
        catalogs._shelves.clear()
        clients._idle.clear()
        cache.clear()
        start_afresh()
        yield


class Clock:
    """Stands still until a test moves it."""

    def __init__(self, traveller):
        self.traveller, self.now = traveller, NOON

    def advance(self, seconds=0, **more):
        self.now += timedelta(seconds=seconds, **more)
        self.traveller.move_to(self.now)

    def after(self, seconds):
        return (self.now + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


@pytest.fixture
def clock(monkeypatch):
    with time_machine.travel(NOON, tick=False) as traveller:
        clock = Clock(traveller)
        # Waiting for a venue's rate limit moves this clock, and takes no time.
        monkeypatch.setattr(pacing, "sleep", lambda wait: clock.advance(wait.total_seconds()))
        # Two threads that waited at once would each move it, so reads go one after another.
        monkeypatch.setattr(together, "_free", threading.Semaphore(0))
        yield clock


@pytest.fixture(autouse=True)
def no_fallback_worker(monkeypatch):
    """Its thread would race a test that moves the clock. Real processes are tested with it."""
    monkeypatch.setattr(fallback_worker, "start", lambda: None)


@pytest.fixture
def desk_for(database, clock):
    def make(name, *roles, superuser=False):
        user = add_user(name, roles or ["trader"], superuser=superuser)
        token = issue_token(user, scopes_within_roles(user), actor="test")
        # Some tests move the clock by years.
        user.tokens.update(expires_at=NOON.replace(year=2100))
        return Desk(token, user=user)

    return make


@pytest.fixture
def officer(desk_for):
    desk = desk_for("officer", "officer")
    desk.pin("49990", "50000")
    return desk


@pytest.fixture
def alice(desk_for, officer):
    """A trader on Demo, where BTC is pinned at 49,990 / 50,000."""
    return desk_for("alice")


@pytest.fixture
def bob(desk_for, officer):
    return desk_for("bob")


@pytest.fixture
def no_pacing(database):
    """Takes the rate limits, the duplicate check and strikes out of the way."""
    Profile.objects.update(
        max_orders_per_second=None,
        max_orders_per_minute=None,
        duplicate_window_seconds=0,
        auto_freeze=False,
    )


@pytest.fixture
def binance():
    venue = FakeBinance()
    venue.markets |= {
        "BTC/TRY": ("1", "0.00001", "1999000", "2000000"),
        "USDT/TRY": ("0.01", "1", "40", "40.01"),
        "BTC/BRL": ("1", "0.00001", "249000", "250000"),
    }
    venue.book = {symbol: market[2:] for symbol, market in venue.markets.items()}
    venue.balances |= {"TRY": "1e7", "BRL": "1e6"}
    yield venue
    venue.close()


@pytest.fixture
def connect(alice, settings):
    """Puts Alice on an account at a loopback exchange. As its only member, she owns what it holds.

    Discovery adds requests, so unless it is asked for, it starts only with the first comparison.
    """
    settings.SIBYL_VENUE_URLS = {}

    def to(venue, venue_id=None, *, name="main", members=("alice",), discovery=False):
        settings.SIBYL_VENUE_URLS |= {venue_id or venue.venue: venue.url}
        settings.SIBYL_ALLOW_LIVE_TRADING = True
        terms = {"venue": venue_id or venue.venue, "members": members, "profile": "crypto"}
        add_account(account_id=name, credentials=Credentials(*venue.keys), actor="test", **terms)
        if not discovery:
            Import.objects.filter(account=name).delete()
        return alice.on(name)

    return to


@pytest.fixture
def shared(connect, binance, bob):
    """Alice on an account that she shares with Bob, so the house owns what it opens with."""
    return connect(binance, members=["alice", "bob"])


@pytest.fixture
def cash_only(monkeypatch):
    """Demo wallets start with no coins, so a trader's position is what they have bought."""
    for asset in OPENING_BALANCES.keys() - {"USDT"}:
        monkeypatch.setitem(OPENING_BALANCES, asset, Decimal(0))


@pytest.fixture
def live(connect, binance):
    return connect(binance)


@pytest.fixture
def run_imports(clock):
    """Move the clock on, and run the importer until nothing is due."""

    def run(seconds=0, turns=500):
        clock.advance(seconds)
        for _ in range(turns):
            if not worker.JOB.find_work():
                break
            run_job(worker.JOB)

    return run


@pytest.fixture
def program(alice, clock):
    """Alice on the gate-only account `broker`, under `india-equities`, at 10:00 on a Wednesday."""
    clock.advance(hours=16, minutes=30)
    terms = {"venue": "external", "members": ["alice"], "profile": "india-equities"}
    add_account(account_id="broker", credentials=None, actor="test", **terms)
    return alice.on("broker")


@pytest.fixture
def track(clock):
    """Move the clock on, run one tick of the tracker, and wait for its checks."""

    def run(seconds=0):
        clock.advance(seconds)
        apply_timeouts()
        run_job(paused_on_demo.JOB)
        run_job(poller.JOB)

    return run


@pytest.fixture
def work(clock):
    """Move the clock on, run one tick of the kills' runner, and wait for its requests."""

    def run(seconds=0):
        clock.advance(seconds)
        run_job(kill_worker.JOB)
        kill_worker.alert_if_overdue()

    return run


@pytest.fixture
def run(clock):
    """Let time pass, with a tick of the worker's jobs for plans and orders at every step."""

    def for_seconds(seconds=1, step=1):
        for _ in range(round(seconds / step)):
            clock.advance(step)
            heartbeat.beat()
            apply_timeouts()
            lapse_reviews()
            for job in (poller.JOB, watcher.PRICES_JOB, watcher.JOB):
                run_job(job)
            protection.alert_if_unprotected()

    return for_seconds


@pytest.fixture
def streaming(clock, monkeypatch):
    """The worker's streams, in real threads. They look at their state more often than usual."""
    monkeypatch.setattr(listener, "CHECK_SECONDS", 0.2)
    monkeypatch.setattr(account_streams, "IDLE_SECONDS", 0.05)
    worker = StreamWorker()
    yield worker
    worker.stop()


@pytest.fixture
def signed_in():
    def client_for(desk):
        client = Client()
        client.force_login(desk.user)
        return client

    return client_for


@pytest.fixture
def new_install(tmp_path):
    """One that has never run, so it has no data folder, and its database no tables."""
    install = Install(tmp_path)
    if POSTGRES:
        install.env["DATABASE_URL"] = POSTGRES.url(POSTGRES.new_database())
    yield install
    install.close()


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """Databases with all their tables and no users. Migrating takes longer than most tests."""
    install = Install(tmp_path_factory.mktemp("migrated"))
    install.env.pop("DATABASE_URL", None)
    install.ok("migrate")
    if POSTGRES:
        install.ok("migrate", DATABASE_URL=POSTGRES.url(POSTGRES.new_database("migrated")))
    return install.home / "sibyl.sqlite3"


@pytest.fixture
def install(tmp_path, migrated):
    install = Install(tmp_path)
    install.home.mkdir(mode=0o700)
    shutil.copy(migrated, install.home)
    if POSTGRES:
        install.env["DATABASE_URL"] = POSTGRES.url(POSTGRES.new_database(copy_of="migrated"))
    yield install
    install.close()


@pytest.fixture
def office(officer, signed_in):
    return signed_in(officer)


@pytest.fixture
def plugin_folder(settings, tmp_path):
    settings.SIBYL_PLUGINS = tmp_path
    plugins.loaded.cache_clear()
    yield tmp_path
    if plugins.loaded.cache_info().currsize:
        for plugin in plugins.loaded():
            getattr(plugin, "stop", lambda: None)()
    plugins.loaded.cache_clear()


@pytest.fixture
def postgres():
    """A server for this test alone, which may stop it."""
    server = Postgres()
    yield server.start()
    server.close()


@pytest.fixture
def redis():
    server = Redis()
    yield server.start()
    server.stop()
