"""A desk's day through the API, with the time of each write by its route."""

import itertools
import re
import time
import uuid
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import requests

from benchmarks.sites import Site
from tests.support.desk import Desk, eventually

_prices = itertools.count(30_000)
LOW_EXCEPTION = {"trader": "trader", "symbol": "C1/USDT", "max_quantity": "0.001", "reason": "Low"}


class TimedDesk(Desk):
    def __init__(self, desk: Desk, account: str, times: dict[str, list[float]]) -> None:
        super().__init__(desk.token, desk.url, account)
        self.times = times

    def request(self, method: str, path: str, body: object = None) -> requests.Response:
        started = time.perf_counter()
        reply = super().request(method, path, body)
        # Demo's orders also trade, and are only there to be closed.
        if method != "GET" and (self.account != "demo" or "close" in path):
            self.times[route_of(f"{method} /api/v1{path}")].append(time.perf_counter() - started)
        return reply


def route_of(request: str) -> str:
    ids = r"<\w+>|[\da-f-]{36}|\d+|main|new[\da-f]{8}|(?<=welcome/)\w+"
    return re.sub(f"(?<=/)({ids})(?=/|$)", "<id>", request)


class Day:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        self.trader = TimedDesk(site.trader, "main", self.times)
        self.officer = TimedDesk(site.officer, "main", self.times)
        site.call("busy_desk", "add_other_accounts")

    def run(self) -> None:
        self.trade()
        self.plan()
        self.approve()
        self.ask_for_more()
        self.kill()
        self.stop_a_kill()
        self.keep_the_books()
        self.import_history()
        self.ask_the_gate()

    def trade(self) -> None:
        trader = self.trader
        order = trader.place(price=next_price())
        for action in ("refresh", "recover", "reconcile"):
            trader.act(order, action)
        self.officer.act(order, "tracking", enabled=True)
        trader.change(order, limit_price=next_price())
        assert trader.cancel(order)["status"] == "canceled"

        self.officer.pin("49990", "50000")
        on_demo = TimedDesk(trader, "demo", self.times)
        on_demo.place(quantity=f"0.001{next_price()[-2:]}")
        terms = {"connection_id": "demo", "symbol": "BTC/USDT"}
        on_demo.post("/positions/close/preview", idempotency_key=str(uuid.uuid4()), **terms)

    def plan(self) -> None:
        plan = self._start_an_iceberg()
        for action in ("pause", "resume"):
            self.trader.on_plan(plan, action)
        self.trader.cancel_plan(plan)

    def approve(self) -> None:
        trader, officer = self.trader, self.officer
        limit = officer.limit("crypto", trader="trader", symbol="BTC/USDT", approval_above="1")
        for action in ("approve", "decline"):
            officer.act(trader.place(price=next_price()), action, note="Seen")
            officer.on_plan(self._start_an_iceberg(), action, note="Seen")
        officer.ok("DELETE", f"/risk/limits/{limit['id']}")

    def ask_for_more(self) -> None:
        trader, officer = self.trader, self.officer
        limit = officer.limit("crypto", **LOW_EXCEPTION, expires_at=after(hours=1))
        orders = [trader.preview(price=next_price(), symbol="C1/USDT") for _ in range(2)]
        first, second = (trader.act(order, "room", reason="Large")["id"] for order in orders)
        officer.post(f"/risk/requests/{first}/decline", reason="No")
        soon = after(seconds=3)
        officer.post(f"/risk/requests/{second}/grant", reason="Once", expires_at=soon)
        officer.ok("DELETE", f"/risk/limits/{limit['id']}")
        eventually(lambda: after() > soon)

    def kill(self) -> None:
        """Of one market on one account, so that the other open orders stay."""
        self.trader.place(price=next_price(), symbol="C2/USDT")
        scope = {"connection_id": "main", "symbol": "C2/USDT"}
        review = self.trader.post("/kills/preview", **scope)
        self.trader.post(f"/kills/{review['id']}/confirm", confirmation=review["confirmation"])
        self.trader.post(f"/kills/{review['id']}/preview")
        eventually(lambda: self.trader.get(f"/kills/{review['id']}")["finished"])
        self.officer.ok("DELETE", f"/risk/freezes/{self.officer.freeze(**scope)['id']}")

    def stop_a_kill(self) -> None:
        self.site.trader.on("troubled").place(price=next_price())
        review = self.site.trader.post("/kills/preview", connection_id="troubled")
        self.site.trader.post(f"/kills/{review['id']}/confirm", confirmation=review["confirmation"])
        assert self.trader.post(f"/kills/{review['id']}/stop")["stopped_at"]

    def keep_the_books(self) -> None:
        terms = {"kind": "income", "connection_id": "main", "asset": "BTC", "quantity": "1"}
        terms |= {"note": "Staking", "idempotency_key": str(uuid.uuid4())}
        entry = self.officer.post("/ledger/entries", **terms)
        self.officer.post(f"/ledger/entries/{entry['id']}/reverse", note="A slip")
        self.officer.post("/accounts/main/reconciliation")
        found = self.site.call("busy_desk", "add_a_break")
        self.officer.post(f"/breaks/{found}/explain", kind="income", note="An airdrop")

    def import_history(self) -> None:
        for enabled in (True, False):
            self.trader.post(
                "/exchange-orders/discovery", connection_id="troubled", enabled=enabled
            )
        self.trader.post("/fills/import", connection_id="main", days=1)
        self.trader.post("/fills/import/stop", connection_id="main")

    def ask_the_gate(self) -> None:
        program, price = TimedDesk(self.trader, "broker", self.times), next_price()
        decision = program.check("0.001", symbol="BTC/USDT", price=price, last_price=price)
        program.post(f"/risk/decisions/{decision['id']}/release")

    def _start_an_iceberg(self) -> dict:
        return self.trader.start("iceberg", limit_price=next_price(), visible_quantity="0.005")


def next_price() -> str:
    return str(next(_prices))


def after(**wait: int) -> str:
    return (datetime.now(UTC) + timedelta(**wait)).isoformat()
