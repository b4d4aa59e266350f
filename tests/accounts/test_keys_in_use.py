import pytest

from orders.accounts.manage import add_account, remove_keys, replace_keys
from orders.accounts.retire import archive
from sibyl.access.credentials import Credentials, credentials_of
from sibyl.access.models import Account
from sibyl.core.errors import Conflict
from tests.accounts.steps import KEYS


def connect(name, venue="binance", key=KEYS["key"], actor="test"):
    terms = {"members": ["alice"], "profile": "crypto", "actor": actor}
    keys = Credentials(key, f"secret-of-{name}", "phrase")
    return add_account(account_id=name, venue=venue, credentials=keys, **terms)


def test_the_same_key_cannot_be_connected_twice(connected, browser):
    pasted = KEYS | {"key": f" {KEYS['key']}\u200b"}
    page = browser.post("/connect/", {"id": "again", "venue": "binance", **pasted})
    assert "The account mine already uses this API key" in page.text
    assert not Account.objects.filter(pk="again").exists()


def test_the_other_account_is_named_only_to_those_who_may_see_it(alice, bob, officer):
    connect("first")
    for desk, holder in [(alice, "The account first"), (officer, "first"), (bob, "^Another")]:
        with pytest.raises(Conflict, match=holder) as refused:
            connect("second", actor=desk.user)
    assert (refused.value.status, refused.value.code) == (409, "keys_in_use")


def test_an_account_can_be_given_its_own_key_again_but_not_anothers(alice):
    first, second = connect("first"), connect("second", key="other")
    replace_keys(account=first, credentials=Credentials(**KEYS), actor="test")
    with pytest.raises(Conflict, match="first already uses"):
        replace_keys(account=second, credentials=Credentials(**KEYS), actor="test")
    assert credentials_of(Account.objects.get(pk="second")).key == "other"


def test_an_archived_account_holds_its_key_until_that_is_removed(alice):
    first = connect("first")
    archive(account=first, actor="test")
    with pytest.raises(Conflict, match="archived account first"):
        connect("second")
    remove_keys(account=first, actor="test")
    connect("second")


def test_regional_sites_count_as_one_exchange(alice):
    connect("first", "okx")
    connect("elsewhere", "kucoin")
    with pytest.raises(Conflict, match="first already uses"):
        connect("second", "okx-eea")


def test_keys_that_cannot_be_decrypted_are_skipped(alice):
    connect("first")
    Account.objects.filter(pk="first").update(sealed_credentials="unreadable")
    connect("second")
