from decimal import Decimal

import pytest

from orders.imports.attach import attach_venue_id
from orders.lifecycle.selectors import as_venue_order
from orders.models import Fill, Order
from sibyl.core.errors import Invalid
from tests.support import exchange as x
from tests.support.exchange import DAY_MS, HANG_UP, now_ms
from tests.venues.fake_bitstamp import stamp

VENUES = ["bitstamp"]


@pytest.mark.parametrize(
    ("word", "status"),
    [("Expired", "expired"), ("Cancel pending", "open"), ("Finished", "canceled")],
)
def test_a_partly_filled_order_keeps_its_fills_in_every_state(desk, venue, resting, word, status):
    venue.fill("4", word)
    order = desk.act(resting, "refresh")
    assert (order["status"], order["filled"], order["cost"]) == (status, "4", "380")


def test_finished_without_its_fills_is_no_state(desk, venue, resting):
    venue.orders[0].state = "Finished"
    assert desk.act(resting, "refresh")["status"] == "submitted"


def test_a_remainder_that_is_ahead_of_the_fills_is_no_other_quantity(venue, resting, reader):
    venue.fill("4")
    venue.amend(x.READ, transactions=[])
    report = reader.read(as_venue_order(Order.objects.get()))
    assert (report.status, report.quantity) == ("open", None)


def test_a_lost_order_that_is_open_must_have_the_same_quantity(desk, venue):
    venue.act_then(x.CREATE, HANG_UP)
    order = desk.place("buy", "0.01", "49000")
    venue.orders[0].quantity = Decimal("0.02")
    assert desk.act(order, "recover")["status"] == "unknown"


@pytest.mark.parametrize(("filled", "left"), [("150", "0"), ("199.99999999", "0.00000001")])
def test_a_market_order_that_finishes_short_is_not_filled(desk, venue, filled, left):
    order = desk.place("buy", "200", symbol="DOGE/USDT")
    venue.fills[0].quantity = Decimal(filled)
    venue.amend(x.READ, amount_remaining=left)
    order = desk.act(order, "refresh")
    assert (order["status"], order["filled"]) == ("canceled", filled)


def test_a_twin_without_a_client_id_cannot_be_attached(desk, venue, officer):
    venue.answer(x.CREATE, HANG_UP)
    desk.place("buy", "0.01", "49000")
    duplicate = venue.add_order("BTC/USDT", "buy", "0.01", "48000")
    with pytest.raises(Invalid, match="differs"):
        attach_venue_id(officer=officer.user, order=Order.objects.get(), venue_id=duplicate.id)


def test_a_market_can_take_limit_orders_only(desk, venue):
    venue.limit_only.add("BTC/USDT")
    assert desk.try_preview("buy", "0.01").status_code == 422


def test_perpetuals_are_not_listed(venue, resting, reader):
    [spot] = venue.list_open({})
    perpetual = {"id": "7", "market": "BTC/USDT-PERP", "currency_pair": "BTC/USDT-PERP"}
    venue.other_orders.append(spot | perpetual)
    reports = reader.open_orders(None)
    assert [report.symbol for report in reports] == ["SOL/USDT"]


def test_history_goes_on_past_a_page_of_deposits_and_past_30_days(desk, venue, run_imports):
    long_ago = now_ms() - 80 * DAY_MS
    order = venue.add_order("PEPE/USDT", "sell", "50000000", "0.00000017", at_ms=long_ago)
    venue.add_fill(order, "50000000", at_ms=long_ago)
    deposit = {"type": "0", "datetime": stamp(now_ms()), "usdt": "5", "btc_usdt": "0.00"}
    venue.other_transactions = [deposit | {"id": 5000 + n} for n in range(1_200)]

    desk.post("/fills/import", connection_id="main", days=90)
    run_imports()

    fill = Fill.objects.get()
    assert (fill.side, fill.quantity, fill.price) == ("sell", 50_000_000, Decimal("0.00000017"))


def test_a_last_bid_at_zero_is_left_out_of_the_book(venue, reader):
    venue.levels["ETH/BTC"] = ([("3", "1"), ("0", "5")], [("4", "1")])
    assert reader.order_book("ETH/BTC").bids == ((3, 1),)


@pytest.mark.parametrize("mark", [{"subtype": "STOP_LIMIT"}, {"stop_price": "2100"}])
def test_a_stop_limit_is_not_discovered_as_a_limit(venue, discover, mark):
    venue.add_order("ETH/USDT", "sell", "1", "3000")
    [row] = venue.list_open({})
    venue.other_orders = [row | {"id": "7"} | mark, row | {"id": "8", "subtype": "LIMIT"}]
    discover()
    found = Order.objects.order_by("exchange_order_id").values_list("order_type", flat=True)
    assert list(found) == ["limit", "other", "limit"]
