import csv
import io

import pytest

from orders.accounts.manage import fingerprint
from sibyl.access.credentials import credentials_of
from sibyl.access.models import Account
from tests.support.desk import refusal
from tests.support.exchange import API_KEY, API_SECRET

KEYS = {"key": API_KEY, "secret": API_SECRET}


@pytest.fixture
def browser(alice, signed_in):
    return signed_in(alice)


@pytest.fixture
def connected(browser, binance, settings):
    """Alice has connected the account `mine` in the browser."""
    settings.SIBYL_VENUE_URLS = {"binance": binance.url}
    settings.SIBYL_ALLOW_LIVE_TRADING = True
    browser.post("/connect/", {"id": "Mine", "venue": "binance", **KEYS})
    return Account.objects.get(pk="mine")


def switch_on(client, account):
    seen = client.get("/accounts/mine/activate/").context["seen"]
    client.post("/accounts/mine/activate/", {"seen": seen})
    account.refresh_from_db()


def test_a_live_account_waits_until_an_officer_has_seen_its_limits(
    connected, alice, browser, office
):
    assert refusal(alice.on("mine").try_preview()) == (409, "account_inactive")
    assert (
        browser.post("/accounts/mine/activate/", {"seen": fingerprint(connected)}).status_code
        == 403
    )
    assert "The account mine is inactive" in office.get("/admin/").text
    assert "20,000" in office.get("/accounts/mine/activate/").text
    assert "Look again" in office.post("/accounts/mine/activate/", {"seen": "earlier"}).text

    switch_on(office, connected)

    assert alice.on("mine").place()["status"] == "filled"


def test_keys_are_never_shown_again_not_even_in_a_refused_form(connected, browser):
    again = browser.post("/connect/", {"id": "mine", "venue": "binance", **KEYS})
    assert "exists already" in again.text
    for page in (again, browser.get("/accounts/mine/"), browser.post("/accounts/mine/test/")):
        for secret in (API_KEY, API_SECRET, connected.sealed_credentials):
            assert secret not in page.text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"id": "a b"}, "only letters"),
        ({"secret": ""}, "both the API key and its secret"),
        ({"venue": "", "ccxt_id": "nowhere"}, "Choose a venue"),
    ],
)
def test_a_bad_connection_is_refused(browser, fields, words):
    assert words in browser.post("/connect/", {"id": "x", "venue": "binance", **KEYS} | fields).text
    assert Account.objects.count() == 1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda venue: None, "Accepted. Assets held: 5."),
        (lambda venue: setattr(venue, "keys", ("another", "key", "")), "the key is wrong"),
        (lambda venue: venue.key.update(enableSpotAndMarginTrading=False), "permission to trade"),
        (lambda venue: venue.key.update(enableWithdrawals=True), "may withdraw"),
        (lambda venue: setattr(venue, "clock_ahead", 7), "clock is about 7 s behind"),
        (lambda venue: venue.close(), "Binance did not answer."),
    ],
)
def test_the_connection_test_names_the_fault_and_only_reads(
    connected, browser, binance, spoil, words
):
    spoil(binance)
    assert words in browser.post("/accounts/mine/test/").text
    assert {request.method for _, request in binance.requests} <= {"GET"}


@pytest.mark.parametrize("action", ["members", "keys"])
def test_a_traders_change_to_a_live_account_needs_an_officer_again(
    connected, bob, browser, office, action
):
    switch_on(office, connected)
    browser.post(f"/accounts/mine/{action}/", {"members": [bob.user.pk], **KEYS})
    connected.refresh_from_db()
    assert (connected.is_active, connected.members.filter(username="alice").exists()) == (
        False,
        True,
    )


def test_only_its_connector_or_an_officer_manages_an_account(connected, bob, office, signed_in):
    stranger = signed_in(bob)
    assert stranger.post("/accounts/mine/deactivate/").status_code == 404
    office.post("/accounts/mine/members/", {"members": [bob.user.pk]})
    switch_on(office, connected)

    for action in ("deactivate", "remove-keys", "members", "keys"):
        page = stranger.post(
            f"/accounts/mine/{action}/", {"confirmation": "mine", **KEYS}, follow=True
        )
        assert "Only an officer, or whoever connected it" in page.text
    connected.refresh_from_db()
    assert (connected.is_active, credentials_of(connected).key) == (True, API_KEY)


def test_removing_the_keys_needs_the_name_and_keeps_the_records(connected, alice, browser, office):
    switch_on(office, connected)
    order = alice.on("mine").place(price="49000")
    browser.post("/accounts/mine/remove-keys/", {"confirmation": "yes"})
    assert alice.act(order, "refresh")["status"] == "open"

    browser.post("/accounts/mine/remove-keys/", {"confirmation": "MINE"})

    assert refusal(alice.try_act(order, "refresh")) == (409, "no_credentials")
    assert alice.read(order)["status"] == "open"


def test_history_is_filtered_and_exported(alice, live, bob, browser, binance, clock):
    alice.place("sell")
    bob.place()
    clock.advance(hours=11, minutes=59)
    live.place("buy", "200", symbol="DOGE/USDT")

    def exported(query):
        content = b"".join(browser.get(f"/history/fills.csv?{query}").streaming_content)
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))

    assert [row["account"] for row in exported("until=2026-03-10")] == ["main", "demo"]
    [row] = exported("connection_id=main&symbol=doge-usdt&side=buy&since=2026-03-10")
    assert [row[name] for name in ("quantity", "price", "fee", "trader")] == [
        "200",
        "0.1",
        "0.0075",
        "alice",
    ]
    assert exported("since=2026-03-11") == []
    assert browser.get("/history/fills.csv?since=01/02/2026").status_code == 422


def test_testing_an_account_whose_keys_cannot_be_read_lists_the_steps(connected, browser):
    Account.objects.update(sealed_credentials="sealed-under-another-key")
    assert browser.post("/accounts/mine/test/").context["steps"][-1].title == "Key"
