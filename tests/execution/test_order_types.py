"""Post-only, IOC, FOK and stops on Demo, where BTC is at 49,990 / 50,000."""

from dataclasses import replace
from decimal import Decimal

import pytest
from django.core.management import call_command

from orders.venues.exchanges.demo import Demo
from tests.support.desk import refusal, verdict

UNTOUCHED = ("24850", "0", "24850")


def stop(desk, side, trigger, limit=None, quantity="0.01"):
    kind = "stop_limit" if limit else "stop_market"
    return desk.preview(side, quantity, limit, order_type=kind, trigger_price=trigger)


def state(order):
    return order["status"], order["filled"], order["average_price"]


def test_a_post_only_order_rests_and_holds_like_a_limit(alice):
    order = alice.preview("buy", "0.01", "49999.99", post_only=True)

    assert order["warnings"] == []
    assert (alice.confirm(order)["status"], order["post_only"]) == ("open", True)
    assert alice.wallet("USDT")[1] == "500.4998999"


@pytest.mark.parametrize(("side", "price"), [("buy", "50000"), ("sell", "49990")])
def test_a_post_only_order_that_would_take_is_flagged_and_then_rejected(
    alice, signed_in, side, price
):
    order = alice.preview(side, "0.01", price, post_only=True)

    assert "would take liquidity" in order["warnings"][0]
    assert "would take liquidity" in signed_in(alice).get(f"/orders/{order['id']}/review/").text
    order = alice.confirm(order)
    assert (order["status"], alice.used_today()) == ("rejected", (0, "0"))
    assert "post-only" in order["last_error"]
    assert alice.wallet("USDT") == UNTOUCHED


@pytest.mark.parametrize("time_in_force", ["IOC", "fok"])
def test_an_immediate_order_fills_now_or_ends_and_never_holds(alice, time_in_force):
    missed = alice.preview("buy", "0.01", "49999", time_in_force=time_in_force)

    assert "likely to end unfilled" in missed["warnings"][0]
    assert state(alice.confirm(missed)) == ("expired", "0", None)
    assert alice.wallet("USDT") == UNTOUCHED
    filled = alice.place("buy", "0.01", "50000", time_in_force=time_in_force)
    assert state(filled) == ("filled", "0.01", "50000")
    assert filled["time_in_force"] == time_in_force.upper()


def test_a_sell_stop_holds_its_quantity_and_fills_at_the_bid_once_it_fires(alice, officer, track):
    order = alice.confirm(stop(alice, "sell", "49000"))

    assert (order["status"], order["notional"]) == ("open", "490")
    assert alice.used_today() == (1, "494.9")
    assert alice.wallet("BTC") == ("0.83", "0.01", "0.84")
    officer.pin("49000.01", "49010")
    track(3)
    assert alice.read(order)["status"] == "open"
    officer.pin("48700", "48710")
    track(3)
    assert state(alice.read(order)) == ("filled", "0.01", "48700")
    assert alice.wallet("BTC") == ("0.83", "0", "0.83")


def test_a_stop_limit_waits_for_its_trigger_and_stays_fired(alice, officer):
    order = alice.confirm(stop(alice, "buy", "51000", "51100"))

    # The ask is below the limit all along, but the stop has not fired.
    assert alice.act(order, "refresh")["status"] == "open"
    assert alice.wallet("USDT")[1] == "511.511"
    officer.pin("51490", "51500")
    assert alice.act(order, "refresh")["status"] == "open"
    call_command("verify")
    officer.pin("50490", "50500")
    assert state(alice.act(order, "refresh")) == ("filled", "0.01", "51100")


def test_a_buy_stop_whose_market_jumps_past_the_funds_ends_unfilled(alice, officer):
    officer.limit(trader="alice", max_order_value="30000")
    order = alice.confirm(stop(alice, "buy", "51000", quantity="0.48"))

    assert alice.wallet("USDT")[1] == "24504.48"
    officer.pin("52990", "53000")
    assert state(alice.act(order, "refresh")) == ("expired", "0", None)
    assert alice.wallet("USDT") == UNTOUCHED


def test_canceling_a_stop_releases_its_hold(alice):
    assert alice.cancel(alice.confirm(stop(alice, "buy", "51000")))["status"] == "canceled"
    assert alice.wallet("USDT") == UNTOUCHED


@pytest.mark.parametrize(
    ("side", "trigger"), [("buy", "50000"), ("buy", "49000"), ("sell", "49990"), ("sell", "51000")]
)
def test_a_trigger_that_would_fire_at_once_is_refused_at_review(alice, side, trigger):
    response = alice.try_preview(side, order_type="stop_market", trigger_price=trigger)
    assert refusal(response) == (422, "trigger_would_fire")


def test_a_trigger_is_also_held_against_the_last_trade(alice, monkeypatch):
    quote = Demo.quote
    monkeypatch.setattr(Demo, "quote", lambda *args: replace(quote(*args), last=Decimal(49900)))

    response = alice.try_preview("sell", order_type="stop_market", trigger_price="49950")
    assert "the last price is 49,900" in response.json()["detail"]


def test_a_stop_that_the_market_passed_since_its_review_is_not_sent(alice, officer):
    order = stop(alice, "sell", "49900")
    officer.pin("49800", "49810")

    assert refusal(alice.try_confirm(order)) == (422, "trigger_would_fire")
    assert alice.used_today() == (0, "0")


def test_a_stops_band_is_measured_from_its_trigger(alice):
    assert verdict(stop(alice, "sell", "40000", "39200")) == "allowed"
    assert verdict(stop(alice, "sell", "40000", "39199.99")) == "otr_band_violation"


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"order_type": "stop_market"}, "needs a trigger price"),
        ({"order_type": "stop_limit", "trigger_price": "51000"}, "needs a limit price"),
        ({"order_type": "stop_market", "trigger_price": "51000", "limit_price": "1"}, "no limit"),
        ({"price": "49000", "trigger_price": "51000"}, "takes no trigger price"),
        ({"order_type": "stop_market", "trigger_price": "51000.005"}, "51,000.00 or 51,000.01"),
        ({"post_only": True}, "Only a limit order can be post-only"),
        ({"time_in_force": "FOK"}, "Only a limit order can be FOK"),
        ({"price": "49000", "post_only": True, "time_in_force": "IOC"}, "cannot also be IOC"),
        ({"price": "49000", "time_in_force": "GTD"}, "time_in_force"),
    ],
)
def test_terms_that_do_not_fit_the_type_are_refused_by_name(alice, terms, words):
    response = alice.try_preview(**terms)

    assert response.status_code == 422
    assert words in response.json()["detail"]


@pytest.mark.parametrize("other", [{"post_only": True}, {"time_in_force": "IOC"}])
def test_a_key_does_not_pass_for_the_same_order_with_another_option(alice, other):
    terms = {"price": "49000", "idempotency_key": "the-same-key"}
    alice.preview(**terms)
    assert refusal(alice.try_preview(**terms, **other)) == (409, "key_reused")


def test_the_ticket_and_the_api_offer_only_what_the_venue_declares(alice, signed_in, monkeypatch):
    fewer = replace(Demo.supports, order_types=("limit", "stop_limit"), limit_options=("IOC",))
    monkeypatch.setattr(Demo, "supports", fewer)

    page = signed_in(alice).get("/").text
    offered = {"market", "limit", "stop_market", "stop_limit", "post_only", "IOC", "FOK"}
    assert {kind for kind in offered if f'value="{kind}"' in page} == {"limit", "stop_limit", "IOC"}
    assert alice.get("/accounts")[0]["limit_options"] == ["IOC"]
    response = alice.try_preview(price="49000", time_in_force="FOK")
    assert refusal(response) == (422, "unsupported_order_type")
    assert response.json()["detail"] == "Sibyl sends no FOK orders to Demo."
