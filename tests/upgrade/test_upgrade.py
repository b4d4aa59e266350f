"""What release 0.1.0 stored opens whole in this code, and trading goes on.

When this fails, mend the migration, or declare the change in `changes.toml`. Leave the test and
the stored data as they are: they know Sibyl only by its commands, its sign-in, its API and SQL.

The data is from March 2026, so every review, day and timeout in it is over whenever this runs. Only
its working tokens and one exception last, until 2999.
"""

from decimal import Decimal

import pytest
import requests

from tests.support.authenticator import code_for
from tests.support.desk import Desk, eventually, verdict
from tests.support.exchange import CANCEL, CREATE
from tests.support.services import Redis
from tests.upgrade.stored import Snapshot, missing_from, restock, unpack
from tests.venues.fake_binance import FakeBinance

STATUSES = {
    *("preview", "lapsed", "blocked", "awaiting_approval", "awaiting_cancel", "withdrawn"),
    *("submitting", "unknown", "submitted", "open", "filled", "canceled", "expired", "rejected"),
    *("not_placed", "closed"),
}
ETH = {"symbol": "ETH/USDT"}


class OldInstall:
    def __init__(self, install, venue):
        self.install, self.venue = install, venue
        self.database, self.notes = unpack(install)
        restock(venue, self.notes)
        install.env |= {"SIBYL_VENUE_URL_BINANCE": venue.url, "SIBYL_ALLOW_LIVE_TRADING": "true"}

    def desk(self, name, account="main"):
        return Desk(self.notes["tokens"][name], self.install.url, account)

    def order(self, name):
        return self.desk("owner").get(f"/exchange-orders/{self.notes['orders'][name]}")

    def at_venue(self, name):
        return self.venue.find(client_id=self.order(name)["client_order_id"])

    def becomes(self, name, status):
        eventually(lambda: self.order(name)["status"] == status)


@pytest.fixture
def old(new_install):
    venue = FakeBinance()
    yield OldInstall(new_install, venue)
    venue.close()


def test_the_stored_data_has_rows_in_every_table_and_orders_in_every_status(old):
    rows = Snapshot(old.database).rows
    assert len(rows) == 51
    assert [table for table in rows if not rows[table]] == []
    assert {
        status for [status] in old.database.query("SELECT status FROM orders_order")
    } == STATUSES


def test_migrating_keeps_every_row_and_value_and_the_books_add_up(old):
    before = Snapshot(old.database)

    old.install.ok("verify")

    old.install.ok("migrate", "--check")
    losses = before.losses()
    assert not losses, "\n".join(losses)


def test_the_api_still_says_what_the_release_said(old):
    # With no worker and no kill to finish, nothing moves an order on.
    old.database.execute("UPDATE orders_killtarget SET next_try_at = NULL")
    # This Redis is never started, or needed.
    old.install.env["REDIS_URL"] = Redis().url
    old.install.start("--web-only")

    losses = []
    for call in old.notes["replies"]:
        reply = old.desk(call["user"]).ok(call["method"], call["path"], call["body"])
        losses += missing_from(reply, call["reply"], call["path"])
    assert not losses, "\n".join(losses)


def test_trading_goes_on(old):
    # It fills during the upgrade, and the tracker is left to find that by itself.
    [resting] = [order for order in old.venue.open_orders() if order.price == 48500]
    old.venue.add_fill(resting, resting.quantity)
    old.install.start()

    people_get_in_as_before(old)
    a_repeated_key_returns_the_stored_order(old)
    limits_and_freezes_hold(old)
    what_was_under_way_is_settled(old)
    the_kill_is_finished(old)
    assert old.venue.calls(CREATE) == []
    resting_orders_end(old)
    new_orders_fill(old)

    assert old.install.ctrl_c() == 0
    old.install.ok("verify")


def people_get_in_as_before(old):
    for name, status in [("alice", 200), ("expired", 401), ("revoked", 401)]:
        assert old.desk(name).request("GET", "/accounts").status_code == status

    owner, url = old.notes["owner"], old.install.url

    def post(session, address, **fields):
        return session.post(
            address, fields | {"csrfmiddlewaretoken": session.cookies["sibyl_csrf"]}
        )

    for code in (code_for(owner["app_key"]), owner["recovery_code"]):
        with requests.Session() as session:
            form = session.get(f"{url}/orders/")
            asked = post(session, form.url, username="owner", password=owner["password"])
            assert "/sign-in/code/" in asked.url
            page = post(session, asked.url, code=code)
            assert (page.status_code, page.url) == (200, f"{url}/orders/")


def a_repeated_key_returns_the_stored_order(old):
    alice = old.desk("alice")
    order = alice.confirm(alice.post("/exchange-orders/preview", **old.notes["repeated_request"]))
    assert (order["id"], order["status"]) == (old.notes["orders"]["repeated"], "filled")


def limits_and_freezes_hold(old):
    alice, carol, dave = old.desk("alice"), old.desk("carol", "demo"), old.desk("dave", "demo")
    # The edited profile, a cap, a group's limit, and the profile that an officer made.
    assert verdict(alice.place("buy", "0.1", "45000")) == "order_value_limit"
    assert verdict(alice.place("buy", "1.1", "2400", **ETH)) == "quantity_limit"
    assert verdict(dave.place("buy", "0.01")) == "order_value_limit"
    assert [verdict(dave.on("broker").check(n)) for n in (5, 7)] == ["allowed", "order_value_limit"]
    assert alice.on("demo").place("buy", "0.05")["status"] == "awaiting_approval"

    # A kill's freeze, one on a market, one on SOL, and the automatic one.
    assert verdict(old.desk("bob").place("buy", "0.01")) == "trading_frozen"
    assert verdict(dave.place("buy", "0.01", **ETH)) == "trading_frozen"
    assert verdict(dave.on("broker").check(symbol="SOL")) == "trading_frozen"
    assert verdict(carol.place("buy", "0.01")) == "trading_frozen"

    # Once it is lifted, she has the room that she was granted.
    officer = old.desk("owner")
    [freeze] = [each for each in officer.get("/risk/freezes") if each["trader"] == "carol"]
    officer.ok("DELETE", f"/risk/freezes/{freeze['id']}")
    assert carol.place("buy", "0.11")["status"] == "filled"
    assert verdict(carol.place("buy", "0.12")) == "order_value_limit"


def what_was_under_way_is_settled(old):
    old.becomes("preview", "lapsed")
    old.becomes("awaiting_approval", "lapsed")
    old.becomes("awaiting_cancel", "withdrawn")
    old.becomes("half_replaced", "canceled")
    old.becomes("submitting", "open")
    old.becomes("submitted", "open")
    assert old.order("unknown")["status"] == "unknown"
    assert not old.order("paused")["tracking"]


def the_kill_is_finished(old):
    officer, kill = old.desk("owner"), f"/kills/{old.notes['kills']['unfinished']}"
    old.becomes("kill_untried", "canceled")

    rest = officer.post(f"{kill}/preview")
    officer.post(f"/kills/{rest['id']}/confirm", confirmation=rest["confirmation"])

    eventually(lambda: officer.get(kill)["clear"])
    untried, failed = old.at_venue("kill_untried"), old.at_venue("kill_failed")
    asked_for = [call["orderId"] for call in old.venue.calls(CANCEL)]
    assert (set(asked_for), asked_for.count(untried.id)) == ({untried.id, failed.id}, 1)
    assert untried.state == failed.state == "canceled"


def resting_orders_end(old):
    alice = old.desk("alice")
    old.becomes("to_fill", "filled")
    alice.cancel(old.order("to_cancel"))
    old.becomes("to_cancel", "canceled")
    assert old.at_venue("to_cancel").state == "canceled"

    old.desk("owner").pin("47950", "47960")
    old.becomes("demo_stop", "filled")


def new_orders_fill(old):
    alice = old.desk("alice")

    def bitcoin_held():
        rows = alice.get("/positions?connection_id=main")["items"]
        [row] = [row for row in rows if (row["trader"], row["asset"]) == ("alice", "BTC")]
        return Decimal(row["quantity"])

    order = alice.place("buy", "0.004")
    assert order["status"] == "filled"
    assert [call["newClientOrderId"] for call in old.venue.calls(CREATE)] == [
        order["client_order_id"]
    ]
    # The release booked 0.035, and the resting order was for 0.015.
    eventually(lambda: bitcoin_held() == Decimal("0.054"))
    assert alice.on("demo").place("buy", "0.004")["status"] == "filled"
