"""The REST API as one user sees it, in this process or over HTTP."""

import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import requests
from django.db import connection
from django.test import Client


class Desk:
    def __init__(self, token, url=None, account="demo", user=None):
        self.token, self.url, self.account, self.user = token, url, account, user

    def on(self, account):
        return Desk(self.token, self.url, account, self.user)

    def request(self, method, path, body=None):
        data = body if isinstance(body, str | bytes | None) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        if self.url:
            url = f"{self.url}/api/v1{path}"
            return requests.request(method, url, data=data, headers=headers, timeout=60)
        return Client().generic(method, f"/api/v1{path}", data or "", headers=headers)

    def ok(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.status_code == 200, response.content
        return response.json()

    def get(self, path):
        return self.ok("GET", path)

    def post(self, path, **body):
        return self.ok("POST", path, body or None)

    def terms(self, side="buy", quantity="0.01", price=None, symbol="BTC/USDT", **more):
        limit = {"order_type": "limit", "limit_price": price} if price else {}
        base = {"connection_id": self.account, "symbol": symbol, "side": side, "quantity": quantity}
        return base | limit | {"idempotency_key": str(uuid.uuid4())} | more

    def try_preview(self, *args, **kwargs):
        return self.request("POST", "/exchange-orders/preview", self.terms(*args, **kwargs))

    def preview(self, *args, **kwargs):
        return self.post("/exchange-orders/preview", **self.terms(*args, **kwargs))

    def try_act(self, order, action, **body):
        return self.request("POST", f"/exchange-orders/{order['id']}/{action}", body or None)

    def act(self, order, action, **body):
        return self.post(f"/exchange-orders/{order['id']}/{action}", **body)

    def try_confirm(self, order):
        return self.try_act(order, "confirm", confirmation=order["confirmation"])

    def confirm(self, order):
        return self.act(order, "confirm", confirmation=order["confirmation"])

    def place(self, *args, **kwargs):
        return self.confirm(self.preview(*args, **kwargs))

    def read(self, order):
        return self.get(f"/exchange-orders/{order['id']}")

    def cancel(self, order, review=None):
        review = review or self.act(order, "cancel/preview")
        phrase = review["confirmation"]
        return self.act(order, "cancel", cancel_id=review["cancel_id"], confirmation=phrase)

    def try_change(self, order, **terms):
        terms = {"idempotency_key": str(uuid.uuid4())} | terms
        return self.try_act(order, "replace/preview", **terms)

    def change(self, order, **terms):
        response = self.try_change(order, **terms)
        assert response.status_code == 200, response.content
        return response.json()

    def try_plan(self, kind="bracket", side="buy", quantity="0.01", **terms):
        return self.request(
            "POST", "/plans/preview", self.terms(side, quantity, kind=kind, **terms)
        )

    def plan(self, *args, **terms):
        response = self.try_plan(*args, **terms)
        assert response.status_code == 200, response.content
        return response.json()

    def try_on_plan(self, plan, action, **body):
        return self.request("POST", f"/plans/{plan['id']}/{action}", body or None)

    def on_plan(self, plan, action, **body):
        return self.post(f"/plans/{plan['id']}/{action}", **body)

    def confirm_plan(self, plan):
        return self.on_plan(plan, "confirm", confirmation=plan["confirmation"])

    def start(self, *args, **terms):
        return self.confirm_plan(self.plan(*args, **terms))

    def read_plan(self, plan):
        return self.get(f"/plans/{plan['id']}")

    def cancel_plan(self, plan):
        review = self.on_plan(plan, "cancel/preview")
        phrase = review["confirmation"]
        return self.on_plan(plan, "cancel", cancel_id=review["cancel_id"], confirmation=phrase)

    def status(self):
        return self.get(f"/risk/status?connection_id={self.account}")

    def used_today(self):
        status = self.status()
        return status["daily_order_count"], status["daily_placed_value"]

    def wallet(self, asset):
        """Free, used and total."""
        balances = self.get("/paper/balances")
        return tuple(balances[part][asset] for part in ("balances", "used", "total"))

    def try_check(self, quantity=1, **more):
        order = {"symbol": "INFY", "side": "buy", "quantity": quantity, "last_price": "1500"}
        body = order | {"connection_id": self.account, "confirmed": True} | more
        return self.request("POST", "/risk/check", body)

    def check(self, *args, **kwargs):
        response = self.try_check(*args, **kwargs)
        assert response.status_code == 200, response.content
        return response.json()

    def pin(self, bid, ask, symbol="BTC/USDT"):
        return self.post("/paper/prices", symbol=symbol, bid=bid, ask=ask)

    def limit(self, profile="practice", **fields):
        return self.post("/risk/limits", profile=profile, **fields)

    def freeze(self, reason="A drill", **scope):
        return self.post("/risk/freezes", reason=reason, **scope)


def refusal(response):
    return response.status_code, response.json()["code"]


def verdict(order):
    return order.get("risk", order)["reason"] or "allowed"


def at_once(jobs):
    """Run the jobs in threads that start together, and return their results."""
    start = threading.Barrier(len(jobs))

    def run(job):
        start.wait()
        try:
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run, jobs))


def eventually(look, seconds=60):
    """The first true result. The time is a bound on waiting, not a measurement."""
    deadline = time.monotonic() + seconds
    while not (result := look()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return result
