import pytest
import requests
from django.db import connection
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from orders.models import Latency
from orders.venues import latency
from sibyl.access.models import Token, User
from sibyl.access.tokens import issue_token, revoke_token
from tests.support.desk import eventually, refusal
from tests.support.exchange import CREATE, HANG_UP
from tests.support.install import Install


def ask(token):
    return Client().get("/metrics", headers={"Authorization": f"Bearer {token}"})


def figures(response):
    assert response.status_code == 200
    return {
        (sample.name.removeprefix("sibyl_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


def test_only_an_officers_read_token_sees_the_metrics(alice, officer, office):
    reader = issue_token(officer.user, ["read"], actor="test")
    assert figures(ask(reader))["orders", "open"] == 0

    assert refusal(office.get("/metrics")) == (401, "unauthenticated")
    assert refusal(ask("wrong")) == (401, "unauthenticated")
    assert refusal(ask(alice.token)) == (403, "role_required")
    assert refusal(ask(issue_token(officer.user, ["risk"], actor="t"))) == (403, "scope_required")
    User.objects.update(is_officer=False)
    assert refusal(ask(reader)) == (403, "role_required")
    revoke_token(Token.objects.get(scopes=["read"]), actor="test")
    assert refusal(ask(reader)) == (401, "unauthenticated")


def test_orders_refusals_and_the_oldest_unknown_order(live, binance, officer, clock):
    live.place("sell")
    binance.answer(CREATE, HANG_UP)
    live.place()
    clock.advance(90)
    live.place("buy", "0.02")
    live.preview()

    seen = figures(ask(officer.token))

    counts = {key[1]: count for key, count in seen.items() if key[0] == "orders" and count}
    assert counts == {"filled": 1, "unknown": 1, "blocked": 1, "preview": 1}
    assert seen["refusals_total", "unresolved_order"] == 1
    assert seen["oldest_unknown_order_seconds",] == pytest.approx(90, abs=2)
    assert seen["venue_request_seconds_count", "binance", "send"] == 2
    assert seen["venue_request_seconds_count", "binance", "read"] == len(binance.requests) - 2


def test_the_tracker_lags_only_while_a_check_is_overdue(alice, officer, clock, track):
    def lag():
        return figures(ask(officer.token))["tracker_lag_seconds", "demo"]

    order = alice.place(price="49000")
    clock.advance(40)
    assert lag() == 40
    track()
    assert lag() == 0
    clock.advance(10)
    assert lag() == 8
    alice.act(order, "tracking", enabled=False)
    assert lag() == 0


def test_latency_is_a_cumulative_histogram(officer):
    times = (25_000, 25_001, 40_000, 11_000_000)
    latency.count([latency.Sample("okx", "read", microseconds) for microseconds in times])

    seen = figures(ask(officer.token))

    bounds = ("0.025", "0.05", "10.0", "+Inf")
    assert [seen["venue_request_seconds_bucket", le, "okx", "read"] for le in bounds] == [
        1,
        3,
        3,
        4,
    ]
    assert seen["venue_request_seconds_sum", "okx", "read"] == 11.090001


def test_an_order_keeps_its_answer_when_its_latency_cannot_be_stored(live):
    def break_latency(execute, sql, *args):
        return execute(sql.replace(Latency._meta.db_table, "no_such_table"), *args)

    with connection.execute_wrapper(break_latency):
        assert live.place()["status"] == "filled"
    assert not Latency.objects.exists()


def sends_in(install, desk):
    reply = requests.get(
        f"{install.url}/metrics", headers={"Authorization": f"Bearer {desk.token}"}
    )
    return figures(reply).get(("venue_request_seconds_count", "binance", "send"))


def test_a_server_that_sent_nothing_reports_what_another_sent(install, binance, tmp_path):
    install.add_owner()
    install.connect(binance)
    desk = install.start().desk().on("main")
    desk.place()
    eventually(lambda: sends_in(install, desk))
    install.kill()
    (tmp_path / "second").mkdir()
    second = Install(tmp_path / "second")
    second.env = install.env
    try:
        headers = {"Authorization": f"Bearer {desk.token}"}
        seen = figures(requests.get(f"{second.start().url}/metrics", headers=headers))
    finally:
        second.close()

    assert seen["orders", "filled"] == seen["venue_request_seconds_count", "binance", "send"] == 1
    assert seen["venue_request_seconds_sum", "binance", "send"] > 0
