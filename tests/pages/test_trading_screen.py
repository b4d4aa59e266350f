import json
import re
from html import unescape

import pytest
from django.utils.html import strip_tags

from orders.models import Order, Plan
from tests.support.exchange import BOOK, CANDLES, CREATE, HANG_UP, OTHER, Answer
from tests.venues.fake_kraken import FakeKraken

HTMX = {"HX-Request": "true"}
PANEL = HTMX | {"HX-Target": "panel"}
TICKET = {"symbol": "BTC/USDT", "side": "buy", "order_type": "market"}


def words(response):
    return " ".join(unescape(strip_tags(response.text.replace("</td>", " "))).split())


def matches(browser, typed, account="demo"):
    page = browser.get("/markets/", {"account": account, "q": typed}, headers=HTMX)
    return re.findall(r'">([A-Z0-9]+/[A-Z]+)', page.text)


def chart(browser, **query):
    page = browser.get("/chart/", {"symbol": "BTC/USDT", **query}, headers=HTMX).text
    return json.loads(unescape(re.search('data-candles="(.*?)"', page)[1]))


@pytest.mark.parametrize("typed", ["btc", "BTCUSDT", "btc-usdt", " Btc / usdt ", "btc_usdt"])
def test_a_market_is_found_however_it_is_typed(browser, typed):
    assert matches(browser, typed)[0] == "BTC/USDT"
    assert browser.get("/markets/", {"q": typed}).url == "/?account=demo&symbol=BTC%2FUSDT"
    assert "<h1>BTC/USDT</h1>" in browser.get("/", {"symbol": typed}).text


def test_a_page_of_3000_markets_lists_none_and_the_picker_a_dozen(binance, live, browser):
    binance.markets |= {f"C{n}/USDT": ("0.01", "1", "1", "2") for n in range(3000)}

    assert "C17/USDT" not in browser.get("/?account=main").text
    assert matches(browser, "c17", "main")[:2] == ["C17/USDT", "C170/USDT"]
    assert len(matches(browser, "", "main")) == 12
    assert matches(browser, "btc", "main") == ["BTC/USDT", "BTC/BRL", "BTC/TRY", "ETH/BTC"]


def test_favourites_come_first_and_are_the_traders_own(browser, bob, signed_in):
    for _ in range(2):
        page = browser.post("/favourite/?symbol=eth-btc", {"add": ""}, follow=True)
    assert "Remove from favourites" in page.text
    assert matches(browser, "eth") == ["ETH/BTC", "ETH/USDT"]
    assert matches(signed_in(bob), "eth") == ["ETH/USDT", "ETH/BTC"]

    browser.post("/favourite/?symbol=ETH/BTC")
    assert matches(browser, "eth") == ["ETH/USDT", "ETH/BTC"]
    assert browser.post("/favourite/?symbol=X/Y", {"add": ""}).status_code == 422


def test_the_chart_has_the_traders_own_levels_and_fills(alice, bob, browser, clock, no_pacing):
    for desk in (alice, alice, bob):
        desk.place()
    bob.place(price="48000")
    alice.place(price="49000")
    clock.advance(minutes=61)

    hourly = chart(browser, interval="1h")

    assert hourly["candles"][-1][0] - hourly["candles"][-2][0] == 3600
    assert [line["label"] for line in hourly["lines"]] == ["BUY 0.01 limit 49,000"]
    assert hourly["fills"] == [
        {"time": hourly["candles"][-2][0], "side": "buy", "label": "BUY 0.02"}
    ]


def test_open_tabs_share_each_reading_of_a_venue_and_its_failure(live, binance, browser, clock):
    binance.closes["BTC/USDT"] = ["50000"]
    binance.answer(BOOK, HANG_UP)

    def look():
        chart(browser, account="main")
        return words(browser.get("/book/?account=main&symbol=BTC/USDT"))

    assert "did not answer" in look() == look()
    clock.advance(5)
    assert "50,000.00" in look()
    assert (len(binance.calls(BOOK)), len(binance.calls(CANDLES))) == (2, 1)


def test_a_review_and_its_outcome_fit_the_panel(browser):
    review = browser.post("/", TICKET | {"quote_amount": "500"}, headers=PANEL, follow=True)
    assert ("<html" in review.text, "Type BUY 0.01 BTC" in words(review)) == (False, True)

    url = review.request["PATH_INFO"]
    outcome = browser.post(url, {"confirmation": "buy 0.01 btc"}, headers=PANEL, follow=True)

    assert outcome["HX-Retarget"] == "#outcome"
    assert "Filled 0.01 BTC at 50,000.00, for 500.00 USDT" in words(outcome)


@pytest.mark.parametrize(
    ("size", "field", "error"),
    [
        ({}, "quantity", "Enter a quantity or an amount"),
        ({"quantity": "1", "percent": "25"}, "quantity", "in one way"),
        ({"quote_amount": "1e9"}, "quote_amount", "24,850 is free"),
    ],
)
def test_a_bad_size_is_told_at_its_field(browser, size, field, error):
    page = browser.post("/", TICKET | size, headers=PANEL)
    assert page["HX-Retarget"] == "#ticket"
    assert error in re.search(f'id="{field}-error".*', page.text)[0]


@pytest.mark.parametrize(
    ("terms", "quantity"),
    [
        ({"quote_amount": "500"}, "0.01"),
        ({"side": "sell", "order_type": "protect", "percent": "100"}, "0.84"),
        ({"percent": "100"}, "0.49158"),
    ],
)
def test_a_plan_is_sized_like_an_order(browser, terms, quantity):
    browser.post("/", TICKET | {"stop_loss": "49000"} | terms)
    assert Plan.objects.get().confirmation.endswith(f" {quantity} BTC")


def test_the_ticket_of_a_sent_draft_takes_the_next_order_but_not_the_same(alice, browser):
    terms = TICKET | {"quantity": "0.01", "draft": alice.preview(quantity="0.02")["id"]}
    browser.post(browser.post("/", terms).url, {"confirmation": "BUY 0.01 BTC"})

    assert "confirmed this draft already" in browser.post("/", terms, follow=True).text
    page = words(browser.post("/", terms | {"quantity": "0.03"}, follow=True))
    assert ("This is a separate order" in page, "Type BUY 0.03 BTC" in page) == (True, True)


@pytest.mark.parametrize(
    ("terms", "fee"),
    [
        ({}, "0.63 USDT (0.125% taker)"),
        ({"price": "40000"}, "0.32 USDT (0.08% maker)"),
        ({"price": "50100"}, "0.63 USDT (0.125% taker)"),
    ],
)
def test_the_fee_is_at_the_accounts_own_rate_which_is_read_once(live, binance, browser, terms, fee):
    url = f"/orders/{live.preview(**terms)['id']}/fee/"
    assert binance.calls(OTHER) == []
    assert words(browser.get(url)) == words(browser.get(url)) == f"about {fee}"
    assert len(binance.calls(OTHER)) == 1


@pytest.fixture
def kraken(connect, live):
    venue = FakeKraken()
    connect(venue, name="second")
    yield venue
    venue.close()


def test_the_best_account_is_the_best_after_fees_for_this_size(
    live, binance, kraken, browser, clock
):
    kraken.levels["BTC/USDT"] = ([("49900", "9")], [("49950", "0.01"), ("50300", "9")])

    def offers(quantity):
        order = live.preview(quantity=quantity)
        return words(browser.get(f"/orders/{order['id']}/accounts/"))

    assert "second Best 50,012.44 500.12 main 50,062.50 500.63" in offers("0.01")
    assert "main Best 50,062.50 1,001.25 second 50,187.66" in offers("0.02")
    clock.advance(hours=2)
    kraken.taker_fee *= 4
    assert "main Best" in offers("0.01")
    clock.advance(hours=2)
    kraken.answer(OTHER, Answer(503))
    assert ("Best" in (shown := offers("0.01")), "fee, which is not known" in shown) == (
        False,
        True,
    )
    assert binance.calls(CREATE) == kraken.calls(CREATE) == []


def test_only_a_traders_own_coins_have_close_and_protect(alice, browser, office):
    for path in ("/desk/", "/portfolio/"):
        closes = re.findall(r'aria-label="Close (\w+)', browser.get(path).text)
        assert sorted(closes) == ["ADA", "BTC", "ETH", "LINK", "SOL"]
        assert "Close…" not in office.get(path).text

    review = browser.post("/close/?account=demo&symbol=ETH", follow=True)
    assert (Order.objects.get().symbol, "CLOSE 8.2 ETH" in review.text) == ("ETH/USDT", True)


@pytest.mark.parametrize(
    ("terms", "warning"),
    [
        ({"side": "buy", "price": "50500"}, "Demo fills this order at its limit"),
        (
            {
                "side": "sell",
                "price": "49500",
                "order_type": "stop_limit",
                "trigger_price": "49000",
            },
            "does not protect",
        ),
    ],
)
def test_a_review_warns_of_a_limit_that_does_not_do_what_it_seems_to(alice, terms, warning):
    [shown] = alice.preview(**terms)["warnings"]
    assert warning in shown


def test_demo_fires_a_paused_stop_and_a_cancels_review_never_does(alice, officer, browser, track):
    stop = alice.place("sell", order_type="stop_market", trigger_price="49000")
    alice.act(stop, "tracking", enabled=False)
    officer.pin("48000", "48010")

    alice.act(stop, "cancel/preview")
    assert alice.wallet("BTC")[2] == "0.84"
    track(2)
    assert (alice.wallet("BTC")[2], alice.read(stop)["status"]) == ("0.83", "open")

    page = words(browser.post(f"/orders/{stop['id']}/refresh/", follow=True))
    assert ("The stop has fired. Filled" in page, "Paused" in page) == (True, False)


def test_the_warning_of_a_lost_order_goes_once_it_is_found(live, binance, browser, track):
    binance.act_then(CREATE, HANG_UP)
    order = live.preview(price="49000")
    url = browser.post(
        f"/orders/{order['id']}/review/", {"confirmation": order["confirmation"]}
    ).url
    track(1)
    assert "Do not place it again" not in browser.get(url).text


def test_pages_lead_on_from_a_hold_an_expired_order_and_a_change(alice, browser):
    resting = alice.place(price="49000")
    expired = alice.place(price="48000", time_in_force="IOC")

    assert f'href="/orders/{resting["id"]}/"' in browser.get("/wallet/").text
    assert "limit_price=48000&amp;limit_option=IOC" in browser.get(f"/orders/{expired['id']}/").text
    assert "49,990.00 / 50,000.00" in browser.get(f"/orders/{resting['id']}/change/").text


def test_protect_leaves_out_what_other_plans_will_sell(alice, browser):
    alice.start("twap", "sell", "0.05", duration_seconds=600, slices=10)
    terms = {"side": "sell", "order_type": "protect", "percent": "100", "stop_loss": "49000"}
    assert "PROTECT 0.79 BTC" in browser.post("/", TICKET | terms, follow=True).text
