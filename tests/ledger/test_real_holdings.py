"""Positions and limits follow what the venue really holds. BTC is at 49,990 / 50,000."""

from datetime import time

import pytest

from orders.accounts import manage, retire
from orders.models import Import
from riskguard.models import Depeg, Profile
from sibyl.access.credentials import Credentials
from sibyl.access.models import Account
from sibyl.core.models import Alert, AuditEvent
from tests.support.books import breaks, holdings, record, set_price
from tests.support.desk import refusal, verdict
from tests.support.exchange import now_ms

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_pacing")]


def loss_of(order):
    return next(each for each in order["risk"]["checks"] if each["name"] == "daily_loss")["used"]


def alerts():
    return list(Alert.objects.order_by("pk").values_list("title", flat=True))


def build_position(desk):
    for quantity in ("0.08", "0.07", "0.06"):
        assert desk.place("buy", quantity)["status"] == "filled"


def test_someone_who_trades_alone_sees_holdings_profit_and_agreement_with_no_setup(
    connect, binance, signed_in, settle
):
    binance.balances = {"BTC": "2", "USDT": "1000"}
    live = connect(binance, discovery=True)
    settle()
    set_price(binance, "BTC/USDT", "51000")
    settle()

    found = live.get("/portfolio")
    assert (found["value"], found["profit_today"]) == ("103000", "2020")
    assert [(each["asset"], each["share"]) for each in found["items"]] == [
        ("BTC", "0.990291"),
        ("USDT", "0.009708"),
    ]
    assert holdings(live, "cost") == {("alice", "BTC"): None, ("alice", "USDT"): "1000"}
    page = signed_in(live).get("/portfolio/").text
    assert all(words in page for words in ("103,000.00", "+2,020.00", "Last agreed with the venue"))
    assert alerts() == []


def test_a_demo_wallet_is_its_traders_and_cost_its_first_price(alice, bob, officer):
    assert holdings(alice, "quantity", "cost")["alice", "BTC"] == ("0.84", "41991.6")
    officer.pin("51000", "51010")

    assert holdings(alice, "profit_today")["alice", "BTC"] == "848.4"
    assert alice.preview("sell", "0.84")["risk"]["is_exit"]
    assert {trader for trader, _ in holdings(bob)} == {"bob"}


@pytest.mark.parametrize("discovery", [True, False])
def test_coins_that_are_sold_on_the_exchanges_site_leave_the_position(
    connect, binance, bob, officer, settle, discovery
):
    binance.balances = {"USDT": "50000"}
    live = connect(
        binance,
        members=["alice", "bob"],
    )
    live.post("/exchange-orders/discovery", connection_id="main", enabled=discovery)
    build_position(live)
    officer.limit("crypto", trader="alice", max_position_value="5000")
    assert verdict(live.preview("buy", "0.001")) == "position_limit"
    assert refusal(bob.on("main").try_preview("sell", "0.05")) == (422, "insufficient_funds")
    settle()

    binance.add_order("BTC/USDT", "sell", "0.21", None)
    settle(20)

    assert holdings(live)["alice", "BTC"] == "0"
    assert verdict(live.preview("buy", "0.001")) == "allowed"
    assert bool(breaks(officer)) != discovery


def test_two_traders_cannot_both_sell_the_houses_coins_at_a_colleagues_cost(
    connect, binance, bob, desk_for
):
    carol = desk_for("carol").on("main")
    binance.balances = {"USDT": "50000", "BTC": "0.05"}
    live = connect(binance, members=["alice", "bob", "carol"])
    live.place("buy", "0.08")
    his, hers = (each.preview("sell", "0.05", "51000") for each in (bob.on("main"), carol))

    assert bob.confirm(his)["status"] == "open"
    assert refusal(carol.try_confirm(hers)) == (422, "insufficient_funds")
    assert live.place("sell", "0.08")["status"] == "filled"


def test_what_leaves_outside_sibyl_spares_coins_that_an_order_has_locked(
    connect, binance, bob, settle
):
    binance.balances = {"USDT": "50000", "BTC": "0.01"}
    live = connect(binance, members=["alice", "bob"])
    for desk in (live, bob.on("main")):
        desk.place("buy", "0.06")
    live.place("sell", "0.04", "51000")
    settle()

    binance.withdraw("BTC", "0.05")
    settle(10)

    # The house's 0.01, and then half of the 0.02 and the 0.06 that are not locked.
    held = holdings(live)
    assert [held[owner, "BTC"] for owner in (None, "alice", "bob")] == ["0", "0.05", "0.03"]


def test_a_firms_loss_cap_counts_coins_from_before_sibyl(connect, binance, bob, officer, settle):
    binance.balances = {"USDT": "50000", "BTC": "10.3"}
    set_price(binance, "BTC/USDT", "50990", "51000")
    live = connect(binance, members=["alice", "bob"])
    officer.limit("crypto", trader="alice", max_daily_loss="100")
    settle()
    set_price(binance, "BTC/USDT", "45000", "45010")
    settle()
    assert verdict(live.preview()) == "allowed"

    officer.limit("crypto", max_daily_loss="5000")

    refused = live.place()
    assert (verdict(refused), loss_of(refused)) == ("daily_loss_limit", "61697")
    assert verdict(live.preview("sell")) == "allowed"


def test_a_deposit_is_no_profit_and_a_withdrawal_no_loss(live, binance, settle):
    settle()
    binance.deposit("BTC", "5")
    binance.credit("ETH", "-20")
    settle(10)

    assert live.get("/portfolio")["profit_today"] == "0"


@pytest.fixture
def with_usdc(connect, binance):
    set_price(binance, "USDC/USDT", "1")
    set_price(binance, "BTC/USDC", "50000")
    binance.balances = {"USDT": "50000"}
    return connect(binance)


def test_buying_a_stablecoin_counts_against_the_position_limit_and_cash_from_a_sale_does_not(
    with_usdc, binance, officer
):
    with_usdc.place("buy", "0.09")
    with_usdc.place("sell", "0.09", symbol="BTC/USDC")
    officer.limit("crypto", trader="alice", max_position_value="1500")

    orders = [with_usdc.place("buy", q, symbol="USDC/USDT") for q in ("1000", "600")]

    assert [verdict(order) for order in orders] == ["allowed", "position_limit"]


def test_a_depeg_is_a_loss_and_an_alert_and_the_way_out_stays_open(
    with_usdc, binance, officer, settle
):
    binance.balances["USDC"] = "12000"
    officer.limit("crypto", trader="alice", max_daily_loss="100")
    settle()
    set_price(binance, "USDC/USDT", "0.996")
    settle()
    assert (loss_of(with_usdc.preview()), alerts()[1:]) == ("0", [])

    set_price(binance, "USDC/USDT", "0.9")
    settle()

    refused = with_usdc.preview()
    assert (verdict(refused), loss_of(refused)) == ("daily_loss_limit", "1200")
    assert alerts()[-1] == "USDC is off its peg"
    officer.freeze(level="reduce_only")
    assert with_usdc.place("sell", "12000", "0.9", "USDC/USDT")["status"] == "open"
    set_price(binance, "USDC/USDT", "1")
    settle()
    assert alerts()[-1] == "USDC is back on its peg"


def test_a_failing_quote_asset_is_left_by_a_buy(with_usdc, binance, officer, settle):
    officer.limit("crypto", trader="alice", max_daily_loss="100", max_position_value="100")
    settle()
    set_price(binance, "USDC/USDT", "1.25")
    settle()

    assert loss_of(with_usdc.preview()) == "10000"
    order = with_usdc.place("buy", "30000", "1.25", "USDC/USDT")
    assert (order["status"], order["risk"]["is_exit"]) == ("open", True)


def test_a_fair_buy_with_a_depegged_coin_is_no_loss(with_usdc, binance, settle):
    binance.balances["USDC"] = "12000"
    set_price(binance, "USDC/USDT", "0.8")
    set_price(binance, "BTC/USDC", "62487.5")
    settle()

    with_usdc.place("buy", "0.05", symbol="BTC/USDC")

    # Only the fee of 0.0075 USDC.
    assert with_usdc.get("/portfolio")["profit_today"] == "-0.006"


def test_a_resting_cross_fills_at_the_rate_of_its_fill(connect, binance, settle):
    binance.balances = {"BTC": "1"}
    live = connect(binance)
    live.place("buy", "1", "0.0495", "ETH/BTC")
    settle()
    set_price(binance, "BTC/USDT", "40000")
    set_price(binance, "ETH/USDT", "1980")

    binance.add_fill(binance.orders[0], "1", fee="0")
    settle(10)

    assert holdings(live, "cost", "profit_today")["alice", "ETH"] == ("1980", "0")


def test_an_asset_with_no_market_is_listed_and_leaves_the_loss_known(
    connect, binance, officer, signed_in, settle
):
    binance.balances = {"USDT": "5000", "AIRDROP": "1000000"}
    live = connect(binance)
    officer.limit("crypto", max_daily_loss="100", max_concentration_percent="50")

    assert verdict(live.preview()) == "allowed"
    found = live.get("/portfolio")
    assert (found["value"], found["items"][-1]["unpriced"]) == ("5000", True)
    assert "unpriced</span>" in signed_in(live).get("/portfolio/").text


@pytest.mark.parametrize(("doge", "expected"), [("90", "allowed"), ("110", "daily_loss_limit")])
def test_a_failing_price_makes_the_loss_unknown_unless_the_holding_is_small(
    connect, binance, officer, clock, settle, doge, expected
):
    binance.balances = {"USDT": "5000", "DOGE": doge}
    live = connect(binance)
    officer.limit("crypto", max_daily_loss="100")
    settle()
    binance.book["DOGE/USDT"] = ("0", "0")
    clock.advance(minutes=20)

    assert verdict(live.preview()) == expected


def test_a_cap_on_concentration_counts_the_house_and_working_buys(shared, binance, officer):
    binance.balances = {"USDT": "6000", "ETH": "1.6"}
    set_price(binance, "ETH/USDT", "2500")
    officer.limit("crypto", max_concentration_percent="50")
    shared.place("buy", "0.2", "2490", "ETH/USDT")

    # Of 10,000 in all, 4,000 is ETH and 498 is being bought.
    passing, over = (shared.preview("buy", q, "2490", "ETH/USDT") for q in ("0.2016", "0.2017"))
    assert (verdict(passing), verdict(over)) == ("allowed", "concentration_limit")
    assert verdict(shared.preview("buy", "0.05")) == "allowed"
    assert verdict(shared.preview("sell", "1", "2510", "ETH/USDT")) == "allowed"


@pytest.mark.parametrize(("members", "events"), [(["alice", "bob"], 1), (["alice"], 0)])
def test_an_order_from_the_exchanges_site_alerts_where_colleagues_share_the_account(
    connect, binance, bob, office, settle, members, events
):
    old = binance.add_order("BTC/USDT", "buy", "1", None, at_ms=now_ms() - 3_600_000)
    old.fills[0].at_ms = old.at_ms
    connect(binance, members=members, discovery=True)
    settle(10)

    binance.add_order("BTC/USDT", "buy", "2", None)
    settle(10)

    assert AuditEvent.objects.filter(kind="external_order").count() == events
    assert alerts() == ["An order was placed on main outside Sibyl"] * events
    assert "BUY 2 BTC/USDT" in office.get("/admin/").text.split('id="outside"')[1]


def test_discovery_starts_by_itself_on_an_older_account_unless_it_was_switched_off(live, settle):
    settle(1)
    assert Import.objects.get().is_on
    live.post("/exchange-orders/discovery", connection_id="main", enabled=False)
    settle()
    assert not Import.objects.get().is_on


def test_positions_can_be_read_for_one_trader_and_an_earlier_time(shared, officer, clock):
    shared.place("buy", "0.01")
    then = clock.after(1)
    clock.advance(60)
    record(officer, "assignment", asset="BTC", quantity="1", trader="alice")

    assert holdings(shared, query="&trader=alice") == {("alice", "BTC"): "1.01"}
    assert holdings(shared, query=f"&as_of={then}")["alice", "BTC"] == "0.01"


def test_an_account_that_no_officer_has_switched_on_opens_no_books(
    alice, binance, settings, settle
):
    settings.SIBYL_VENUE_URLS = {"binance": binance.url}
    terms = {"venue": "binance", "members": ["alice"], "profile": "crypto", "actor": alice.user}
    manage.add_account(account_id="mine", credentials=Credentials(*binance.keys), **terms)

    answer = alice.request("POST", "/accounts/mine/reconciliation")
    alice.get("/accounts/mine/balances")
    settle()

    assert (refusal(answer), holdings(alice.on("mine"))) == ((409, "account_inactive"), {})


def test_an_officer_who_does_not_trade_gets_no_demo_wallet(officer):
    answer = officer.request("POST", "/accounts/demo/reconciliation")
    assert (refusal(answer), holdings(officer)) == ((409, "books_not_open"), {})


@pytest.mark.parametrize("switch_off", [manage.deactivate, manage.remove_keys, retire.archive])
def test_an_account_that_is_switched_off_stays_priced_and_stops_no_other(
    connect, binance, kraken, officer, settle, switch_off
):
    binance.balances, kraken.balances = {"BTC": "1"}, {"USDT": "1000"}
    _, other = connect(binance), connect(kraken, name="other")
    officer.limit("crypto", max_daily_loss="5000")
    settle()

    switch_off(account=Account.objects.get(pk="main"), actor="test")
    settle(2, 86400)

    assert (other.get("/portfolio")["value"], verdict(other.preview())) == ("50990", "allowed")
    lines = other.get("/statements?from=2026-03-12&to=2026-03-12")["items"]
    assert [line["venue"] for line in lines] == ["1", "1000"]


def test_a_profile_in_euros_prices_a_coin_through_dollars(connect, binance, officer, settle):
    set_price(binance, "EUR/USDT", "1.25")
    binance.balances = {"EUR": "1000", "USDT": "1000", "SOL": "10"}
    Profile.objects.filter(name="crypto").update(currency="EUR")
    live = connect(binance)
    settle()

    assert live.get("/portfolio")["value"] == "2599.92"


def test_moving_the_start_of_the_day_keeps_a_loss_made_after_it(connect, binance, settle):
    binance.balances = {"BTC": "1"}
    live = connect(binance)
    settle(7, 3 * 3600)
    set_price(binance, "BTC/USDT", "45000")
    settle(2, 600)

    Profile.objects.update(day_starts_at=time(1))
    settle()

    assert live.get("/portfolio")["profit_today"] == "-4990"


def test_the_houses_cash_stays_the_houses_when_a_trader_takes_it_out_of_a_depeg(
    connect, binance, bob, settle
):
    set_price(binance, "USDC/USDT", "0.9")
    binance.balances = {"USDC": "1000"}
    live = connect(binance, members=["alice", "bob"])

    assert live.place("sell", "1000", symbol="USDC/USDT")["risk"]["is_exit"]
    settle()

    assert holdings(live)[None, "USDT"] == "899.9925"
    # The books opened during the depeg, so only the fee is lost.
    assert live.get("/portfolio")["profit_today"] == "-0.0075"


def test_an_old_fill_is_not_valued_at_todays_depeg(with_usdc, binance, clock, settle):
    binance.balances["USDC"] = "100000"
    binance.add_order("BTC/USDC", "buy", "1", None)
    clock.advance(days=20)
    set_price(binance, "USDC/USDT", "0.8")
    settle()

    with_usdc.post("/fills/import", connection_id="main", symbols=["BTC/USDC"])
    settle()

    assert holdings(with_usdc, "cost")["alice", "BTC"] == "50000.0075"


def test_a_price_at_the_edge_of_the_peg_floods_nobody(with_usdc, binance, settle):
    for price in ["0.9949", "0.9951"] * 4:
        set_price(binance, "USDC/USDT", price)
        settle(1, 61)
    assert alerts() == ["USDC is off its peg", "USDC is back on its peg"]


def test_a_depeg_ends_with_the_last_account_that_could_see_it(
    with_usdc, connect, binance, kraken, settle
):
    set_price(binance, "USDC/USDT", "0.9")
    connect(kraken, name="other")
    settle()

    retire.archive(account=Account.objects.get(pk="main"), actor="test")
    settle()

    assert (Depeg.objects.count(), alerts()[-1]) == (0, "USDC is no longer watched")
