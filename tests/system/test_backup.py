"""`sibyl backup` as real processes on SQLite, and what any restored database does."""

import io
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.core.management import CommandError, call_command

from orders.accounts.restore import mark_restored
from orders.lifecycle.client_ids import client_id_for
from orders.models import Cancellation, Order, RestoreHold
from sibyl.access.backoffice import admin_url
from sibyl.access.models import Account, User
from sibyl.access.tokens import issue_token
from sibyl.access.users import SHELL, add_user
from sibyl.core.models import Alert, AuditEvent
from tests.support.desk import Desk, eventually, refusal, verdict
from tests.support.exchange import CANCEL, CREATE, LIST, PAST_ORDERS, Answer
from tests.support.install import Install
from tests.venues.fake_bitstamp import FakeBitstamp


@pytest.fixture
def install(install):
    install.env.pop("DATABASE_URL", None)
    return install


@pytest.fixture
def restored(install, tmp_path):
    (tmp_path / "restored").mkdir()
    restored = Install(tmp_path / "restored")
    yield restored
    restored.close()


def rows(install, query):
    with closing(sqlite3.connect(install.home / "sibyl.sqlite3")) as database:
        return database.execute(query).fetchall()


def lift(officer):
    [frozen] = officer.get("/risk/freezes")
    officer.ok("DELETE", f"/risk/freezes/{frozen['id']}")
    return frozen["reason"]


def test_a_restore_never_sends_again_what_was_sent_after_the_backup(install, restored, binance):
    install.add_owner()
    install.connect(binance)
    live = install.start().desk().on("main")
    loose = {"max_orders_per_second": 100, "duplicate_window_seconds": 0}
    live.limit("crypto", trader="owner", require_confirmation=False, **loose)
    resting = live.place(price="48000")
    review = live.act(resting, "cancel/preview")
    drafted, flying = live.preview(price="48100"), live.preview("sell", price="51000")
    arrived, release = binance.hold(CREATE)
    with ThreadPoolExecutor() as threads:
        threads.submit(live.try_confirm, flying)
        assert arrived.wait(30)
        install.ok("backup", str(restored.home))
        release.set()
    eventually(lambda: live.read(flying)["status"] == "open")
    later = [live.terms(price="48200"), live.terms()]
    assert live.confirm(drafted)["status"] == "open"
    assert [live.post("/orders", **terms)["status"] for terms in later] == ["open", "filled"]
    on_demo = live.on("demo").place()
    install.kill()
    statuses = rows(restored, "SELECT status FROM orders_order ORDER BY created_at")
    assert statuses == [("open",), ("lapsed",), ("unknown",)]

    # The venue's lists are down, and the officer lifts the freeze without looking.
    binance.answer(LIST, Answer(503), times=1000)
    restored.env = install.env | {"SIBYL_HOME": str(restored.home)}
    desk = Desk(live.token, restored.start().url, "main")
    assert verdict(desk.on("demo").place()) == "global_freeze"
    for is_frozen in (True, False):
        for terms in later:
            assert refusal(desk.request("POST", "/orders", terms)) == (409, "not_compared")
        assert refusal(desk.try_confirm(drafted)) == (409, "not_compared")
        cancel = {name: review[name] for name in ("cancel_id", "confirmation")}
        assert refusal(desk.try_act(resting, "cancel", **cancel)) == (409, "lapsed")
        assert desk.confirm(flying)["status"] in ("unknown", "open")
        if is_frozen:
            assert lift(desk).startswith("Restored from a backup of 20")

    binance.behave()
    eventually(lambda: not rows(restored, "SELECT * FROM orders_restorehold"))
    assert [desk.post("/orders", **terms)["status"] for terms in later] == ["open", "filled"]
    assert refusal(desk.try_confirm(drafted)) == (409, "already_sent")
    assert desk.read(flying)["status"] == "open"
    assert (len(binance.calls(CREATE)), binance.calls(CANCEL)) == (5, [])
    assert desk.place("sell", "0.02")["status"] == "filled"
    # Demo's venue is in the database, so it went back in time too.
    assert desk.request("GET", f"/exchange-orders/{on_demo['id']}").status_code == 404
    assert desk.wallet("BTC")[2] == "0.84"
    restored.ok("verify")


def test_a_backup_is_private_and_whole_and_leaves_the_install_as_it_was(install, restored):
    install.ok("freeze", "--reason", "Overnight")
    (install.home / "plugins" / "lib").mkdir(parents=True)
    (install.home / "plugins" / "lib" / "check.sh").touch(mode=0o755)
    before = (install.home / "sibyl.sqlite3").read_bytes()

    install.ok("backup", str(restored.home))

    assert (install.home / "sibyl.sqlite3").read_bytes() == before
    paths = [restored.home, *restored.home.rglob("*")]
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in paths} == {
        **dict.fromkeys(["home", "plugins", "lib", "check.sh"], 0o700),
        **dict.fromkeys(["sibyl.sqlite3", "credentials.key", "secret.key"], 0o600),
    }
    [(reason,)] = rows(restored, "SELECT reason FROM riskguard_freeze WHERE lifted_at IS NULL")
    assert (reason[:8], reason.endswith("Frozen before that: Overnight")) == ("Restored", True)
    waiting = "SELECT id FROM core_alert WHERE next_attempt_at IS NOT NULL"
    assert (rows(install, waiting), rows(restored, waiting)) == ([(1,)], [(2,)])


def test_a_backup_overwrites_nothing_and_leaves_nothing_when_it_fails(new_install, tmp_path):
    new_install.env.pop("DATABASE_URL", None)

    def failure(path):
        done = new_install.run("backup", str(path))
        assert (done.returncode, "Traceback" in done.stderr) == (1, False)
        return done.stderr

    (shelf := tmp_path / "shelf").mkdir()
    assert "holds no install" in failure(shelf / "new")
    new_install.add_owner()
    assert "exists already" in failure(shelf)
    assert "among the plugins" in failure(new_install.home / "plugins" / "new")
    (new_install.home / "plugins").mkdir()
    (new_install.home / "plugins" / "lost.py").symlink_to(tmp_path / "nowhere")
    assert "lost.py" in failure(shelf / "new")
    assert list(shelf.iterdir()) == []


def test_discovery_reads_back_to_a_backup_of_last_week(live, binance, officer, clock, run_imports):
    mark_restored(clock.now)
    clock.advance(hours=1)
    terms = live.terms()
    client_id = client_id_for(live.user, terms["idempotency_key"])
    binance.add_order("BTC/USDT", "buy", "0.01", None, client_id)
    clock.advance(days=7)
    lift(officer)
    for enabled in (False, True):
        live.post("/exchange-orders/discovery", connection_id="main", enabled=enabled)
    binance.answer(PAST_ORDERS, Answer(503))

    run_imports()
    assert refusal(live.try_confirm(live.preview("sell"))) == (409, "not_compared")
    run_imports(2)

    assert live.post("/orders", **terms)["status"] == "filled"
    assert (binance.calls(CREATE), verdict(live.place("sell"))) == ([], "allowed")


def test_a_venue_that_lists_no_finished_orders_waits_for_an_officer(
    connect, officer, office, signed_in, clock, run_imports
):
    with closing(FakeBitstamp()) as venue:
        desk = connect(venue)
        mark_restored(clock.now)
        lift(officer)
        run_imports()
        assert desk.get("/accounts/main/imports")[0]["finished_at"]
        url = admin_url(RestoreHold.objects.get(), "act", "compared")
        signed_in(desk).post(url, {"answer": "Trust me"})
        assert refusal(desk.try_confirm(desk.preview(price="49000"))) == (409, "not_compared")
        assert "sends nothing until it is compared" in office.get("/admin/").text

        office.post(url, {"answer": "Nothing since Monday"})

        assert verdict(desk.place(price="49000")) == "allowed"
    assert AuditEvent.objects.get(kind="account_compared").reason == "Nothing since Monday"


def test_demo_orders_and_cancels_that_were_on_their_way_are_settled_by_reading(
    alice, officer, clock, track
):
    order = alice.place(price="49000")
    other = alice.place("sell", price="51000")
    alice.act(other, "cancel/preview")
    Order.objects.filter(pk=order["id"]).update(status="submitting", exchange_order_id=None)
    Cancellation.objects.update(state="submitting", submitted_at=clock.now)

    call_command("restored", "--taken-at", clock.after(0), stdout=io.StringIO())

    assert (alice.read(order)["status"], alice.read(other)["cancel_state"]) == ("unknown",) * 2
    track()
    assert (alice.read(order)["status"], alice.read(other)["status"]) == ("open", "open")
    assert alice.wallet("USDT") == ("24359.51", "490.49", "24850")


@pytest.mark.parametrize("time", ["yesterday", "2026-03-09T12:00", "2026-03-11T12:00Z"])
def test_restored_needs_a_past_time_with_its_zone(database, clock, time):
    with pytest.raises(CommandError, match="past time with its zone"):
        call_command("restored", "--taken-at", time)
    assert not Alert.objects.exists()


def test_the_key_of_a_trader_whom_the_backup_lacks_is_not_sent_again(
    live, binance, officer, clock, run_imports
):
    terms = live.terms()
    client_id = client_id_for(User(username="newcomer"), terms["idempotency_key"])
    binance.add_order("BTC/USDT", "buy", "0.01", None, client_id)
    mark_restored(clock.now)
    lift(officer)
    run_imports()

    add_user("someone-else", ["trader"])
    user = add_user("newcomer", ["trader"])
    Account.objects.get(pk="main").members.add(user)
    desk = Desk(issue_token(user, ["preview", "confirm"], actor=SHELL))

    assert refusal(desk.request("POST", "/orders", terms)) == (409, "already_sent")
    assert binance.calls(CREATE) == []
    assert AuditEvent.objects.filter(kind="order_adopted").count() == 1


@pytest.mark.parametrize(("days", "waits"), [(29, True), (31, False)])
def test_an_account_connected_soon_after_a_restore_waits_too(connect, binance, clock, days, waits):
    mark_restored(taken_at := clock.now)
    clock.advance(days=days)
    connect(binance)
    assert RestoreHold.objects.filter(account="main", since__lt=taken_at).exists() == waits


def test_a_pass_that_left_a_market_out_does_not_end_the_wait(live, officer, clock, run_imports):
    Order.objects.filter(pk=live.place()["id"]).update(symbol="DELISTED/USDT")
    mark_restored(clock.now)
    lift(officer)
    run_imports()
    assert live.get("/accounts/main/imports")[0]["finished_at"]
    assert refusal(live.try_confirm(live.preview("sell"))) == (409, "not_compared")
