"""Every URL, as every kind of visitor. The expected answers are in url_rules.py."""

import json
import re

import pytest
from django.apps import apps
from django.contrib.admin.utils import quote
from django.contrib.auth.models import Group
from django.contrib.contenttypes.models import ContentType
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from orders.bots.signals import add_signal
from orders.models import Order, RestoreHold, Signal, SignalDelivery
from riskguard.models import Rate
from sibyl.access.second_factor import enrol
from sibyl.access.tokens import issue_token
from sibyl.access.webhooks import add_webhook
from sibyl.api import api
from tests.access.url_rules import RULES, SIGN_IN
from tests.support.authenticator import code_for
from tests.support.books import settle_books

pytestmark = pytest.mark.slow

PAGES = [rule for rule in RULES if not re.search(" (api/|binance/|signals/|metrics)", rule)]


def plain_route(route):
    route = re.sub(r"\(\?P(<\w+>)[^)]*\)", r"\1", route)
    return re.sub(r"[<{](?:\w+:)?(\w+)[>}]", r"<\1>", route).replace("^", "").replace("$", "")


def routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, route)
        else:
            yield plain_route(route)


class Walk:
    """Alice's things, and requests for them that would succeed if they were allowed."""

    def __init__(self, live, program, officer, binance, clock):
        live.on("demo").place()
        live.on("demo").place(price="49000")
        order = live.place(price="49000")
        review = live.act(order, "cancel/preview")
        plan = live.start(quantity="0.002", limit_price="48000", take_profit="52000")
        Group.objects.create(name="desk")
        Rate.objects.create(profile_id="crypto", asset="EUR", rate=1)
        officer.limit(symbol="ADA/USDT", max_quantity="5")
        issue_token(live.user, ["read"], actor=officer.user)
        webhook, _ = add_webhook(officer=officer.user, user=live.user, url="https://example.com/")
        webhook.deliveries.create(event_id=1, type="order.updated", tried_at=timezone.now())
        RestoreHold.objects.create(account_id="broker", since=timezone.now())
        entry = {"kind": "assignment", "connection_id": "main", "asset": "BTC", "quantity": "1"}
        entry |= {"note": "Seed", "from_trader": "alice", "idempotency_key": "to-the-house"}
        binance.credit("ETH", "1")
        settle_books(clock)
        secret = add_signal(trader=live.user, connection_id="demo", name="Trend")
        Client().post(f"/signals/{secret}")
        self.values = {
            "signal_id": Signal.objects.get().pk,
            "delivery_id": SignalDelivery.objects.get().pk,
            "entry_id": officer.post("/ledger/entries", **entry)["id"],
            "break_id": officer.get("/breaks")["items"][0]["id"],
            "layout": "beancount",
            "order_id": order["id"],
            "plan_id": plan["id"],
            "draft_id": order["id"],
            "cancel_id": review["cancel_id"],
            "decision_id": program.check()["id"],
            "kill_id": live.post("/kills/preview")["id"],
            "request_id": live.act(live.preview(quantity="0.2"), "room", reason="Large")["id"],
            "limit_id": officer.limit(symbol="SOL/USDT", max_quantity="5")["id"],
            "freeze_id": officer.freeze(symbol="SOL/USDT")["id"],
            "token_id": live.user.tokens.earliest("pk").pk,
            "content_type_id": ContentType.objects.get_for_model(Order).pk,
            "object_id": order["id"],
            "user_id": live.user.pk,
            "account_id": "main",
            "connection_id": "main",
            "action": "discovery",
            "app_label": "orders",
        }
        broker_order = {"symbol": "INFY", "side": "buy", "quantity": 1, "last_price": "1500"}
        # By the last word of the route.
        self.bodies = {
            "orders": live.terms(),
            "exchange-orders/preview": live.terms(),
            "plans/preview": live.terms(kind="bracket", stop_loss="40000"),
            "close/preview": {
                "connection_id": "main",
                "symbol": "BTC/USDT",
                "idempotency_key": "the-close",
            },
            "replace/preview": {"idempotency_key": "a-new-price", "limit_price": "48000"},
            "confirm": {"confirmation": order["confirmation"]},
            "approve": {"note": "Seen"},
            "<order_id>/decline": {"note": "Seen"},
            "<plan_id>/decline": {"note": "Seen"},
            "<request_id>/decline": {"reason": "No"},
            "entries": entry,
            "reverse": {"note": "A slip"},
            "explain": {"kind": "income", "note": "Staking"},
            "room": {"reason": "Large"},
            "grant": {"reason": "Once", "expires_at": "2099-01-01T00:00:00Z"},
            "tracking": {"enabled": True},
            "cancel": {"cancel_id": review["cancel_id"], "confirmation": review["confirmation"]},
            "discovery": {"connection_id": "main", "enabled": False},
            "import": {"connection_id": "main"},
            "import/stop": {"connection_id": "main"},
            "prices": {"symbol": "ETH/USDT", "bid": "3000", "ask": "3001"},
            "check": {"connection_id": "broker", **broker_order},
            "limits": {"profile": "practice", "symbol": "LINK/USDT", "max_quantity": "5"},
            "freezes": {"reason": "A drill", "symbol": "LINK/USDT"},
        }
        self.queries = {"quote": "?symbol=BTC/USDT", "status": "?connection_id=main"}
        self.queries["close/"] = "?account=main&symbol=BTC"
        self.queries["statements"] = "?from=2026-03-01&to=2026-03-31"

    def path(self, route):
        values = self.values
        if model := re.match(r"admin/(\w+)/(\w+)/<object_id>", route):
            row = apps.get_model(*model.groups()).objects.earliest("pk")
            values = values | {"object_id": quote(row.pk)}
        path = re.sub(r"<(\w+)>", lambda name: str(values.get(name[1], "nothing")), route)
        return f"/{path}{self.queries.get(route.split('/')[-1] or route, '')}"

    def visit(self, rule, *, user=None, token=None, headers=None, **options):
        method, route = rule.split(" ")
        client = Client(headers=headers, **options)
        if user:
            client.force_login(user)
        body = next((body for end, body in self.bodies.items() if route.endswith(f"/{end}")), {})
        response = client.generic(
            method,
            self.path(route),
            json.dumps(body) if method == "POST" else "",
            headers={"Authorization": f"Bearer {token}"} if token else {},
        )
        # The admin sends whoever it does not know to its own door, which passes them on.
        while response.get("Location", "").split("?")[0] in ("/admin/login/", "/admin/"):
            if response["Location"] == "/admin/" and user and user.is_staff:
                break
            response = client.get(response["Location"])
        assert "script-src 'self'" in response["Content-Security-Policy"], rule
        return response

    def answer(self, rule, **visitor):
        response = self.visit(rule, **visitor)
        is_sent_away = response.get("Location", "").split("?")[0] == "/sign-in/"
        return SIGN_IN if is_sent_away else response.status_code


@pytest.fixture
def walk(live, program, officer, binance, clock, no_pacing):
    return Walk(live, program, officer, binance, clock)


def test_every_url_and_every_operation_has_a_rule():
    paths = api.get_openapi_schema()["paths"]
    operations = {f"{verb.upper()} {plain_route(p[1:])}" for p in paths for verb in paths[p]}

    assert set(routes(get_resolver().url_patterns)) == {rule.split(" ")[1] for rule in RULES}
    assert operations - set(RULES) == set()


def test_every_url_answers_each_visitor_by_its_rule(walk, alice, bob, officer):
    read_token = issue_token(alice.user, ["read"], actor="test")
    visitors = [
        {},
        {"user": bob.user, "token": bob.token},
        {"token": read_token},
        {"user": officer.user, "token": officer.token},
    ]

    answers = {rule: tuple(walk.answer(rule, **each) for each in visitors) for rule in RULES}

    assert {rule: got for rule, got in answers.items() if got != RULES[rule]} == {}


def test_a_page_that_refuses_a_look_refuses_a_post(walk, bob):
    for rule in PAGES:
        for visitor, refusal in zip([None, bob.user], RULES[rule], strict=False):
            if rule.startswith("GET") and refusal in (SIGN_IN, 401, 403, 404):
                posted = walk.answer(rule.replace("GET", "POST"), user=visitor)
                assert posted in (refusal, 405), rule


def test_a_session_opens_nothing_in_the_api(walk, officer):
    private = [rule for rule in RULES if RULES[rule][0] == 401]
    assert {walk.answer(rule, user=officer.user) for rule in private} == {401}


def test_every_page_refuses_a_post_without_the_csrf_token(walk, officer):
    for rule in PAGES:
        post = rule.replace("GET", "POST")
        response = walk.visit(post, user=officer.user, enforce_csrf_checks=True)
        assert "This form is out of date" in response.text, rule


@pytest.mark.parametrize("door", ["security/enrol/", "sign-in/code/"])
def test_a_password_alone_opens_no_private_page(walk, desk_for, settings, door):
    settings.SIBYL_EXPOSED = True
    owner = desk_for("owner", "trader", "officer", superuser=True).user
    if door == "sign-in/code/":
        enrol(owner, key="00" * 20, code=code_for("A" * 32))

    for rule in PAGES:
        if RULES[rule][0] == SIGN_IN and rule not in ("POST sign-out/", f"GET {door}"):
            assert walk.visit(rule, user=owner)["Location"].startswith(f"/{door}?"), rule
            fragment = walk.visit(rule, user=owner, headers={"HX-Request": "true"})
            assert (fragment["HX-Refresh"], fragment.content) == ("true", b""), rule
