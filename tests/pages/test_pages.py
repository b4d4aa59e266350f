import re

import pytest
from django.test import Client

from orders.models import Order
from orders.tracking import heartbeat
from riskguard.policy.freezes import impose
from sibyl.access.users import SHELL, add_user, password_path
from tests.support.desk import verdict
from tests.support.exchange import CREATE, HANG_UP, MARKETS, READ, Answer

TICKET = {"symbol": "BTC/USDT", "side": "buy", "order_type": "market", "review": ""}


def place_in_browser(browser, phrase, **terms):
    review = browser.post("/", TICKET | terms).url
    return browser.post(review, {"confirmation": phrase}, follow=True)


def test_a_password_link_works_once(database, client):
    link = password_path(add_user("Carol", ["trader"]))
    form = client.get(link).url
    password = {"new_password1": "a long enough one", "new_password2": "a long enough one"}

    assert "New order" in client.post(form, password, follow=True).text
    assert "no longer works" in Client().get(link, follow=True).text
    signed_in = Client().post("/sign-in/", {"username": "CAROL", "password": "a long enough one"})
    assert signed_in.url == "/"


def test_adding_a_user_again_ends_their_sessions(browser):
    add_user("alice", [])
    assert browser.get("/").url.startswith("/sign-in/")


@pytest.mark.parametrize("path", ["/", "/orders/", "/orders/example/", "/wallet/", "/admin/"])
def test_a_stranger_is_sent_to_sign_in(database, client, path):
    assert client.get(path, follow=True).request["PATH_INFO"] == "/sign-in/"


def test_a_poll_after_signing_out_reloads_the_page(database, client):
    assert client.get("/orders/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_a_form_needs_its_csrf_token(alice):
    client = Client(enforce_csrf_checks=True)
    client.force_login(alice.user)
    assert client.post("/", TICKET | {"quantity": "0.01"}).status_code == 403


def test_the_ticket_shows_the_market_the_funds_and_what_is_left(alice, browser):
    alice.place(price="49000")
    page = browser.get("/").text
    for figure in ("49,990.00", "50,000.00", "24,359.51", "0.00001", "99,510.00", ">199<", ">49<"):
        assert figure in page


def test_an_ambiguous_amount_gets_a_message_and_stays_in_the_form(browser):
    page = browser.post("/", TICKET | {"quantity": "1,000"})
    assert "could mean 1000 or 1." in page.text
    assert 'value="1,000"' in page.text
    assert not Order.objects.exists()


def test_amounts_may_be_typed_with_other_separators(browser):
    terms = {"order_type": "limit", "quantity": "0,01", "limit_price": "49 000,50"}
    page = place_in_browser(browser, "buy 0.01 btc", **terms)
    assert "at 49,000.50 USDT or less" in page.text


def test_a_wrong_phrase_keeps_the_review_and_a_late_one_offers_another(browser, clock):
    review = browser.post("/", TICKET | {"quantity": "0.01"}).url
    assert "That is not the phrase" in browser.post(review, {"confirmation": "yes"}).text
    clock.advance(60)
    late = browser.post(review, {"confirmation": "BUY 0.01 BTC"}, follow=True)
    assert "Review it again" in late.text


def test_a_person_may_exit_beyond_the_days_allowance_for_tokens(alice, browser, officer):
    alice.place()
    officer.limit(trader="alice", max_orders_per_day=1, max_daily_exit_value="100")

    assert verdict(alice.place("sell")) == "daily_order_limit"
    place_in_browser(browser, "SELL 0.01 BTC", side="sell", quantity="0.01")

    assert (alice.used_today(), alice.status()["daily_exit_value"]) == ((2, "1009.899"), "0")


def test_a_live_account_is_marked_and_tiny_prices_have_no_exponent(live, browser):
    order = live.preview("buy", "50000000", "0.00000017", "PEPE/USDT")
    page = browser.get(f"/orders/{order['id']}/review/").text
    for words in ("<title>LIVE", "real money", "Send LIVE order", "at 0.00000017 USDT"):
        assert words in page
    assert not re.search(r"\dE-\d", page)


def test_the_ticket_says_why_it_has_no_market(live, binance, browser):
    binance.answer(MARKETS, HANG_UP)
    assert "Binance did not answer." in browser.get("/?account=main").text
    assert "no active spot market X/Y" in browser.get("/?symbol=x/y").text


def test_an_unknown_order_warns_against_placing_it_again(live, binance, browser):
    binance.act_then(CREATE, HANG_UP)
    url = f"/orders/{live.place()['id']}/"
    assert "Do not place it again" in browser.get(url).text
    assert "Found at the venue" in browser.post(f"{url}refresh/", follow=True).text


def test_a_failed_read_offers_a_stale_cancel_review(live, binance, browser):
    url = f"/orders/{live.place(price='49000')['id']}/cancel/"
    binance.answer(READ, Answer(503), times=2)
    assert "Review on stale figures" in browser.post(url).text
    assert "Stale." in browser.post(url, {"allow_stale": ""}, follow=True).text


def test_the_monitor_pages_and_keeps_its_filters(alice, browser, no_pacing):
    assert "Place one on Demo" in browser.get("/orders/").text
    for _ in range(26):
        alice.place(quantity="0.001")

    first = browser.get("/orders/?status=filled").text
    assert first.count('<tr id="order-') == 25
    assert "?status=filled&amp;page=2" in first
    assert browser.get("/orders/?status=filled&page=2").text.count('<tr id="order-') == 1
    assert "No order matches" in browser.get("/orders/?status=open").text


def test_the_example_views_buttons_are_disabled(browser):
    table = browser.get("/orders/example/").text.split("<tbody>")[1].split("</tbody>")[0]
    buttons = re.findall("<button[^>]*>", table)
    assert buttons
    assert all(" disabled" in button for button in buttons)


def test_another_traders_order_is_a_404(alice, bob, signed_in):
    url, client = f"/orders/{alice.place(price='49000')['id']}/", signed_in(bob)
    assert client.get(url).status_code == 404
    for action in ("review", "refresh", "tracking", "cancel"):
        assert client.post(f"{url}{action}/").status_code == 404


def test_a_freezes_reason_stays_text(alice, officer, browser):
    officer.freeze("<script>alert(1)</script>")
    for path in ("/", "/orders/", f"/orders/{alice.place()['id']}/"):
        page = browser.get(path).text
        assert "&lt;script&gt;alert" in page
        assert "<script>alert" not in page


def test_a_freeze_from_the_shell_names_its_author_plainly(browser):
    impose(author=SHELL, reason="A drill")
    assert "“A drill”, by (shell)." in browser.get("/").text


def test_pages_say_when_no_tracker_has_run_for_15_seconds(browser, office, clock):
    heartbeat.beat()
    clock.advance(15)
    assert "Tracking is late" not in browser.get("/").text
    clock.advance(1)
    for page in (browser.get("/"), browser.get("/tracking/"), office.get("/admin/")):
        assert "Tracking is late" in page.text
