import uuid
from decimal import Decimal

import pytest

from orders.models import Fill, Order
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import CREATE, DAY_MS, HANG_UP, Answer, now_ms
from tests.venues.fake_kraken import error, ok

VENUES = ["kraken"]


def test_a_reply_to_an_order_gives_only_its_id(desk, venue):
    rounded = {"descr": {"order": "buy 0.01 XBTUSDT @ limit 49000.0"}, "txid": ["OABCDE-FGHIJ-K"]}
    venue.answer(CREATE, Answer(body=ok(rounded)))
    order = desk.place(price="49000.01")
    assert (order["status"], order["exchange_order_id"]) == ("submitted", "OABCDE-FGHIJ-K")


def test_recovery_asks_both_lists_by_client_id_however_many_orders_came_since(desk, venue, clock):
    venue.act_then(CREATE, HANG_UP)
    order = desk.place()
    clock.advance(1)
    for _ in range(60):
        venue.add_order("BTC/USDT", "buy", "0.01", None)

    assert desk.act(order, "recover")["status"] == "filled"
    asked = [params["cl_ord_id"] for params in venue.calls(x.LIST) + venue.calls(x.PAST_ORDERS)]
    assert asked == [str(uuid.UUID(order["client_order_id"]))] * 2


def test_an_unknown_order_id_may_also_be_an_error(desk, venue):
    order = desk.place(price="49000")
    venue.answer(x.READ, error("EOrder:Invalid order"))
    assert "did not find" in desk.act(order, "refresh")["last_error"]


def test_a_cancel_of_nothing_is_no_acknowledgment(desk, venue):
    order = desk.place(price="49000")
    venue.answer(x.CANCEL, Answer(body=ok({"count": 0})))
    assert desk.cancel(order)["cancel_state"] == "unknown"


def test_the_tick_and_the_status_of_a_market_are_obeyed(desk, venue):
    venue.statuses = {"SOL/USDT": "limit_only", "DOGE/USDT": "cancel_only"}
    assert refusal(desk.try_preview("buy", "1", "2400.10", "ETH/USDT")) == (422, "invalid_step")
    assert refusal(desk.try_preview("buy", "1", None, "SOL/USDT"))[1] == "unsupported_order_type"
    assert refusal(desk.try_preview("buy", "200", "0.1", "DOGE/USDT"))[1] == "unknown_market"
    assert desk.place("buy", "1", "99", "SOL/USDT")["status"] == "submitted"


def test_balances_have_common_names_and_leave_out_what_is_held(reader, venue):
    venue.markets["LUNA2/USDT"] = ("0.01", "1", "1", "1.01")
    venue.balances = {"BTC": "3", "XBT.F": "2", "XBT.M": "7", "LUNA": "900", "LUNA2": "4"}
    venue.balances |= {"XREP": "5", "REPV2": "6"}
    venue.add_order("BTC/USDT", "sell", "1", "60000")
    funds = {asset: (each.free, each.used) for asset, each in reader.funds().items()}
    assert funds == {
        "BTC": (4, 1),
        "BTC.M": (7, 0),
        "LUNC": (900, 0),
        "LUNA": (4, 0),
        "REPV1": (5, 0),
        "REP": (6, 0),
    }


def test_discovery_leaves_out_margin_and_takes_no_take_profit_for_a_stop(venue, discover):
    stop, margin, by_cost = (venue.add_order("ETH/BTC", "sell", "1", "0.04") for _ in range(3))
    venue.descr_extras = {stop.id: {"ordertype": "take-profit"}, margin.id: {"leverage": "2:1"}}
    venue.order_extras = {by_cost.id: {"oflags": "fciq,viqc"}}
    venue.fill_extras = {margin.id: {"margin": "0.02"}}
    venue.add_fill(margin, "1")
    venue.add_fill(by_cost, "1")

    discover()

    found = Order.objects.values_list("exchange_order_id", "symbol", "order_type", "limit_price")
    assert list(found) == [(stop.id, "ETH/BTC", "other", None)]
    assert Fill.objects.get().exchange_order_id == by_cost.id


def test_a_user_reference_is_no_client_id(reader, venue):
    venue.add_order("BTC/USDT", "buy", "0.01", "49000")
    venue.add_order("BTC/USDT", "buy", "0.01", "49000", "my-own-text")
    assert [report.client_id for report in reader.open_orders(None)] == [None, "my-own-text"]


def test_an_old_order_that_has_just_ended_is_discovered(venue, discover):
    venue.add_order("BTC/USDT", "buy", "0.01", "49000", at_ms=now_ms() - 9 * DAY_MS)
    venue.fill()
    discover()
    assert Order.objects.get().status == "filled"


def test_fills_are_never_merged_and_a_full_batch_is_not_followed_by_an_empty_one(
    desk, venue, discover
):
    order = desk.place("buy", "10", "95", "SOL/USDT")
    for _ in range(20):
        venue.add_fill(venue.orders[0], "0.5")

    assert len(desk.act(order, "reconcile")["fills"]) == 20
    discover()

    listing_fills = [venue.calls(x.READ)[0], venue.calls(x.FILLS)[-1]]
    assert [params["consolidate_taker"] for params in listing_fills] == ["false"] * 2
    assert Fill.objects.count() == 20


def test_a_busy_tracker_leaves_room_for_a_person(desk, venue, track, clock, discover):
    for _ in range(40):
        venue.add_order("ETH/USDT", "sell", "1", "3000")
    discover()
    for order in venue.orders:
        order.state = "canceled"
    for _ in range(120):
        track(1)

    began = clock.now
    assert desk.place(price="49000")["status"] == "submitted"
    assert (clock.now, len(venue.calls(x.READ)) > 15) == (began, True)


def test_an_order_does_not_wait_for_the_reads_allowance(desk, venue, reader, clock):
    order = desk.place(price="49000")
    review = desk.act(order, "cancel/preview")
    for _ in range(20):
        reader.funds()
    began, sent_at = clock.now, []
    venue.script(x.CANCEL, lambda act: sent_at.append(clock.now) or act())

    desk.cancel(order, review)

    assert sent_at == [began]


def test_a_keys_faults_are_named(reader, venue):
    venue.permissions = ["query-funds", "query-open-trades", "close-trades", "withdraw-funds"]
    trade, withdraw, history = reader.key_faults()
    assert ("trade" in trade, "withdraw" in withdraw, "Query closed" in history) == (True,) * 3


def test_the_quantity_step_is_no_finer_than_kraken_keeps_the_asset(desk, venue):
    venue.decimals = {"XETH": 2}
    assert refusal(desk.try_preview("buy", "1.005", "2400", "ETH/USDT")) == (422, "invalid_step")
    assert desk.place("buy", "1.01", "2400", "ETH/USDT")["status"] == "submitted"


def test_markets_load_though_the_assets_do_not(venue, reader):
    venue.answer(x.MARKETS, Answer(503))
    assert reader.markets()["ETH/USDT"].quantity_step == Decimal("0.0001")


def test_an_account_that_was_never_funded_is_empty(venue, reader):
    venue.answer(x.ACCOUNT, error())
    assert reader.funds() == {}


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_fired_stop_limit_may_show_its_limit_in_place_of_its_trigger(desk, venue, is_lost):
    if is_lost:
        venue.act_then(CREATE, HANG_UP)
    terms = {"order_type": "stop_limit", "trigger_price": "2550.5"}
    order = desk.place("buy", "1.5", "2560.25", "ETH/USDT", **terms)
    venue.fire()
    venue.descr_extras[venue.orders[0].id] = {"price": "2560.25", "price2": "0"}

    order = desk.act(order, "recover" if is_lost else "refresh")

    shown = [order[name] for name in ("status", "trigger_price", "limit_price", "last_error")]
    assert shown == ["open", "2550.5", "2560.25", None]
