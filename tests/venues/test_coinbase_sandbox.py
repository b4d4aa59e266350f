from orders.models import Order
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import HANG_UP, Answer
from tests.venues.steps import try_balances, use_keys

VENUES = ["coinbase-sandbox"]


def test_a_cancel_names_the_market_in_its_query(desk, venue):
    desk.cancel(desk.place(price="49000"))
    [sent] = [request for kind, request in venue.requests if kind == x.CANCEL]
    assert (sent.query, sent.text) == ("product_id=BTC-USDT", "")


def test_an_order_purged_after_an_acknowledged_cancel_is_canceled(desk, venue, track):
    order = desk.cancel(desk.place(price="49000"))
    track(20)

    assert (venue.orders, order["status"], order["cancel_state"]) == ([], "canceled", "confirmed")
    assert (desk.read(order)["last_error"], Order.objects.get().polling.next_check_at) == (
        None,
        None,
    )


def test_an_order_gone_after_an_unacknowledged_cancel_is_not_taken_for_canceled(desk, venue):
    venue.act_then(x.CANCEL, HANG_UP)
    order = desk.cancel(desk.place(price="49000"))
    assert (order["status"], "did not find" in order["last_error"]) == ("open", True)


def test_an_order_with_fills_is_never_taken_for_purged(desk, venue):
    order = desk.place(price="49000")
    review = desk.act(order, "cancel/preview")
    venue.fill("0.004")
    venue.answer(x.READ, Answer(404, {"message": "NotFound"}))

    assert desk.cancel(order, review)["status"] == "open"
    order = desk.act(order, "refresh")
    assert (order["status"], order["filled"]) == ("canceled", "0.004")


def test_a_purged_ioc_is_canceled_after_a_minute_but_a_missing_gtc_never(desk, venue, clock):
    orders = [desk.place(price="49000", time_in_force=each) for each in ("IOC", "GTC")]
    venue.orders.clear()

    for seconds, expected in [(59, ["open", "open"]), (2, ["canceled", "open"])]:
        clock.advance(seconds)
        assert [desk.act(order, "refresh")["status"] for order in orders] == expected


def test_an_order_found_by_its_client_id_need_not_repeat_it(desk, venue):
    venue.act_then(x.CREATE, HANG_UP)
    order = desk.place(price="49000")
    venue.amend(x.READ, client_oid=None)
    assert desk.act(order, "recover")["exchange_order_id"] == venue.orders[0].id


def test_a_stop_from_elsewhere_is_no_limit_order(venue, discover):
    stop = venue.add_order("ETH/USDT", "sell", "2", "2000")
    venue.overrides[stop.id] = {"stop": "loss", "stop_price": "2100", "status": "active"}

    discover()

    assert [(each.order_type, each.status) for each in Order.objects.all()] == [("other", "open")]


def test_a_disabled_market_is_not_offered(desk, venue):
    venue.overrides["ETH/USDT"] = {"trading_disabled": True}
    assert "ETH/USDT" not in [each["symbol"] for each in desk.get("/accounts/main/markets")]


def test_a_skewed_clock_and_a_wrong_passphrase_are_named(desk, venue):
    venue.clock_ahead = 40
    assert refusal(try_balances(desk)) == (502, "clock_skew")
    use_keys(*venue.keys[:2], "wrong")
    assert refusal(try_balances(desk)) == (502, "bad_key")
