from datetime import timedelta

import pytest
from django.utils import timezone

from orders.venues import pacing
from sibyl.access.tokens import issue_token
from tests.support.desk import Desk, at_once, refusal

TOO_MANY = (429, "too_many_previews")


def test_each_token_has_a_daily_limit_that_counts_refused_previews(alice, settings, clock):
    assert settings.SIBYL_PREVIEWS_PER_DAY == 20_000
    settings.SIBYL_PREVIEWS_PER_DAY = 3
    terms = alice.terms(price="49000")
    order = alice.confirm(alice.post("/exchange-orders/preview", **terms))
    alice.change(order, limit_price="49001")
    assert refusal(alice.try_preview(quantity="100")) == (422, "insufficient_funds")

    one_step = alice.request("POST", "/orders", alice.terms())
    for refused in (alice.try_preview(), one_step, alice.try_change(order, limit_price="49002")):
        assert (refusal(refused), refused["Retry-After"]) == (TOO_MANY, str(12 * 60 * 60))

    assert alice.post("/exchange-orders/preview", **terms)["id"] == order["id"]
    assert alice.cancel(order)["status"] == "canceled"
    assert Desk(issue_token(alice.user, ["preview"], actor="test")).try_preview().status_code == 200
    clock.advance(hours=12)
    assert alice.try_preview().status_code == 200


def test_previews_at_once_do_not_pass_the_daily_limit(alice, settings):
    settings.SIBYL_PREVIEWS_PER_DAY = 3
    answers = at_once([alice.try_preview] * 12)
    assert sorted(answer.status_code for answer in answers) == [200] * 3 + [429] * 9


@pytest.mark.parametrize("limit", ["SIBYL_PREVIEWS_PER_DAY", "SIBYL_PREVIEWS_PER_MINUTE"])
def test_no_limit_on_previews_stops_an_exit(shared, settings, limit, no_pacing):
    alice = shared
    setattr(settings, limit, 1)
    alice.place("buy", "0.02")
    assert refusal(alice.try_preview("sell", "0.03")) == TOO_MANY

    stop = alice.place("sell", "0.01", order_type="stop_market", trigger_price="48000")
    assert alice.confirm(alice.change(stop, trigger_price="48500"))["status"] == "open"
    assert alice.place("sell", "0.01")["status"] == "filled"
    assert refusal(alice.try_preview("sell", "0.01")) == TOO_MANY


def test_past_the_limit_exits_that_come_one_by_one_are_only_slowed(alice, settings, clock):
    settings.SIBYL_PREVIEWS_PER_DAY = 1
    alice.place("buy", "0.02")
    started = timezone.now()

    assert [alice.try_preview("sell").status_code for _ in range(10)] == [200] * 10
    assert timezone.now() == started
    assert [alice.try_preview("sell").status_code for _ in range(5)] == [200] * 5
    assert timezone.now() - started == timedelta(seconds=10)
    assert alice.place("sell")["status"] == "filled"


def test_past_the_limit_only_a_few_of_one_tokens_exits_wait_at_once(alice, settings, monkeypatch):
    settings.SIBYL_PREVIEWS_PER_MINUTE = 1
    alice.place("buy", "0.02")
    monkeypatch.setattr(pacing, "sleep", lambda wait: None)

    answers = [alice.try_preview("sell") for _ in range(13)]

    assert [answer.status_code for answer in answers] == [200] * 12 + [429]
    assert answers[-1]["Retry-After"] == "2"
    other = Desk(issue_token(alice.user, ["preview"], actor="test"))
    assert other.try_preview("sell").status_code == 200
