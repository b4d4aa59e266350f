import json
import logging
import re

import pytest
from django.test import Client

from orders.bots.signals import add_signal
from orders.models import Order, Signal
from sibyl.access.models import User
from sibyl.logs import AsJson

ALERT = {"symbol": "BINANCE:BTCUSDT", "side": "buy", "quantity": 0.01}
NOTICE = "1 draft from signals waits"


@pytest.fixture
def url(alice):
    return f"/signals/{add_signal(trader=alice.user, connection_id='demo', name='Trend')}"


def send(url, body):
    text = body if isinstance(body, str | bytes) else json.dumps(body)
    return Client(enforce_csrf_checks=True).post(url, text, content_type="text/plain")


def test_an_alert_becomes_a_draft_that_only_its_traders_phrase_sends(
    alice, bob, officer, url, signed_in
):
    officer.limit(require_confirmation=False)
    browser = signed_in(alice)
    assert send(url, ALERT | {"note": "<b>Cross</b>"}).json() == {"status": "drafted"}
    assert Order.objects.get().status == "preview"
    assert NOTICE in browser.get("/orders/").text
    assert "Cross" not in signed_in(bob).get("/inbox/").text
    inbox = browser.get("/inbox/").text
    assert "&lt;b&gt;Cross" in inbox

    review = browser.get(re.search(r"/orders/[^/]+/draft/", inbox)[0])["Location"]
    browser.post(review, {"confirmation": "BUY 0.01 BTC"})

    assert alice.wallet("BTC")[2] == "0.85"
    assert NOTICE not in browser.get("/orders/").text


@pytest.mark.parametrize(
    ("changes", "draft"),
    [
        ({"symbol": "btc-usdt", "side": " SELL"}, "SELL 0.01 BTC/USDT at market"),
        ({"quantity": None, "quote_amount": "500"}, "BUY 0.01 BTC/USDT at market"),
        ({"quantity": None, "quote_amount": 500, "price": 49000}, "BUY 0.0102 BTC/USDT at 49,000"),
    ],
)
def test_it_takes_each_way_to_name_a_market_and_a_size(url, changes, draft):
    send(url, ALERT | changes)

    assert str(Order.objects.get()) == draft


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("buy now", "must be JSON"),
        (b"\xff\xfe\xfd", "must be JSON"),
        pytest.param("[" * 20_000, "must be JSON", id="deep"),
        ([], "body:"),
        (ALERT | {"a\0b": 1}, "ab: There is no such field"),
        (ALERT | {"side": "{{strategy.order.action}}"}, "side:"),
        (ALERT | {"leverage": 5}, "leverage: There is no such field"),
        (ALERT | {"quote_amount": 5}, "size in one way"),
        (ALERT | {"symbol": "BTCUSDT.P"}, "no active spot market BTCUSDT.P"),
        (ALERT | {"quantity": 5}, "24,850 is free"),
    ],
)
def test_only_the_inbox_says_why_an_alert_made_no_draft(alice, url, signed_in, body, why):
    response = send(url, body)

    assert (response.status_code, why in response.text) == (422, False)
    assert why in signed_in(alice).get("/inbox/").text
    assert not Order.objects.exists()


def test_a_draft_lapses_and_a_url_takes_ten_alerts_a_minute(alice, url, signed_in, clock):
    assert [send(url, ALERT).status_code for _ in range(11)] == [200] * 10 + [429]
    clock.advance(15 * 60)
    send(url, ALERT)

    assert NOTICE in signed_in(alice).get("/orders/").text


def test_a_url_stops_when_it_is_revoked_or_its_trader_is_inactive(alice, bob, url, signed_in):
    revoke = f"/inbox/urls/{Signal.objects.get().pk}/revoke/"
    assert signed_in(bob).post(revoke).status_code == 404
    User.objects.filter(pk=alice.user.pk).update(is_active=False)
    assert send(url, ALERT).status_code == 404
    User.objects.update(is_active=True)
    assert send(url, ALERT).status_code == 200

    signed_in(alice).post(revoke)

    assert send(url, ALERT).status_code == 404


def test_the_secret_is_neither_stored_nor_logged(url, caplog):
    secret = url.removeprefix("/signals/")
    with caplog.at_level(logging.WARNING, "django.request"):
        send(url, "no JSON")

    lines = [AsJson().format(record) for record in caplog.records]
    assert any("/signals/[hidden]" in line for line in lines)
    assert secret not in str([lines, *Signal.objects.values()])
