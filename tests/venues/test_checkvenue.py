import io
import re
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from orders.models import Order, RateLimitBucket
from orders.venues.exchanges.kraken import Kraken
from tests.support.exchange import CANCEL, CREATE


@pytest.fixture
def checkvenue(live, monkeypatch, capsys):
    def run(*typed):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        try:
            call_command("checkvenue", "main")
        except CommandError as error:
            return capsys.readouterr().out + str(error)
        return capsys.readouterr().out

    return run


def test_checkvenue_places_and_cancels_one_small_far_off_order(desk, venue, monkeypatch):
    output = io.StringIO()
    monkeypatch.setattr(
        "builtins.input", lambda: re.findall("Type (.*?) to ", output.getvalue())[-1]
    )

    call_command("checkvenue", "main", stdout=output)

    order = Order.objects.get()
    assert (order.status, order.limit_price, order.notional < 12) == (
        "canceled",
        Decimal("42491.5"),
        True,
    )
    assert (len(venue.calls(CREATE)), venue.open_orders()) == (1, [])
    for step in (
        "Key",
        "Open orders",
        "Fills",
        "Place",
        "Find by client id",
        "Cancel",
        "Reconcile",
    ):
        assert f"ok     {step}." in output.getvalue()


def test_checkvenue_sends_nothing_without_consent(checkvenue, binance, settings):
    assert "No order was sent." in checkvenue()
    assert "That is not the phrase" in checkvenue("yes")
    settings.SIBYL_ALLOW_LIVE_TRADING = False
    assert "set SIBYL_ALLOW_LIVE_TRADING" in checkvenue("BUY 0.00013 BTC ON MAIN")
    assert not binance.calls(CREATE)


def test_checkvenue_goes_through_the_gate(checkvenue, binance, officer):
    officer.freeze()
    assert "FAILED Risk gate" in checkvenue("BUY 0.00013 BTC ON MAIN")
    assert not binance.calls(CREATE)


def test_checkvenue_says_when_it_leaves_an_order_live(checkvenue, binance):
    assert "The order is open, and may be live" in checkvenue("BUY 0.00013 BTC ON MAIN")
    assert not binance.calls(CANCEL)


def test_checkvenue_asks_again_after_a_typo(checkvenue):
    assert "ok     Cancel." in checkvenue("BUY 0.00013 BTC ON MAIN", "CANCLE", "CANCEL BTC/USDT")


def test_checkvenue_leaves_no_order_for_an_officer_to_approve(checkvenue, officer):
    officer.limit("crypto", trader="alice", approval_above="1")
    output = checkvenue("BUY 0.00013 BTC ON MAIN")
    assert Order.objects.get().status == "preview"
    assert "FAILED Risk gate. It would wait for an officer" in output


def test_checkvenue_names_a_market_that_does_not_exist(live):
    with pytest.raises(CommandError, match="no active spot market FOO/BAR"):
        call_command("checkvenue", "main", "--symbol", "FOO/BAR")


@pytest.mark.parametrize("venue", ["kraken"], indirect=True)
def test_checkvenue_waits_its_turn_behind_a_running_server(desk, venue, monkeypatch, capsys):
    real_search = Kraken.search

    def search_behind_the_tracker(self, order):
        for bucket in RateLimitBucket.objects.filter(key__startswith="kraken:"):
            bucket.spent_until = timezone.now() + Kraken.burst + timedelta(seconds=20)
            bucket.save()
        return real_search(self, order)

    monkeypatch.setattr(Kraken, "search", search_behind_the_tracker)
    monkeypatch.setattr(
        "builtins.input", lambda: re.findall("Type (.*?) to ", capsys.readouterr().out)[-1]
    )

    call_command("checkvenue", "main")

    assert "ok     Reconcile." in capsys.readouterr().out
