import json
from decimal import Decimal

import pytest

from orders.ledger import verify
from orders.models import Fill, Order
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import HANG_UP, Answer
from tests.venues.fake_coinbase import ED_PEM, ED_SECRET, PEM
from tests.venues.steps import try_balances, use_keys

VENUES = ["coinbase"]
SECRETS = {
    "escaped": PEM.replace("\n", "\\n"),
    "quoted": json.dumps(PEM),
    "joined": PEM.replace("\n", ""),
    "spaced": PEM.replace("\n", " "),
    "ed25519": ED_SECRET,
    "ed25519 as PEM": ED_PEM.replace("\n", "\\n"),
}


@pytest.mark.parametrize("form", SECRETS)
def test_the_secret_signs_however_it_was_pasted(desk, venue, form):
    use_keys(venue.keys[0], SECRETS[form])
    assert try_balances(desk).status_code == 200


def test_a_secret_that_is_cut_short_sends_nothing(desk, venue):
    use_keys(venue.keys[0], PEM[:100])
    assert (refusal(try_balances(desk)), venue.calls(x.ACCOUNT)) == ((502, "not_sent"), [])


@pytest.mark.parametrize("seconds", [-30, 150])
def test_a_skewed_clock_is_not_taken_for_a_wrong_key(desk, venue, seconds):
    venue.clock_ahead = seconds
    assert refusal(try_balances(desk)) == (502, "clock_skew")


def test_a_key_that_cannot_trade_or_can_transfer_has_faults(venue, reader):
    venue.key |= {"can_trade": False, "can_transfer": True}
    assert len(reader.key_faults()) == 2


def test_balances_are_read_through_all_pages_or_not_at_all(desk, venue):
    venue.balances |= {f"COIN{n}": "1" for n in range(300)}
    assert len(try_balances(desk).json()["balances"]) == 303
    for second_page in [{}, {"accounts": [], "has_next": True, "cursor": ""}]:
        venue.script(x.ACCOUNT, lambda act: act())
        venue.answer(x.ACCOUNT, Answer(body=second_page))
        assert refusal(try_balances(desk)) == (502, "venue_unreadable")


def test_a_markets_trading_mode_is_respected(desk, venue):
    venue.overrides = {"SOL/USDT": {"limit_only": True}, "ETH/USDT": {"cancel_only": True}}
    types = {each["symbol"]: each["order_types"] for each in desk.get("/accounts/main/markets")}
    assert (types["SOL/USDT"], "ETH/USDT" in types) == (["limit"], False)


def test_a_quote_may_come_from_the_markets_alias_but_from_no_other(desk, venue):
    venue.overrides["BTC/USDT"] = {"alias": "ETH-USDT"}
    for name, status in [("SOL-USDT", 502), ("ETH-USDT", 200)]:
        venue.amend(x.TICKER, trades=[{"product_id": name, "price": "50000"}])
        assert desk.request("GET", "/accounts/main/quote?symbol=BTC/USDT").status_code == status


def test_each_state_is_understood(desk, venue):
    states = dict.fromkeys(("pending", "queued", "cancel_queued"), "open")
    for theirs, ours in (states | {"expired": "expired", "failed": "rejected"}).items():
        order = desk.place(price="49000")
        assert order["status"] == "submitted"
        venue.orders[-1].state = theirs
        assert desk.act(order, "refresh")["status"] == ours


def test_recovery_reads_all_pages_around_the_order_and_no_later_ones(desk, venue, clock):
    venue.act_then(x.CREATE, HANG_UP)
    order = desk.place(price="49000")
    venue.fill()
    for minutes in (1, 60):
        clock.advance(minutes=minutes)
        for _ in range(300):
            venue.add_order("BTC/USDT", "buy", "0.01", "49000").state = "canceled"

    assert desk.act(order, "recover")["status"] == "filled"
    assert len(venue.calls(x.LIST)) == 3


def test_a_stop_that_takes_a_profit_is_no_stop_and_futures_are_left_out(desk, venue, discover):
    stop = venue.add_order("ETH/USDT", "sell", "2", "2000")
    terms = {"base_size": "2", "limit_price": "2000", "stop_price": "2100"}
    terms["stop_direction"] = "STOP_DIRECTION_STOP_UP"
    venue.overrides[stop.id] = {
        "order_type": "STOP_LIMIT",
        "order_configuration": {"stop_limit_stop_limit_gtc": terms},
    }
    venue.add_fill(venue.add_order("BIT-27MAR26-CDE", "buy", "1", "50000"), "1", fee_asset="USD")

    discover()

    assert [(each.order_type, each.quantity) for each in Order.objects.all()] == [("other", 2)]
    [job] = desk.get("/accounts/main/imports")
    assert (Fill.objects.count(), job["last_error"], job["rows_left_out"]) == (0, None, 0)


def test_a_fill_sized_in_the_quote_keeps_its_price_and_a_reversal_adds_nothing(
    desk, venue, run_imports
):
    order = venue.add_order("ETH/USDT", "buy", "5", "3000")
    venue.add_fill(order, "1")
    venue.add_fill(order, "1")
    venue.overrides = {1: {"size": "100", "size_in_quote": True}, 2: {"trade_type": "REVERSAL"}}

    desk.post("/fills/import", connection_id="main", days=1)
    run_imports()

    fill = Fill.objects.get()
    assert (fill.quantity, fill.price) == (Decimal("0.033333333333333333"), 3000)


def test_a_refused_cancel_says_why(desk, venue):
    order = desk.place(price="49000")
    review = desk.act(order, "cancel/preview")
    venue.fill()
    desk.cancel(order, review)
    assert "no such open order" in str(list(Order.objects.get().events.all()))


def test_a_usdc_order_may_come_back_under_its_usd_alias(desk, venue, discover):
    for symbol in ("BTC/USD", "BTC/USDC"):
        venue.markets[symbol], venue.book[symbol] = (
            venue.markets["BTC/USDT"],
            venue.book["BTC/USDT"],
        )
    venue.overrides["BTC/USDC"], venue.balances["USDC"] = {"alias": "BTC-USD"}, "9000"
    venue.act_then(x.CREATE, HANG_UP)
    order = desk.place(price="49000", symbol="BTC/USDC")
    venue.orders[0].symbol = "BTC/USD"
    venue.fill("0.004")
    venue.add_order("BTC/USD", "sell", "1", None)

    assert desk.act(order, "recover")["status"] == "open"
    assert desk.act(order, "reconcile")["quantity_difference"] == "0"
    discover()

    expected = [("BTC/USD", "sell"), ("BTC/USDC", "buy")]
    for rows in (Order.objects, Fill.objects):
        assert sorted(rows.values_list("symbol", "side")) == expected
    assert desk.read(order)["last_error"] is None


def test_a_fill_imported_under_the_alias_while_its_order_was_unknown_is_booked_once(
    desk, venue, run_imports
):
    for symbol in ("BTC/USD", "BTC/USDC"):
        venue.markets[symbol], venue.book[symbol] = (
            venue.markets["BTC/USDT"],
            venue.book["BTC/USDT"],
        )
    venue.overrides["BTC/USDC"], venue.balances["USDC"] = {"alias": "BTC-USD"}, "9000"
    venue.act_then(x.CREATE, x.HANG_UP)
    order = desk.place(price="49000", symbol="BTC/USDC")
    venue.orders[0].symbol = "BTC/USD"
    venue.fill("0.004")
    desk.post("/fills/import", connection_id="main")
    run_imports(2)
    assert Fill.objects.get().symbol == "BTC/USD"

    desk.act(order, "recover")
    desk.act(order, "reconcile")

    assert (Fill.objects.get().symbol, str(Fill.objects.get().order_id)) == (
        "BTC/USDC",
        order["id"],
    )
    assert verify.discrepancies() == []
