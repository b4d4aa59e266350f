"""Exchanges that only ccxt knows."""

import io

import pytest
from django.core.management import call_command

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
