"""Exchanges that only ccxt knows."""

import io

import pytest
from django.core.management import call_command

from orders.accounts.manage import check_new_account
from sibyl.core.errors import Invalid
from tests.venues.steps import try_balances


@pytest.mark.parametrize("venue", ["coinbase-sandbox"], indirect=True)
def test_an_exchange_that_signs_with_the_time_in_seconds_is_read(connect, venue):
    desk = connect(venue, "coinbaseexchange")
    assert try_balances(desk).json().get("balances") == venue.balances


@pytest.mark.parametrize(("ccxt_id", "takes_orders"), [("kraken", True), ("bitvavo", False)])
def test_addaccount_says_whether_orders_can_reach_it(alice, monkeypatch, ccxt_id, takes_orders):
    monkeypatch.setenv("SIBYL_API_KEY", "a-key")
    monkeypatch.setenv("SIBYL_API_SECRET", "a-secret")
    output = io.StringIO()

    call_command("addaccount", "main", "--venue", ccxt_id, "--member", "alice", stdout=output)

    last = output.getvalue().splitlines()[-1]
    assert last.startswith("Orders reach it" if takes_orders else "Sibyl only reads it")


@pytest.mark.parametrize(
    ("ccxt_id", "reason"),
    [
        ("krakenfutures", "no spot"),
        ("hyperliquid", "other credentials"),
        ("alpaca", "only to a key"),
    ],
)
def test_an_exchange_that_could_never_be_read_is_refused_by_name(alice, ccxt_id, reason):
    with pytest.raises(Invalid, match=f"{ccxt_id}: .*{reason}") as refused:
        check_new_account("main", ccxt_id, ["alice"])
    assert (refused.value.code, refused.value.field) == ("unknown_venue", "venue")
