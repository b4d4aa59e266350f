"""Writes the files in `0.1.0/` by using release 0.1.0. Run it with that release's code:

    git worktree add ../release 2e5cba4
    PYTHONPATH=../release python tests/upgrade/write_0_1_0.py
    PYTHONPATH=../release TEST_ON_POSTGRES=1 python tests/upgrade/write_0_1_0.py

Its imports, `tests` included, name that release's modules: leave them when today's move.
Every key, token and password that it writes is a throwaway.
"""

import json
import os
import re
import sqlite3
import subprocess
import tomllib
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from io import StringIO
from pathlib import Path
from unittest import mock

import django
import requests
import time_machine

import tests.support.guard.sitecustomize  # noqa: F401
from tests.settings import POSTGRES

# The tests' settings gave it a throwaway data folder, but would hash passwords their own way.
os.environ["DJANGO_SETTINGS_MODULE"] = "sibyl.settings"
django.setup()

from axes.models import AccessAttempt, AccessAttemptExpiration, AccessFailureLog, AccessLog
from django.conf import settings
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command
from django.test import Client
from django.test.utils import setup_test_environment

import sibyl
from orders import heartbeat, importer, killer, marks, postings, settle, tracker
from orders.models import Order
from orders.venues import pacing
from sibyl.access.models import Token, User
from sibyl.core import alerts
from tests.support.authenticator import code_for
from tests.support.desk import Desk
from tests.support.exchange import CANCEL, CREATE, FILLS, READ, Answer
from tests.support.services import program
from tests.venues.fake_binance import FakeBinance

FOLDER = Path(__file__).with_name("0.1.0")
# Long past, so that the test meets the same aged data whenever it runs.
START = datetime(2026, 2, 2, 9, tzinfo=UTC)
FAR_OFF = "2999-01-01T00:00:00Z"
PASSWORD = "a password from 0.1.0"
ETH = {"symbol": "ETH/USDT"}
OUTAGE = Answer(503, b"Service unavailable")


class Binance(FakeBinance):
    keys = ("key-from-0.1.0", "secret-from-0.1.0", "")

    def new_id(self, number):
        """Below the ids that the test's exchange gives to new orders."""
        return str(number - 900)


class AtOnce(Executor):
    def submit(self, job, *args):
        job(*args)


class Never(Executor):
    def submit(self, job, *args):
        """The worker stops before it gets to this."""


class Crash(BaseException):
    pass


@contextmanager
def crash_after(method):
    """The process dies once the venue has acted on a request, before it reads the reply."""
    send = requests.Session.send

    def send_and_die(session, request, **options):
        response = send(session, request, **options)
        if request.method == method:
            raise Crash
        return response

    with mock.patch.object(requests.Session, "send", send_and_die):
        try:
            yield
        except Crash:
            return
    raise AssertionError(f"There was no {method} request.")


def command(line, *more):
    output = StringIO()
    call_command(*line.split(), *more, stdout=output)
    return output.getvalue().strip()


class History:
    """Some weeks of a small desk."""

    def __init__(self, traveller, venue):
        self.traveller, self.venue = traveller, venue
        self.tokens, self.orders, self.kills, self.rooms = {}, {}, {}, []

    def wait(self, seconds=7.123457, **more):
        self.traveller.shift(timedelta(seconds=seconds, **more))

    def work(self, turns=8):
        """What the worker does."""
        for _ in range(turns):
            self.wait(2.5)
            for runner in (killer, tracker, alerts, importer, marks):
                runner.tick(AtOnce())
            heartbeat.beat()
            postings.post_backlog()

    def place(self, desk, status, *terms, **more):
        self.wait()
        order = desk.place(*terms, **more)
        assert order["status"] == status, order
        return order

    def submit(self, path, **changes):
        """Fill in one of the admin's forms."""
        self.wait()
        form = self.browser.get(path).context["adminform"].form
        values = {field.name: field.value() for field in form} | changes
        filled = {name: value for name, value in values.items() if value not in (None, "")}
        response = self.browser.post(path, filled)
        assert response.status_code == 302, response.context["errors"]
        assert response.url != path, "It was refused."

    def add_people(self):
        link = re.search(r"/welcome/\S+", command("adduser owner --role officer --superuser"))[0]
        self.browser = Client()
        form = self.browser.get(link).url
        self.browser.post(form, dict.fromkeys(["new_password1", "new_password2"], PASSWORD))
        key = self.browser.get("/security/enrol/").context["key"]
        codes = self.browser.post("/security/enrol/", {"code": code_for(key)}).context["codes"]
        self.owner = {"password": PASSWORD, "app_key": key, "recovery_code": codes[0]}

        self.tokens["owner"] = command("token owner --scope read,risk")
        for name in ("alice", "bob", "carol", "dave"):
            command(f"adduser {name} --role trader")
            self.tokens[name] = command(f"token {name} --scope read,preview,confirm")
        self.officer, self.alice, self.bob, self.carol, self.dave = map(Desk, self.tokens.values())
        self.tokens["revoked"] = command("token alice --scope read --name lost")
        # No token lasts over a year, and these must outlast the test.
        Token.objects.update(expires_at=FAR_OFF)
        self.browser.post(f"/admin/access/token/{Token.objects.get(name='lost').pk}/act/revoke/")
        self.tokens["expired"] = command("token alice --scope read --name reports")

    def restore_a_backup(self):
        """The account `spare` is switched off before it has been compared with its venue."""
        command("addaccount spare --venue binance --member carol")
        assert self.browser.post("/accounts/spare/deactivate/").status_code == 302
        command(f"restored --taken-at {START.isoformat()}")
        [freeze] = self.officer.get("/risk/freezes")
        self.officer.ok("DELETE", f"/risk/freezes/{freeze['id']}?reason=Compared")
        self.wait(days=36)
        self.browser.post("/sign-in/", {"username": "owner", "password": PASSWORD})
        self.browser.post("/sign-in/code/", {"code": code_for(self.owner["app_key"])})
        Client().post("/sign-in/", {"username": "nobody", "password": "a wrong password"})

    def set_rules(self):
        edits = {"max_order_value": "4000.5", "max_orders_per_day": 40, "band_away_percent": "45"}
        self.submit("/admin/riskguard/profile/crypto/change/", reason="Our own", **edits)
        shares = {"name": "shares", "currency": "EUR", "time_zone": "Europe/Zurich"}
        self.submit("/admin/riskguard/profile/add/", max_order_value=9000, reason="New", **shares)
        rate = {"profile": "crypto", "asset": "EUR", "rate": "1.080000000000000001"}
        self.submit("/admin/riskguard/rate/add/", reason="Ärger mit “€”; 100% 'sure'", **rate)
        self.submit("/admin/auth/group/add/", name="juniors")
        dave, juniors = User.objects.get(username="dave"), Group.objects.get()
        self.submit(f"/admin/access/user/{dave.pk}/change/", groups=[juniors.pk])
        command("addaccount main --venue binance --member alice bob")
        command("addaccount broker --venue external --member dave --profile shares")

        self.officer.pin("49990", "50000")
        self.officer.pin("2499", "2500", **ETH)
        self.officer.limit(group="juniors", max_order_value="300")
        self.officer.limit(trader="alice", approval_above="2000")
        self.officer.limit(trader="bob", approval_above="2000")
        self.officer.limit("crypto", connection_id="main", max_quantity="1", **ETH)
        self.officer.limit("crypto", symbol="SOL", max_position_value="700", max_daily_value="900")
        self.officer.freeze("Under review", trader="dave", symbol="SOL")
        self.officer.freeze("Winding down", trader="dave", level="reduce_only", **ETH)

    def trade_on_demo(self):
        alice, officer = self.alice, self.officer
        alice.preview("buy", "0.001")
        waiting = self.place(alice, "awaiting_approval", "buy", "0.05")
        assert officer.act(waiting, "approve", note="Agreed")["status"] == "filled"
        self.place(alice, "open", "buy", "0.1", "2000", **ETH)
        review = alice.post("/kills/preview", connection_id="demo")
        alice.post(f"/kills/{review['id']}/confirm", confirmation=review["confirmation"])
        self.kills["mine"] = review["id"]

        self.place(self.bob, "open", "buy", "0.01", "45000")
        old = officer.freeze(trader="bob", connection_id="demo", cancel_open_orders=True)
        self.work()
        self.kills["old"] = old["kill_id"]
        assert officer.get(f"/kills/{old['kill_id']}")["clear"]
        officer.ok("DELETE", f"/risk/freezes/{old['id']}?reason=Over")
        stop = {"order_type": "stop_limit", "trigger_price": "48000"}
        self.orders["demo_stop"] = self.place(alice, "open", "sell", "0.02", "47900", **stop)

    def ask_the_gate(self):
        dave = self.dave.on("broker")
        assert dave.check(2, client_order_id="first", exchange="SIX")["allowed"]
        self.wait()
        dave.post(f"/risk/decisions/{dave.check(3)['id']}/release")
        self.wait()
        assert not dave.check(7)["allowed"]

    def ask_for_room(self):
        """Three refusals also freeze her."""
        for quantity in ("0.11", "0.12", "0.13"):
            order = self.place(self.carol, "blocked", "buy", quantity)
            self.rooms.append(self.carol.act(order, "room", reason="A large client"))
        granted, declined, _ = (f"/risk/requests/{room['id']}" for room in self.rooms)
        self.officer.post(f"{granted}/grant", reason="For good", expires_at=FAR_OFF)
        self.officer.post(f"{declined}/decline", reason="Once is enough")

    def import_orders(self):
        self.venue.add_order("ETH/USDT", "buy", "2", None)
        self.venue.add_order("ETH/USDT", "sell", "1", "3000")
        alice = self.alice
        alice.post("/exchange-orders/discovery", connection_id="main", enabled=True)
        alice.post("/fills/import", connection_id="main", days=7)
        self.work(12)
        alice.post("/exchange-orders/discovery", connection_id="main", enabled=False)

    def trade_on_binance(self):
        alice, venue, owner = self.alice.on("main"), self.venue, User.objects.get(username="owner")
        self.repeated = alice.terms("buy", "0.03")
        self.orders["repeated"] = alice.confirm(
            alice.post("/exchange-orders/preview", **self.repeated)
        )
        self.place(alice, "expired", "buy", "0.01", "49000", time_in_force="IOC")
        venue.answer(CREATE, venue.rejections["funds"])
        self.place(alice, "rejected", "buy", "0.011")

        old = self.place(alice, "open", "buy", "0.02", "48000")
        venue.fill("0.005")
        self.orders["to_fill"] = alice.confirm(alice.change(old, limit_price="48500"))
        self.orders["to_cancel"] = self.place(
            alice, "open", "sell", "0.01", "52000", post_only=True
        )

        venue.answer(CREATE, OUTAGE)
        missing = self.place(alice, "unknown", "sell", "0.1", "2600", **ETH)
        forgotten = self.place(alice, "open", "buy", "0.012", "47000")
        venue.orders.pop()
        for _ in range(5):
            alice.act(forgotten, "refresh")
        self.wait(minutes=5)
        settle.mark_not_placed(officer=owner, order=self.row(missing), note="Not in the list")
        settle.close_order(officer=owner, order=self.row(forgotten), note="Gone")
        self.work(16)

    def leave_work_unfinished(self):
        alice, bob, venue = self.alice.on("main"), self.bob.on("main"), self.venue
        # The tracker is in trouble: fills that it cannot read, and an order that has gone.
        paused = self.place(alice, "open", "buy", "0.2", "2300", **ETH)
        venue.fill("0.05")
        self.place(alice, "open", "buy", "0.013", "46000")
        venue.orders.pop()
        venue.answer(FILLS, OUTAGE, times=100)
        self.work(30)
        venue.behave()
        venue.answer(READ, OUTAGE)
        alice.try_act(paused, "refresh")
        self.orders["paused"] = alice.act(paused, "tracking", enabled=False)

        # The first cancel works, the second fails, and the worker stops before the third.
        targets = []
        for price in ("41000", "42000", "43000"):
            order = self.place(bob, "open", "buy", "0.01", price)
            venue.fill("0.002")
            targets.append(bob.act(order, "refresh"))
        self.place(self.bob, "awaiting_approval", "buy", "0.06")
        heartbeat.beat()
        kill = self.officer.freeze("A runaway program", trader="bob", cancel_open_orders=True)
        self.kills["unfinished"] = kill["kill_id"]
        venue.script(CANCEL, lambda act: act())
        venue.answer(CANCEL, OUTAGE)
        killer.tick(AtOnce())
        by_state = {bob.read(order)["cancel_state"]: order for order in targets}
        self.orders |= {"kill_failed": by_state["unknown"], "kill_untried": by_state[None]}
        for _ in range(2):
            self.wait(25)
            bob.act(by_state["requested"], "refresh")
        killer.tick(Never())

        venue.answer(CREATE, OUTAGE)
        self.orders["unknown"] = self.place(alice, "unknown", "sell", "0.3", "2700", **ETH)
        venue.amend(CREATE, status=None)
        self.orders["submitted"] = self.place(alice, "submitted", "buy", "0.014", "45500")
        self.orders["awaiting_approval"] = self.place(
            self.alice, "awaiting_approval", "buy", "0.07"
        )
        self.orders["preview"] = alice.preview("buy", "0.015")
        old = self.orders["half_replaced"] = self.place(alice, "open", "buy", "0.016", "44000")
        self.orders["awaiting_cancel"] = alice.change(old, limit_price="44500")
        with crash_after("DELETE"):
            alice.confirm(self.orders["awaiting_cancel"])
        self.wait()
        self.orders["submitting"] = alice.preview("buy", "0.017", "43500")
        with crash_after("POST"):
            alice.confirm(self.orders["submitting"])
        venue.answer(READ, OUTAGE)
        bob.try_act(self.orders["kill_failed"], "refresh")

    def fill_unused_tables(self):
        """Django and axes bring these tables, and nothing in Sibyl writes to them."""
        permission = Permission.objects.get(codename="view_order")
        Group.objects.get().permissions.add(permission)
        User.objects.get(username="dave").user_permissions.add(permission)
        for log in (AccessLog, AccessFailureLog):
            log.objects.create(username="nobody", ip_address="127.0.0.1")
        attempt = AccessAttempt.objects.get()
        AccessAttemptExpiration.objects.create(access_attempt=attempt, expires_at=START)

    def row(self, order):
        return Order.objects.get(pk=order["id"])

    def replies(self):
        """What the API says once every day, review and request is long over."""
        self.wait(days=100)
        paths = ["/accounts", "/accounts/main/imports", "/fills", "/positions", "/risk/limits"]
        paths += ["/risk/freezes", *(f"/kills/{each}" for each in self.kills.values())]
        lists = ["/exchange-orders", "/exchange-orders/monitor?origin=imported"]
        paths += [*lists, f"/exchange-orders/{self.rooms[0]['order_id']}"]
        asked = [("owner", "GET", path, None) for path in paths]
        asked += [("alice", "GET", "/paper/balances", None)]
        for name, account in [("alice", "main"), ("bob", "main"), ("carol", "demo")]:
            asked += [(name, "GET", f"/risk/status?connection_id={account}", None)]
        for room in self.rooms:
            asked += [
                ("carol", "POST", f"/exchange-orders/{room['order_id']}/room", {"reason": "?"})
            ]
        for user, method, path, body in asked:
            reply = Desk(self.tokens[user]).ok(method, path, body)
            if path == lists[0]:
                # These would be most of the file. One order's own reply has them.
                for order in reply:
                    del order["risk"]["checks"]
            yield {"user": user, "method": method, "path": path, "body": body, "reply": reply}

    def beside_the_database(self):
        home, venue = settings.SIBYL_HOME, self.venue
        terms = ("id", "client_id", "symbol", "side", "quantity", "price", "at_ms", "state")
        parts = ("quantity", "price", "fee", "fee_asset", "at_ms")
        return {
            "files": {
                name: (home / name).read_text() for name in ("credentials.key", "secret.key")
            },
            "tokens": self.tokens,
            "owner": self.owner,
            "orders": {name: order["id"] for name, order in self.orders.items()},
            "kills": self.kills,
            "repeated_request": self.repeated,
            "venue_keys": venue.keys,
            "venue_orders": [
                {term: getattr(order, term) for term in (*terms, "option")}
                for order in venue.orders
            ],
            "venue_fills": [
                {"order": fill.order.id} | {part: getattr(fill, part) for part in parts}
                for fill in venue.fills
            ],
            "replies": list(self.replies()),
        }


def dump():
    if not POSTGRES:
        with closing(sqlite3.connect(settings.DATABASES["default"]["NAME"])) as database:
            return "".join(f"{statement}\n" for statement in database.iterdump())
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000", POSTGRES.url("sibyl")]
    text = subprocess.check_output([program("pg_dump"), *options], text=True)
    # Without its comments, and the commands that only psql knows.
    return re.sub(r"(?m)^\n*(--|-- .*|\\(un)?restrict .*)\n+", "", text)


def an_item_a_line(data):
    def lines(value):
        if not isinstance(value, list):
            return json.dumps(value)
        return "[\n" + ",\n".join(json.dumps(item, default=str) for item in value) + "\n]"

    return "{\n" + ",\n".join(f'"{name}": {lines(value)}' for name, value in data.items()) + "\n}\n"


def write(history):
    command("migrate")
    history.add_people()
    history.restore_a_backup()
    history.set_rules()
    history.trade_on_demo()
    history.ask_the_gate()
    history.import_orders()
    history.trade_on_binance()
    history.ask_for_room()
    history.leave_work_unfinished()
    history.fill_unused_tables()
    command("verify")
    name = "postgresql" if POSTGRES else "sqlite"
    (FOLDER / f"{name}.sql").write_text(dump(), encoding="utf-8")
    (FOLDER / f"{name}.json").write_text(an_item_a_line(history.beside_the_database()))


def main():
    project = tomllib.loads((Path(sibyl.__file__).parents[1] / "pyproject.toml").read_text())
    assert project["project"].get("version") == "0.1.0", "Put the release on PYTHONPATH."
    setup_test_environment()
    venue = Binance()
    settings.SIBYL_VENUE_URLS, settings.SIBYL_ALLOW_LIVE_TRADING = {"binance": venue.url}, True
    os.environ["SIBYL_API_KEY"], os.environ["SIBYL_API_SECRET"], _ = venue.keys
    try:
        if POSTGRES:
            POSTGRES.start().new_database("sibyl")
        with time_machine.travel(START, tick=False) as traveller:
            pacing.sleep = traveller.shift
            write(History(traveller, venue))
    finally:
        venue.close()
        if POSTGRES:
            POSTGRES.close()


if __name__ == "__main__":
    main()
