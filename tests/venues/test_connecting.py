"""Which host an account reaches, what it tells the venue, and what an import leaves out."""

from urllib.parse import urlsplit

import pytest

from orders.accounts.connection_test import try_reads
from orders.venues import EXCHANGES, catalogs
from sibyl.access.models import Account
from tests.support.exchange import CREATE


@pytest.mark.parametrize(
    ("venue_id", "host"),
    [
        ("okx", "www.okx.com"),
        ("okx-eea", "eea.okx.com"),
        ("bybit", "api.bybit.com"),
        ("bybit-nl", "api.bybit.nl"),
        ("bybit-jp", "api.manepa.jp"),
    ],
)
def test_a_regional_site_has_its_own_host(venue_id, host):
    client = EXCHANGES[venue_id](Account(id="main", venue=venue_id), None)._new_client(None)
    assert urlsplit(client.sign("time", ["public"])["url"]).hostname == host


@pytest.mark.parametrize(
    ("venue", "site"), [("okx", "okx-us"), ("bybit", "bybit-tr")], indirect=["venue"]
)
def test_a_regional_site_trades_like_the_main_one(connect, venue, site):
    desk = connect(venue, site)
    assert desk.cancel(desk.place(price="49000"))["status"] == "canceled"


@pytest.mark.parametrize("venue", ["bybit", "kucoin"], indirect=True)
def test_an_order_names_no_broker(venue, resting):
    [headers] = [str(sent.headers).lower() for kind, sent in venue.requests if kind == CREATE]
    assert not [word for word in ("ccxt", "referer", "partner") if word in headers]


@pytest.mark.parametrize(
    ("venue", "can_see"),
    [("binance", True), ("binanceus", False), ("bitstamp", False)],
    indirect=["venue"],
)
def test_a_key_check_says_if_it_cannot_see_withdrawal_rights(reader, venue, can_see):
    [words] = [step.words for step in try_reads(reader) if step.title == "Permissions"]
    assert ("no fault" in words, "cannot see" in words) == (can_see, not can_see)


@pytest.mark.parametrize("venue", ["bybit", "kraken", "bitstamp", "gemini"], indirect=True)
def test_a_fill_in_a_delisted_market_is_counted_as_left_out(desk, venue, run_imports):
    for symbol in ("GONE/USDT", "ETH/USDT"):
        venue.add_fill(venue.add_order(symbol, "buy", "1", "2000"), "1")

    desk.post("/fills/import", connection_id="main", days=1)
    run_imports(1)

    [job] = desk.get("/accounts/main/imports")
    assert (job["fills_added"], job["rows_left_out"], job["last_error"]) == (1, 1, None)


@pytest.mark.parametrize("venue", ["binance"], indirect=True)
def test_a_market_that_is_delisted_during_an_import_is_named(desk, venue, run_imports):
    desk.post("/fills/import", connection_id="main", days=1)
    run_imports(turns=1)
    del venue.markets["ETH/USDT"]
    catalogs._shelves.clear()

    run_imports()

    assert desk.get("/accounts/main/imports")[0]["markets_left_out"] == ["ETH/USDT"]
