import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest
from django.db import IntegrityError, connection
from django.db.models.signals import pre_delete
from django.utils import timezone

from orders.accounts.manage import fingerprint
from orders.ledger import marks
from orders.models import Mark, RestoreHold
from sibyl.access.models import Account
from sibyl.core.locks import quick_write
from sibyl.core.models import Alert, AuditEvent
from tests.accounts.steps import KEYS, switch_on
from tests.support.desk import at_once, refusal
from tests.support.exchange import CREATE, HANG_UP
from tests.support.jobs import run_job


def do(browser, action, account="mine"):
    return browser.post(
        f"/accounts/{account}/{action}/", {"confirmation": account}, follow=True
    ).text


def stored():
    return Account.objects.get(pk="mine")


@pytest.fixture
def settle(track):
    def run():
        for _ in range(10):
            track(60)

    return run


def test_a_price_that_is_stored_during_the_deletion_does_not_stop_it(connected, browser):
    def store_a_price():
        with suppress(IntegrityError), quick_write("marks:mine"):
            Mark.objects.create(account_id="mine", asset="BTC", tried_at=timezone.now())

    def meanwhile(**signal):
        wait([elsewhere.submit(at_once, [store_a_price])], timeout=0.5)

    pre_delete.connect(meanwhile, Account)
    try:
        with ThreadPoolExecutor(1) as elsewhere:
            assert "mine is deleted" in do(browser, "delete")
    finally:
        pre_delete.disconnect(meanwhile, Account)
    assert not Mark.objects.filter(account="mine").exists()


def test_a_deletion_waits_for_prices_that_are_half_stored(connected, browser):
    Mark.objects.create(account_id="mine", asset="BTC", tried_at=timezone.now())
    has_begun = threading.Event()

    def store_two_prices():
        with quick_write("marks:mine"):
            Mark.objects.filter(account="mine").update(tried_at=timezone.now())
            Mark.objects.create(account_id="mine", asset="ETH", tried_at=timezone.now())
            has_begun.set()
            time.sleep(0.7)

    with ThreadPoolExecutor(1) as elsewhere:
        stored = elsewhere.submit(at_once, [store_two_prices])
        assert has_begun.wait(30)
        assert "mine is deleted" in do(browser, "delete")
        stored.result()
    assert not Mark.objects.filter(account="mine").exists()


def a_refused_deletion_does_not_wait_for_prices(mine, browser):
    mine.preview()
    with ThreadPoolExecutor(1) as elsewhere, quick_write("marks:mine"):
        asked = elsewhere.submit(at_once, [lambda: do(browser, "delete")])
        assert "can only be archived" in asked.result(10)[0]


# SQLite has one writer at a time.
if connection.vendor == "postgresql":
    test_a_refused_deletion_does_not_wait_for_prices = a_refused_deletion_does_not_wait_for_prices


def test_an_account_with_no_history_is_deleted_and_its_name_is_free(connected, browser):
    browser.post("/accounts/mine/history/", {"days": 30})
    assert "Type mine to delete it" in browser.post("/accounts/mine/delete/", follow=True).text

    assert "mine is deleted" in do(browser, "delete")

    assert "health-mine" not in browser.get("/desk/").text
    assert AuditEvent.objects.get(kind="account_deleted").actor == "alice"
    browser.post("/connect/", {"id": "mine", "venue": "kraken", **KEYS})
    assert stored().venue == "kraken"


@pytest.mark.parametrize("history", ["a draft", "a freeze", "a limit"])
def test_an_account_with_any_history_is_not_deleted(mine, browser, officer, history):
    match history:
        case "a draft":
            mine.preview()
        case "a freeze":
            officer.freeze(connection_id="mine")
        case "a limit":
            officer.limit("crypto", connection_id="mine", max_order_value="5")

    assert "can only be archived" in do(browser, "delete")
    assert stored().assignment


@pytest.mark.parametrize("action", ["delete", "archive"])
def test_who_and_what_cannot_be_deleted_or_archived(connected, bob, office, signed_in, action):
    connected.members.add(bob.user)
    assert "Only an officer, or whoever connected it" in do(signed_in(bob), action)
    assert "Demo cannot be" in do(office, action, "demo")
    RestoreHold.objects.create(account=connected, since=timezone.now())
    assert "must compare it" in do(office, action)
    assert Account.objects.filter(is_archived=False).count() == 2


@pytest.mark.parametrize("status", ["open", "unknown", "awaiting_approval"])
def test_an_account_with_working_orders_is_not_archived(mine, browser, officer, binance, status):
    if status == "unknown":
        binance.act_then(CREATE, HANG_UP)
    if status == "awaiting_approval":
        officer.limit("crypto", trader="alice", approval_above="1")
    assert mine.place(price="49000")["status"] == status
    do(browser, "deactivate")

    assert "has working orders: 1" in do(browser, "archive")
    assert not stored().is_archived


def test_an_archived_account_is_out_of_sight_keeps_its_history_and_can_return(
    mine, browser, office, settle
):
    order = mine.cancel(mine.place(price="49000"))
    assert "still reading" in do(browser, "archive")
    settle()
    mine.post("/exchange-orders/discovery", connection_id="mine", enabled=True)

    assert "mine is archived" in do(browser, "archive")

    run_job(marks.JOB)
    for path in ("/", "/wallet/", "/limits/"):
        assert "?account=mine" not in browser.get(path).text
    assert "health-mine" not in browser.get("/desk/").text
    assert "mine is inactive" not in office.get("/admin/").text
    assert [row["is_archived"] for row in mine.get("/accounts")] == [False, True]
    assert not mine.get("/accounts/mine/imports")[0]["enabled"]
    assert refusal(mine.request("POST", "/fills/import", {"connection_id": "mine"}))[0] == 409
    assert mine.read(order)["status"] == "canceled"
    office.post("/accounts/mine/activate/", {"seen": fingerprint(stored())})
    assert refusal(mine.try_preview()) == (409, "account_inactive")

    do(browser, "unarchive")
    assert refusal(mine.try_preview()) == (409, "account_inactive")
    switch_on(office, stored())
    assert mine.place()["status"] == "filled"


def test_positions_on_an_archived_account_are_warned_of_and_stay_on_the_desk(mine, browser, settle):
    mine.place()
    settle()
    assert "It still holds BRL, BTC, ETH, TRY, USDT." in browser.get("/accounts/mine/").text

    do(browser, "archive")

    assert "which still holds assets" in Alert.objects.latest("pk").title
    assert "No current price for BRL, BTC" in browser.get("/desk/").text
    run_job(marks.JOB)
    desk = browser.get("/desk/")
    assert (desk.context["tab"].key, "health-mine" in desk.text) == ("crypto:live", False)
