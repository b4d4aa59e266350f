import pytest

from sibyl.access.models import Account
from tests.accounts.steps import KEYS, switch_on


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


@pytest.fixture
def mine(connected, alice, office):
    """Alice's API on that account, which an officer has switched on."""
    switch_on(office, connected)
    return alice.on("mine")
