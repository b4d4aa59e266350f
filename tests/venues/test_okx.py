from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from orders.models import Fill, Order
from orders.venues.types import Span
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import Answer
from tests.venues.fake_okx import ok
from tests.venues.steps import try_balances, use_keys

VENUES = ["okx"]


def last(days):
    return Span(None, timezone.now() - timedelta(days=days), timezone.now())


def test_a_wrong_passphrase_and_a_skewed_clock_are_named(desk, venue):
    venue.clock_ahead = 31
    assert refusal(try_balances(desk)) == (502, "clock_skew")
    use_keys(*venue.keys[:2], "other")
    assert refusal(try_balances(desk)) == (502, "bad_key")


def test_a_margin_account_is_named_and_never_trades_on_margin(desk, venue, reader):
    venue.config = {"acctLv": "3", "perm": "read_only,withdraw"}
    trade, withdraw, mode = reader.key_faults()
    assert ("to trade" in trade, "withdraw" in withdraw, "Spot or Futures" in mode) == (True,) * 3
    assert (desk.place(price="49000")["status"], venue.orders) == ("rejected", [])


def test_unrealized_profit_is_not_free_to_spend(venue, reader):
    row = {"ccy": "USDT", "eq": "190", "availEq": "170", "availBal": "80", "frozenBal": "20"}
    venue.answer(x.ACCOUNT, Answer(body=ok({"details": [row]})))
    funds = reader.funds()["USDT"]
    assert (funds.free, funds.total) == (80, 100)


def test_the_bound_on_market_orders_in_usdt_is_no_bound_on_cost(venue, reader):
    assert reader.markets()["ETH/BTC"].max_cost is None


def test_a_cancel_that_failed_under_a_general_success_is_not_acknowledged(desk, venue):
    order = desk.place(price="49000")
    row = {"ordId": order["exchange_order_id"], "sCode": "51149", "sMsg": "Order timed out."}
    venue.answer(x.CANCEL, Answer(body=ok(row)))
    assert desk.cancel(order)["cancel_state"] == "unknown"


def test_a_rounded_average_price_gives_a_cost_that_can_be_stored(desk, venue):
    order = desk.place("buy", "50000000", "0.00000017", "PEPE/USDT")
    venue.add_fill(venue.orders[0], "1")
    venue.add_fill(venue.orders[0], "6", "0.00000016")
    assert abs(Decimal(desk.act(order, "reconcile")["cost_difference"])) <= Decimal("1e-18")


def test_an_order_that_a_stop_made_keeps_its_own_id(venue, reader):
    order = venue.add_order("BTC/USDT", "sell", "1", "60000")
    venue.order_extras[order.id] = {"algoId": "590919993110396111"}
    assert [report.venue_id for report in reader.open_orders(None)] == [order.id]


@pytest.mark.parametrize("side", ["buy", "sell"])
def test_a_sum_to_spend_or_receive_is_no_quantity(venue, reader, side):
    order = venue.add_order("SOL/USDT", side, "2", None)
    venue.order_extras[order.id] = {"tgtCcy": "quote_ccy", "sz": "200"}
    [report] = reader.orders_page(last(1), None).items
    assert (report.quantity, report.filled) == (None, 2)


def test_a_block_trade_and_its_rebate_are_imported(venue, reader):
    order = venue.add_order("BTC/USDT", "buy", "1", "49000")
    venue.add_fill(order, "1", fee="-0.5")
    venue.fill_extras[order.id] = {"ordId": ""}
    [fill] = reader.fills_page(last(1), None).items
    assert (fill.order_id[:5], fill.fee) == ("bill-", Decimal("-0.5"))


def test_old_orders_and_their_fills_come_from_the_archives(desk, venue, reader, clock):
    order = desk.place()
    clock.advance(days=8)
    assert len(reader.orders_page(last(9), None).items) == 1
    assert len(desk.act(order, "reconcile")["fills"]) == 1


def test_borrowed_funds_are_not_held_and_a_bots_are(venue, reader):
    rows = [
        {"ccy": "USDT", "availBal": "0", "frozenBal": "300", "cashBal": "20"},
        {"ccy": "BTC", "availBal": "3", "frozenBal": "0", "cashBal": "3", "liab": "1"},
        {"ccy": "ETH", "availBal": "4", "frozenBal": "6", "cashBal": "4", "stgyEq": "6"},
        {"ccy": "SOL", "availBal": "0", "frozenBal": "0", "cashBal": "-5", "liab": "5"},
    ]
    venue.answer(x.ACCOUNT, Answer(body=ok({"details": rows})))
    funds = {asset: (each.free, each.used) for asset, each in reader.funds().items()}
    assert funds == {"USDT": (0, 20), "BTC": (2, 0), "ETH": (4, 6)}


@pytest.fixture
def usdc(venue):
    venue.markets["BTC/USDC"] = venue.markets["BTC/USDT"]
    venue.book["BTC/USDC"], venue.balances["USDC"] = venue.book["BTC/USDT"], "9000"


def test_an_order_on_a_shared_book_names_the_asset_that_pays(desk, venue, usdc):
    desk.place(price="49000", symbol="BTC/USDC")
    assert venue.calls(x.CREATE)[0]["tradeQuoteCcy"] == "USDC"


def test_an_order_paid_in_usd_on_the_usdc_book_is_a_usd_order(desk, venue, usdc, discover):
    order = venue.add_order("BTC/USDC", "buy", "0.1", "49000")
    venue.order_extras[order.id] = venue.fill_extras[order.id] = {"tradeQuoteCcy": "USD"}
    venue.fill("0.04")

    discover()
    venue.fill()

    found = desk.act({"id": Order.objects.get().pk}, "refresh")
    assert (found["symbol"], found["status"]) == ("BTC/USD", "filled")
    assert set(Fill.objects.values_list("symbol", flat=True)) == {"BTC/USD"}
    assert refusal(desk.try_preview(price="49000", symbol="BTC/USD"))[1] == "unknown_market"
