"""Orders that someone changes at the venue, and unknown ones whose client id changed there."""

from decimal import Decimal

import pytest
from django.core.management import call_command

from orders.models import Order
from sibyl.access.backoffice import admin_url
from sibyl.core.models import Alert, AuditEvent
from tests.support.books import holdings, record
from tests.support.desk import verdict
from tests.support.exchange import CREATE, FILLS, HANG_UP, READ


def amend(binance, **terms):
    """As Binance does, it gives the order another client id."""
    binance.orders[-1].client_id = "web-amended"
    for name, value in terms.items():
        setattr(binance.orders[-1], name, Decimal(value))


@pytest.fixture
def resting(live):
    return live.place("buy", "0.02", "49000", idempotency_key="the-first-key")


def test_an_order_that_is_halved_and_then_fills_is_amended_and_filled(
    live, resting, binance, track
):
    amend(binance, quantity="0.01")
    binance.fill()
    track(20)
    track(1)

    order = live.read(resting)
    assert (order["status"], order["quantity"], order["filled"]) == ("filled", "0.01", "0.01")
    event = AuditEvent.objects.get(kind="order_amended")
    assert (event.before, event.after) == ({"quantity": "0.02"}, {"quantity": "0.01"})
    assert Alert.objects.get().title == "An order on main was amended at the venue"
    assert (live.used_today(), len(binance.calls(FILLS))) == ((1, "980"), 1)
    call_command("verify")


def test_an_amended_order_can_be_canceled_and_its_key_still_finds_it(live, resting, binance):
    amend(binance, quantity="0.01", price="48000")

    assert live.cancel(resting)["status"] == "canceled"
    again = live.preview("buy", "0.02", "49000", idempotency_key="the-first-key")
    assert (again["id"], again["limit_price"]) == (resting["id"], "48000")


def test_an_increase_is_added_once_and_to_the_day_that_saw_it(live, resting, binance, clock):
    for quantity in ("0.03", "0.02", "0.03"):
        amend(binance, quantity=quantity)
        live.act(resting, "refresh")
    assert live.used_today() == (1, "1470")

    clock.advance(days=1)
    amend(binance, quantity="1", price="49500")
    assert live.act(resting, "refresh")["status"] == "open"

    assert live.used_today() == (0, "48030")
    assert verdict(live.preview()) == "daily_value_limit"
    call_command("verify")


def test_a_moved_trigger_counts_against_a_position_limit(live, binance, officer):
    binance.balances = {"USDT": "5000"}
    stop = live.place("buy", "0.02", order_type="stop_market", trigger_price="51000")
    officer.limit("crypto", trader="alice", max_position_value="1600")
    assert verdict(live.preview()) == "allowed"

    amend(binance, trigger="60000")

    assert live.act(stop, "refresh")["trigger_price"] == "60000"
    assert verdict(live.preview()) == "position_limit"


def test_an_amendment_is_found_in_the_list_of_open_orders(live, resting, binance, track):
    other = live.place("buy", "0.02", "48000")
    amend(binance, price="47000")
    track(20)
    assert (live.read(other)["limit_price"], binance.calls(READ)) == ("47000", [])


@pytest.mark.parametrize(
    "stated",
    [
        {"side": "SELL", "origQty": "0.01"},
        {"origQty": "0.01", "executedQty": "0.015"},
        {"origQty": "0.01", "executedQty": "0.001"},
        {"type": "STOP_LOSS_LIMIT", "stopPrice": "51000"},
    ],
)
def test_a_contradiction_or_an_old_report_is_no_amendment(live, resting, binance, stated):
    binance.fill("0.005")
    live.act(resting, "refresh")
    binance.amend(READ, **stated)

    order = live.act(resting, "refresh")

    assert (order["quantity"], order["filled"], order["trigger_price"]) == ("0.02", "0.005", None)
    assert order["last_error"]
    assert not AuditEvent.objects.filter(kind="order_amended").exists()


@pytest.fixture
def lost(live, binance):
    binance.act_then(CREATE, HANG_UP)
    order = live.place("buy", "0.02", "49000")
    amend(binance)
    return order


def attach(office, order, venue_id="1000", **note):
    url = admin_url(Order.objects.get(pk=order["id"]), "act", "attach")
    return office.post(url, {"answer": venue_id, **note}, follow=True).text


def test_an_order_whose_client_id_changed_is_attached_with_a_note(live, lost, office):
    assert "add a note" in attach(office, lost)
    assert live.read(lost)["status"] == "unknown"

    assert "I amended it myself" in attach(office, lost, note="I amended it myself")
    assert live.cancel(lost)["status"] == "canceled"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"quantity": Decimal("0.01")}, "its quantity is 0.01, not 0.02"),
        ({"price": Decimal("48000")}, "its limit price is 48,000, not 49,000"),
        ({"side": "sell"}, "its side is sell, not buy"),
        ({"option": "post_only"}, "its post-only is on, not off"),
        ({"at_ms": 1_700_000_000_000}, "before this one was sent"),
    ],
)
def test_a_refusal_names_the_term_that_differs(live, lost, binance, office, change, words):
    vars(binance.orders[0]).update(change)
    assert words in attach(office, lost, note="Sure")
    assert live.read(lost)["status"] == "unknown"


def test_another_order_of_sibyls_is_never_attached(live, lost, bob, binance, officer, office):
    bob.user.accounts.add("main")
    cash = {"asset": "USDT", "quantity": "5000", "from_trader": "alice", "trader": "bob"}
    record(officer, "assignment", **cash)
    binance.act_then(CREATE, HANG_UP)
    bob.on("main").place("buy", "0.02", "49000")
    assert "another order of Sibyl" in attach(office, lost, "1001", note="Sure")


def test_the_order_takes_the_place_of_a_copy_that_discovery_imported(
    live, lost, binance, office, run_imports
):
    binance.fill("0.005")
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports()
    assert Order.objects.count() == 2

    attach(office, lost, note="I amended it myself")

    assert (Order.objects.get().status, live.read(lost)["filled"]) == ("open", "0.005")
    held = holdings(live)
    assert (held["alice", "BTC"], held.get((None, "BTC"), "0")) == ("10.005", "0")
    call_command("verify")


def test_marking_not_placed_says_that_the_last_look_failed(live, lost, binance, office, clock):
    clock.advance(300)
    binance.answer(READ, HANG_UP)
    url = admin_url(Order.objects.get(), "act", "not-placed")

    page = office.post(url, {"answer": "Not there"}, follow=True)

    [said] = map(str, page.context["messages"])
    assert "last look at the venue failed. Binance did not answer." in said
    assert "last look at the venue failed" in Order.objects.get().events.last().message
