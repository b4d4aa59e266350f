from decimal import Decimal

from orders.models import Fill, Order
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import CREATE, HANG_UP, Answer
from tests.venues.steps import use_keys

VENUES = ["gemini"]


def test_spot_markets_come_from_one_request_and_no_web_page(reader, venue):
    venue.statuses = {"SOL/USDT": "limit_only", "DOGE/USDT": "cancel_only", "ETH/BTC": "post_only"}
    markets = reader.markets()
    reader.funds()

    assert sorted(markets) == ["BTC/USDT", "ETH/USDT", "PEPE/USDT", "SOL/USDT"]
    eth = markets["ETH/USDT"]
    assert (eth.price_step, eth.quantity_step) == (Decimal("0.25"), Decimal("0.0001"))
    assert eth.order_types == ("limit",)
    assert [sent.path for _, sent in venue.requests] == ["/v1/symbols/details/all", "/v1/balances"]


def test_a_master_key_is_refused_in_plain_words(desk, venue):
    use_keys("master-1", "secret", "")
    response = desk.try_preview(price="49000")
    assert (refusal(response), "account key" in response.text) == ((502, "bad_key"), True)


def test_an_order_that_is_not_live_canceled_or_filled_has_no_state(desk, venue):
    venue.amend(CREATE, is_live=False)
    assert desk.place(price="49000")["status"] == "submitted"
    venue.answer(CREATE, Answer(body={"order_id": "77"}))
    assert desk.place(price="48000")["status"] == "submitted"


def test_a_search_may_be_answered_with_one_order_instead_of_a_list(desk, venue):
    venue.act_then(CREATE, HANG_UP)
    order = desk.place(price="49000")
    venue.script(x.READ, lambda act: Answer(body=act().body[0]))
    assert desk.act(order, "recover")["status"] == "open"


def test_a_cancel_that_returns_a_live_order_is_no_acknowledgment(desk, venue):
    order = desk.place(price="49000")
    venue.answer(x.CANCEL, Answer(body=venue.shown(venue.orders[0])))
    assert desk.cancel(order)["cancel_state"] == "unknown"


def test_the_cost_comes_from_the_fills_and_only_without_them_from_the_average(desk, venue):
    order = desk.place("buy", "10", "95", "SOL/USDT")
    venue.add_fill(venue.orders[0], "1", "94")
    venue.add_fill(venue.orders[0], "2", "95")
    assert desk.act(order, "refresh")["cost"] == "284"
    venue.add_fill(venue.orders[0], "1", "95")
    venue.amend(x.READ, trades=None)
    assert desk.act(order, "refresh")["cost"] == "379"


def test_only_a_fully_broken_trade_is_left_out(desk, venue, run_imports):
    order = desk.place("buy", "10", "95", "SOL/USDT")
    for quantity in ("1", "2", "3"):
        venue.add_fill(venue.orders[0], quantity)
    venue.breaks = {1: "full", 2: "manual"}

    desk.act(order, "reconcile")
    desk.post("/fills/import", connection_id="main", days=1)
    run_imports()

    assert sorted(fill.quantity for fill in Fill.objects.all()) == [2, 3]


def test_discovery_takes_market_orders_and_no_perpetuals(venue, reader, discover):
    bought = venue.add_order("BTC/USDT", "buy", "0.01", None)
    venue.add_fill(venue.add_order("BTC/USDTPERP", "buy", "2", "49000"), "1")

    discover()

    found = Order.objects.values_list("exchange_order_id", "order_type", "status")
    assert (list(found), Fill.objects.count()) == ([(bought.id, "market", "filled")], 1)
    assert reader.open_orders("BTC/USDT") == []


def test_a_keys_faults_are_named(reader, venue):
    venue.roles |= {"isTrader": False, "isFundManager": True}
    trade, withdraw = reader.key_faults()
    assert ("trade" in trade, "withdraw" in withdraw) == (True, True)
