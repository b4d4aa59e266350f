"""The desk page, the ticket's chart and the notices. BTC is at 49,990 / 50,000."""

import json
import re
from decimal import Decimal

import pytest
from django.core.cache import cache
from django.urls import reverse
from django.utils.html import strip_tags

from orders.accounts.manage import add_account
from orders.dashboard import desk
from orders.ledger import marks
from orders.pages.notices import latest_fill
from sibyl.access.credentials import Credentials
from tests.support.exchange import CANDLES, CREATE, HANG_UP, READ
from tests.support.jobs import run_job
from tests.support.statements import statements_in

pytestmark = pytest.mark.usefixtures("no_pacing", "cash_only")

PRACTICE = "/desk/?tab=practice:paper"


def words(page):
    assert page.status_code == 200
    return re.sub(r"\s+", " ", strip_tags(page.text))


def chart_of(page):
    return json.loads(page.context["chart"])


def news(browser, after):
    return json.loads(browser.get(f"/tracking/?after={after}")["HX-Trigger"])["fills"]


def texts(told):
    return [notice["text"] for notice in told["notices"]]


@pytest.fixture(autouse=True)
def no_history_kept():
    cache.clear()


def test_an_officer_sees_the_whole_desk_and_a_trader_only_their_own(
    alice, bob, officer, office, signed_in
):
    alice.place("buy", "0.01")
    bob.place("buy", "0.02")
    officer.pin("51000", "51010")

    # 0.03 BTC is worth 1,530, and cost 1,500 and 1.5 in fees.
    whole = office.get("/desk/")
    assert whole.context["totals"].by_asset == [("BTC", Decimal(1530))]
    assert "+28.50 USD" in words(whole)
    assert "+19.00 USD" in words(office.get("/desk/?trader=bob"))
    hers = signed_in(alice).get("/desk/?trader=bob")
    assert "+9.50 USD" in words(hers)
    assert "bob" not in words(hers)
    assert "Kill switch" in whole.text
    assert "Kill switch" not in hers.text
    assert "Cancel all mine" in hers.text


def test_paper_and_live_are_never_added_up(alice, live, binance, bob, office, signed_in):
    binance.balances = {"USDT": "5000"}
    alice.place("buy", "0.01")
    live.place("buy", "10", symbol="SOL/USDT")

    first, practice = office.get("/desk/"), office.get(PRACTICE)
    assert "LIVE · crypto · real money" in first.text
    assert "real money" not in practice.text
    assert [asset for asset, _ in first.context["totals"].by_asset] == ["SOL"]
    assert [asset for asset, _ in practice.context["totals"].by_asset] == ["BTC"]
    assert first.context["spending"].orders == practice.context["spending"].orders == 1
    assert signed_in(bob).get("/desk/?tab=crypto:live").status_code == 404
    assert office.get("/desk/?trader=nobody").status_code == 404


def test_a_missing_price_is_missing_in_the_totals_and_no_venue_is_asked(
    live, binance, office, clock
):
    live.place("buy", "10", symbol="SOL/USDT")
    clock.advance(121)
    asked = len(binance.requests)

    page = office.get("/desk/")

    totals = page.context["totals"]
    assert (totals.value, totals.open_profit, totals.profit_today) == (None, None, None)
    assert "Exposurenot known" in words(page)
    assert len(binance.requests) == asked


def test_what_the_house_holds_is_in_the_firms_figures_and_not_in_a_traders(
    shared, binance, office, signed_in
):
    binance.balances = {"USDT": "5000", "BTC": "1"}
    shared.place("buy", "0.01")
    run_job(marks.JOB)

    whole, hers = office.get("/desk/"), signed_in(shared).get("/desk/")

    assert [page.context["totals"].value for page in (whole, hers)] == [
        Decimal("50489.9"),
        Decimal("499.9"),
    ]
    assert ("House" in whole.text, "House" in hers.text) == (True, False)


def test_a_sale_of_coins_without_a_cost_is_pointed_out(live, office):
    live.place("sell", "0.03")
    assert "Sold 0.03 whose cost is not known" in office.get("/desk/").text


def test_the_budget_adds_up_through_the_day_and_starts_again_the_next(
    alice, bob, officer, signed_in, clock
):
    officer.limit(max_daily_value="9000")
    officer.limit(trader="alice", max_daily_value="4000")
    alice.place("buy", "0.01", "49000")
    clock.advance(hours=2)
    bob.place("buy", "0.02", "49000")
    clock.advance(60)

    whole = signed_in(officer).get("/desk/")
    assert [used for _, used in chart_of(whole)["points"]] == ["0", "490", "1470", "1470"]
    assert [line["at"] for line in chart_of(whole)["lines"]] == ["9000"]
    assert "hour from 14:001,470.00" in words(whole)
    assert "490.00 of 4,000 USD in 1 order" in words(signed_in(alice).get("/desk/"))
    clock.advance(hours=12)
    assert "0.00 of 9,000 USD in 0 orders" in words(signed_in(officer).get("/desk/"))


def test_refusals_are_counted_by_reason_and_say_when_they_are_too_many(
    alice, bob, office, monkeypatch
):
    for trader in (alice, alice, bob):
        refused = trader.preview("buy", "0.2")
        trader.try_confirm(refused)
    reason = refused["risk"]["reason"]

    assert office.get("/desk/").context["refusals"] == desk.Refusals([(reason, 3)], None)
    assert office.get("/desk/?trader=bob").context["refusals"].by_reason == [(reason, 1)]
    monkeypatch.setattr(desk, "MAX_REFUSALS", 2)
    assert "Too many to count" in office.get("/desk/").text


def test_health_shows_a_venue_that_does_not_answer(live, binance, office, track):
    live.place("buy", "0.01", "49000")
    run_job(marks.JOB)
    assert "Needs attention" not in office.get("/desk/").text
    binance.answer(READ, HANG_UP, times=5)
    track(21)

    assert "Reads fail." in office.get("/desk/").text


def test_more_orders_fills_and_refusals_take_no_more_queries(alice, office, clock):
    def queries_after(rounds):
        for _ in range(rounds):
            alice.place("buy", "0.001")
            alice.place("buy", "0.001", "49000")
            alice.try_confirm(alice.preview("buy", "0.2"))
        assert office.get("/desk/").status_code == 200
        return len(statements_in(lambda: office.get("/desk/")))

    assert queries_after(1) == queries_after(5) == 51


def test_the_chart_has_only_the_traders_own_resting_orders(alice, bob, signed_in):
    alice.place("buy", "0.02")
    alice.place("buy", "0.01", "49000")
    alice.place("sell", "0.02", order_type="stop_market", trigger_price="48000")
    bob.place("buy", "0.01", "49500")

    chart = chart_of(signed_in(alice).get("/chart/?symbol=BTC/USDT"))

    labels = {line["label"] for line in chart["lines"]}
    assert labels == {"BUY 0.01 limit 49,000", "SELL 0.02 stop 48,000"}
    assert chart["candles"][-1][4] == "49995"


def test_the_candles_or_their_failure_are_read_once_in_20_seconds(live, binance, signed_in, clock):
    browser, url = signed_in(live), "/chart/?account=main&symbol=BTC/USDT"
    binance.closes["BTC/USDT"] = ["49900", "50000"]
    binance.answer(CANDLES, HANG_UP)
    for _ in range(2):
        assert "could not be read" in words(browser.get(url))
    clock.advance(21)
    for _ in range(2):
        assert chart_of(browser.get(url))["candles"]

    assert [kind for kind, _ in binance.requests].count(CANDLES) == 2


def test_a_trader_is_told_of_their_own_new_fills_once(alice, bob, signed_in):
    alice.place("buy", "0.03")
    browser, before = signed_in(alice), latest_fill()
    order = alice.place("buy", "0.01")
    bob.place("buy", "0.02")

    told = news(browser, before)

    text = "Filled: BUY 0.01 BTC/USDT on demo (PAPER)"
    assert told["notices"] == [{"text": text, "url": f"/orders/{order['id']}/"}]
    assert texts(news(browser, told["latest"])) == []
    assert "HX-Trigger" not in browser.get("/tracking/?after=soon")
    assert texts(news(browser, 10**30)) == []


def test_a_partial_fill_is_told_too(live, binance, signed_in, track):
    live.place("buy", "10", "95", "SOL/USDT")
    binance.fill("4")
    for _ in range(3):
        track(21)

    assert texts(news(signed_in(live), 0)) == ["Partly filled: BUY 4 of 10 SOL/USDT on main (LIVE)"]


def test_a_burst_of_fills_is_summed_up(alice, signed_in):
    for _ in range(6):
        alice.place("buy", "0.001")
    told = texts(news(signed_in(alice), 0))
    assert (told[0], len(told)) == ("More orders with fills: 2", 5)


def test_officers_see_what_waits_but_not_their_own_orders(
    alice, desk_for, officer, office, signed_in
):
    both = desk_for("carol", "trader", "officer")
    officer.limit(approval_above="100")
    order = both.place("buy", "0.01")
    refused = alice.preview("buy", "0.2")
    alice.act(refused, "room", reason="A client's order")

    band = office.get("/tracking/")
    assert "1 order waits for approval 1 limit request waits" in words(band)
    assert f"/orders/{order['id']}/approval/" in band.text
    assert f"/orders/{refused['id']}/room/" in band.text
    assert "for approval" not in signed_in(both).get("/tracking/").text
    assert "wait" not in signed_in(alice).get("/tracking/").text


def test_a_trader_sees_no_cap_on_an_account_that_is_not_theirs(live, bob, officer, signed_in):
    terms = {"venue": "binance", "members": ["bob"], "profile": "crypto", "actor": "test"}
    add_account(account_id="other", credentials=Credentials("key", "secret"), **terms)
    officer.limit("crypto", connection_id="main", max_daily_value="7777")

    pages = [signed_in(desk).get("/desk/?tab=crypto:live").text for desk in (live, bob)]
    assert ["7,777" in page for page in pages] == [True, False]


def test_paused_and_unknown_orders_are_not_passed_over(live, binance, signed_in):
    live.act(live.place("sell", price="51000"), "tracking", enabled=False)
    binance.answer(CREATE, HANG_UP)
    live.place(price="49000")

    assert "Paused orders: 1" in signed_in(live).get("/desk/").text
    chart = signed_in(live).get(reverse("price-chart"), {"account": "main", "symbol": "BTC/USDT"})
    assert "BUY 0.01 limit 49,000 (may be resting)" in chart.text
