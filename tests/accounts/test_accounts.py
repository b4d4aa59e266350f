import csv
import io

import pytest

from orders.accounts.manage import fingerprint
from orders.ledger import marks
from orders.models import Mark
from sibyl.access.credentials import Credentials, credentials_of, seal
from sibyl.access.models import Account
from sibyl.core.locks import write_lock
from sibyl.core.models import Alert
from tests.accounts.steps import KEYS, switch_on
from tests.support.desk import refusal
from tests.support.exchange import API_KEY, API_SECRET
from tests.support.forms import OpenForm
from tests.support.jobs import run_job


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


def test_the_officer_sees_each_members_own_limits(connected, bob, officer, office):
    connected.members.add(bob.user)
    officer.limit("crypto", trader="bob", max_order_value="777")

    def shows_it(member):
        return ">777 <" in office.get("/accounts/mine/activate/", {"member": member}).text

    assert [shows_it(member) for member in ("", "alice", "bob", "nobody")] == [
        False,
        False,
        True,
        False,
    ]
    assert 'href="?member=bob"' in office.get("/accounts/mine/activate/").text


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
        ({"venue": "nowhere"}, "Choose a venue"),
        ({"venue": "demo"}, "Choose a venue"),
        ({"venue": ""}, "is required"),
        ({"ccxt_id": "mexc"}, "This form has changed"),
        ({"key": "\N{CYRILLIC SMALL LETTER A}bc"}, "API key has a character that no key has (cyr"),
        ({"secret": "a\N{NO-BREAK SPACE}b"}, "secret has a character that no key has (no-break"),
        ({"key": "\N{ZERO WIDTH SPACE}"}, "both the API key and its secret"),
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


@pytest.mark.parametrize(
    ("typed", "venue", "words"),
    [("MEXC", "mexc", "MEXC Global, read-only."), ("Gate-only", "external", "gate-only.")],
)
def test_the_one_venue_field_has_no_default_and_the_reply_names_the_venue(
    browser, typed, venue, words
):
    form = OpenForm(browser.get("/connect/"), having="venue")
    assert form["venue"] == ""

    page = browser.post("/connect/", {"id": "x", "venue": typed, **KEYS}, follow=True)

    assert (Account.objects.get(pk="x").venue, words in page.text) == (venue, True)


@pytest.mark.parametrize("stored_earlier", [False, True])
def test_a_key_pasted_with_invisible_characters_works(connected, browser, stored_earlier):
    pasted = {"key": f"\ufeff{API_KEY}\u200b\xa0", "secret": f"\u200e{API_SECRET}"}
    if stored_earlier:
        with write_lock():
            Account.objects.filter(pk="mine").update(sealed_credentials=seal(Credentials(**pasted)))
    else:
        assert "are replaced" in browser.post("/accounts/mine/keys/", pasted, follow=True).text
    assert "Accepted. Assets held" in browser.post("/accounts/mine/test/").text


@pytest.mark.parametrize("action", ["members", "keys"])
def test_an_account_that_waits_for_an_officer_again_is_still_tracked_and_raises_an_alert(
    mine, bob, browser, office, binance, track, action
):
    order = mine.place(price="49000")

    browser.post(f"/accounts/mine/{action}/", {"members": [bob.user.pk], **KEYS})

    assert "alice changed mine, which takes no" in Alert.objects.latest("pk").title
    assert "until an officer switches it on" in office.get("/desk/").text
    assert refusal(mine.try_preview()) == (409, "account_inactive")
    assert mine.read(order)["next_check_at"]
    [resting] = binance.open_orders()
    binance.add_fill(resting, resting.quantity)
    for _ in range(3):
        track(10)
    assert mine.read(order)["status"] == "filled"
    run_job(marks.JOB)
    assert Mark.objects.get(account="mine", asset="BTC").price


@pytest.mark.parametrize("action", ["deactivate", "remove-keys"])
def test_stopping_the_tracking_of_working_orders_raises_an_alert(mine, browser, action):
    order = mine.place(price="49000")
    browser.post("/accounts/mine/keys/", KEYS)

    browser.post(f"/accounts/mine/{action}/", {"confirmation": "mine"})

    title = "alice stopped the tracking of mine, which has working orders: 1"
    assert Alert.objects.latest("pk").title == title
    browser.post("/accounts/mine/keys/", KEYS)
    assert mine.read(order)["next_check_at"] is None


def test_a_failing_import_can_be_stopped(mine, browser, binance, run_imports):
    assert refusal(mine.request("POST", "/fills/import/stop", {"connection_id": "mine"})) == (
        409,
        "no_import",
    )
    browser.post("/accounts/mine/discovery/", {"enabled": "false"})
    browser.post("/accounts/mine/history/", {"days": 30})
    binance.keys = ("another", "key", "")
    run_imports()
    assert "An import fails" in browser.get("/desk/").text

    page = OpenForm(browser.get("/accounts/mine/"), "csrfmiddlewaretoken", "stop-history").send()

    assert "Stopped before it finished" in page.text
    assert "An import fails" not in browser.get("/desk/").text
    requests = len(binance.requests)
    run_imports(3600)
    assert len(binance.requests) == requests
    assert not mine.post("/fills/import/stop", connection_id="mine")["enabled"]
