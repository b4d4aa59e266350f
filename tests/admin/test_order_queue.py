"""The officers' queue of unknown orders, and of those that their venue contradicts."""

import pytest

from orders.lifecycle.selectors import orders_for_an_officer
from orders.models import Order, PollingState
from sibyl.access.backoffice import admin_url
from sibyl.core.models import Alert
from tests.support.exchange import CREATE, HANG_UP, READ, Answer


def act(office, order, name, answer):
    url = admin_url(Order.objects.get(pk=order["id"]), "act", name)
    return office.post(url, {"answer": answer}, follow=True).text


@pytest.fixture
def lost(live, binance):
    binance.act_then(CREATE, HANG_UP)
    return live.place(price="49000")


def test_the_queue_says_what_was_tried_and_what_to_look_for(lost, binance, office, track):
    binance.orders.clear()
    track()
    track(2)
    page = office.get("/admin/queue/").text
    for words in (
        "2 look-ups",
        "has not shown this order",
        "buy of 0.01 BTC at 49,000",
        lost["client_order_id"],
    ):
        assert words in page


@pytest.mark.parametrize(("price", "is_listed"), [("49000", True), (None, False)])
def test_an_order_that_needs_review_is_listed_only_while_it_is_working(alice, price, is_listed):
    alice.place(price=price)
    assert not orders_for_an_officer().exists()
    PollingState.objects.update(needs_review=True)
    assert orders_for_an_officer().exists() == is_listed


def test_an_id_is_attached_only_if_its_order_matches(live, lost, binance, office):
    duplicate = binance.add_order("BTC/USDT", "buy", "0.01", "49000")

    assert "differs from this one" in act(office, lost, "attach", duplicate.id)
    assert "shows no BTC/USDT order" in act(office, lost, "attach", "77")
    assert "not an order id" in act(office, lost, "attach", "1000&symbol=x")
    assert live.read(lost)["status"] == "unknown"
    act(office, lost, "attach", " 1000 ")

    assert (live.read(lost)["status"], live.read(lost)["exchange_order_id"]) == ("open", "1000")


@pytest.mark.parametrize(
    "spoil",
    [lambda venue: venue.orders.clear(), lambda venue: setattr(venue.orders[0], "side", "sell")],
)
def test_an_order_that_the_venue_forgets_or_contradicts_can_be_closed(
    live, binance, office, track, spoil
):
    binance.balances = {"USDT": "5000"}
    order = live.place(price="49000")
    assert "does not apply" in act(office, order, "close", "Gone")
    spoil(binance)
    for _ in range(7):
        track(60)
    assert "forgotten or contradicts" in office.get("/admin/queue/").text
    assert Alert.objects.get().title == "An order on main needs an officer"

    act(office, order, "close", "Gone")

    assert (live.read(order)["status"], live.read(order)["next_check_at"]) == ("closed", None)
    assert live.used_today() == (1, "490")
    assert "accounted for" in office.get("/admin/queue/").text


def test_an_outage_puts_no_order_in_doubt(live, binance, track):
    order = live.place(price="49000")
    binance.answer(READ, Answer(503), times=9)
    for _ in range(9):
        track(900)
    assert not live.read(order)["in_doubt"]
