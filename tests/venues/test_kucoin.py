from datetime import timedelta

import pytest

from orders.models import Fill
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import DAY_MS, Answer, now_ms
from tests.venues.fake_kucoin import error, success
from tests.venues.steps import try_balances

VENUES = ["kucoin"]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"active": True, "cancelExist": True}, "open"),
        ({"active": False, "cancelExist": False}, "canceled"),
        ({"active": None, "cancelExist": True}, "submitted"),
        ({"active": False, "dealSize": None}, "submitted"),
    ],
)
def test_only_the_active_flag_and_the_quantities_give_a_state(desk, venue, fields, status):
    order = desk.place("buy", "10", "95", "SOL/USDT")
    venue.fill("4")
    venue.answer(x.READ, Answer(body=success(venue.shown(venue.orders[0]) | fields)))
    assert desk.act(order, "refresh")["status"] == status


@pytest.mark.parametrize(("is_high_frequency", "free"), [(True, "7"), (False, "10")])
def test_funds_are_those_of_the_wallet_that_trades(desk, venue, is_high_frequency, free):
    venue.wallets["trade_hf"], venue.is_high_frequency = {"BTC": "7"}, is_high_frequency
    balances = desk.get("/accounts/main/balances")["balances"]
    assert (balances["BTC"], "SOL" in balances) == (free, False)


def test_a_unified_account_is_named_and_an_empty_one_is_not(desk, venue, reader):
    venue.balances = {"USDT": "0"}
    assert reader.funds() == {}
    venue.mode = "UNIFIED"
    assert refusal(desk.try_preview(price="49000")) == (502, "unified_account")
    assert "unified account" in reader.key_faults()[0]


def test_a_key_that_may_withdraw_but_not_trade_has_both_faults(venue, reader):
    venue.permissions = "General,Transfer"
    assert len(reader.key_faults()) == 2


def test_the_least_cost_is_that_of_any_order(reader):
    assert reader.markets()["BTC/USDT"].min_cost == 5


def test_the_rate_limits_code_counts_without_its_status(desk, venue):
    venue.answer(x.ACCOUNT, error("429000", "Too Many Requests"))
    assert refusal(try_balances(desk)) == (502, "venue_rate_limit")


def test_prices_stay_within_the_public_allowance(reader, clock):
    start = clock.now
    for _ in range(200):
        reader.quote("BTC/USDT")
    # Each weighs 2, of 2,000 in 30 seconds.
    assert clock.now - start + reader.burst >= 200 * 2 * timedelta(seconds=30) / 2000


def test_open_orders_are_listed_in_any_number_of_markets(venue, reader):
    for n in range(30):
        venue.markets[f"A{n}/USDT"] = venue.markets["SOL/USDT"]
        venue.add_order(f"A{n}/USDT", "buy", "1", "90")
    venue.add_order("GONE/USDT", "buy", "1", "90")
    assert len(reader.open_orders(None)) == 30


def test_a_fee_that_names_no_asset_is_not_guessed(desk, venue):
    order = desk.place(price="49000")
    venue.fill()
    venue.fills[0].fee_asset = ""
    assert desk.act(order, "reconcile")["fills_without_fee"] == 1


def test_no_fill_is_lost_or_doubled_between_windows_or_their_pages(desk, venue, run_imports):
    edge = now_ms() - 6 * DAY_MS
    order = venue.add_order("ETH/USDT", "sell", "50", "3000", at_ms=edge - 20 * DAY_MS)
    times = [at + n for at in (edge - 7 * DAY_MS, edge) for n in range(-3, 4)]
    for at_ms in sorted([*times, *[edge - DAY_MS] * 510]):
        venue.add_fill(order, "0.001", at_ms=at_ms)

    desk.post("/fills/import", connection_id="main", days=20)
    run_imports()

    assert Fill.objects.count() == len(venue.fills)


def test_no_fill_is_lost_if_the_recent_list_keeps_only_three_days(
    desk, venue, resting, clock, run_imports
):
    venue.days_of_recent_fills = 3
    venue.fill("4")
    venue.add_order("ETH/USDT", "sell", "1", None)
    clock.advance(days=4)
    venue.fill("5", index=0)

    assert desk.act(resting, "reconcile")["quantity_difference"] == "0"
    desk.post("/fills/import", connection_id="main", days=5)
    run_imports()
    assert Fill.objects.count() == 3
