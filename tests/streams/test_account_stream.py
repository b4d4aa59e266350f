"""An account's stream, at Binance. tests/venues/test_stream_contract.py covers every venue."""

import threading
from contextlib import closing
from datetime import timedelta
from functools import reduce
from operator import getitem
from urllib.parse import urlsplit

import pytest

from orders.models import Import, PollingState, StoredFunds, Stream
from orders.reconciliation import compare
from orders.streams import accounts
from orders.tracking import wake_ups
from orders.venues import EXCHANGES, pacing
from orders.venues.clients import new_client, new_stream_client
from riskguard.models import Profile
from sibyl.access.models import Account
from sibyl.core.models import Lease
from tests.support.desk import eventually, refusal
from tests.support.exchange import ACCOUNT, CREATE, HANG_UP, LIST, READ
from tests.support.jobs import run_job
from tests.support.streaming import StreamWorker
from tests.venues.fake_gemini import FakeGemini
from tests.venues.fake_kraken import FakeKraken
from tests.venues.steps import state, use_keys


@pytest.fixture
def resting(live, no_pacing, streaming, track):
    order = live.place(price="49000")
    streaming.until_state("live")
    streaming.until(StoredFunds.objects.filter(asked_at__isnull=False, changed_at=None).exists)
    track(1)
    return order


def metrics(client, officer):
    return client.get("/metrics", headers={"Authorization": f"Bearer {officer.token}"}).text


def test_a_message_is_never_a_record(live, binance, resting, streaming, clock):
    event = {
        "e": "executionReport",
        "i": int(binance.orders[0].id),
        "x": "TRADE",
        "X": "FILLED",
        "z": "0.01",
    }
    binance.requests.clear()
    binance.streams.private[0].send({"subscriptionId": 0, "event": event})

    streaming.until(lambda: binance.calls(READ))
    # The read may have lagged behind the message, so the poller soon looks again.
    streaming.stop()
    assert (state(live.read(resting)), live.read(resting)["next_check_at"]) == (
        ("open", "0"),
        clock.after(2),
    )


def test_a_message_that_overtakes_the_orders_reply_still_wakes_a_read(
    live, binance, resting, streaming
):
    def fill_before_the_reply(act):
        answer = act()
        binance.fill()
        return answer

    binance.script(CREATE, fill_before_the_reply)
    order = live.place(price="49001")
    streaming.until(lambda: live.read(order)["status"] == "filled")


def test_a_message_about_an_unknown_order_wakes_its_recovery(
    live, binance, resting, streaming, clock
):
    binance.act_then(CREATE, HANG_UP)
    order = live.place(price="49001")
    waiting = PollingState.objects.filter(pk=order["id"])
    waiting.update(next_check_at=clock.now.replace(hour=13))
    binance.fill()
    streaming.until(waiting.filter(next_check_at=clock.now).exists)


def test_an_outside_order_wakes_discovery(live, binance, resting, streaming, run_imports, clock):
    live.post("/exchange-orders/discovery", connection_id="main", enabled=True)
    run_imports()
    assert Import.objects.get().next_run_at > clock.now
    binance.add_order("ETH/USDT", "buy", "1", "2000")
    streaming.until(Import.objects.filter(next_run_at__lte=clock.now).exists)


def test_a_deposit_wakes_the_comparison_and_a_reading_of_the_funds(
    binance, resting, streaming, clock, monkeypatch
):
    monkeypatch.setattr(accounts, "SAME_CAUSE_SECONDS", 0.1)
    run_job(compare.JOB)
    clock.advance(5)
    binance.deposit("SOL", "3")
    streaming.until(Lease.objects.filter(key="comparisons:main", free_at__lte=clock.now).exists)
    streaming.until(lambda: "SOL" in StoredFunds.objects.get().funds)


def test_a_poll_that_only_overtakes_a_message_is_no_miss(
    live, binance, resting, streaming, monkeypatch
):
    check = accounts.AccountListener.check
    monkeypatch.setattr(accounts.AccountListener, "check", lambda self: None)
    binance.streams.go_silent()
    binance.fill("0.004")
    live.act(resting, "refresh")
    assert str(Stream.objects.get(key="orders:main").unannounced) == resting["id"]

    binance.streams.private[0].is_silent = False
    binance.streams.announce_order(binance.orders[0], binance.fills[0])
    streaming.until(PollingState.objects.filter(announced_at__isnull=False).exists)
    monkeypatch.setattr(accounts.AccountListener, "check", check)

    streaming.until(Stream.objects.filter(key="orders:main", unannounced=None).exists)
    assert (Stream.objects.get(key="orders:main").misses, binance.streams.logins) == (0, [True])


@pytest.mark.parametrize(
    ("frame", "detail"),
    [
        (
            {"subscriptionId": 0, "event": {"e": "eventStreamTerminated"}},
            "The venue ended the stream.",
        ),
        ({"event": {"e": "serverShutdown"}}, "The venue ended the stream."),
        ('{"canary": ', "The venue sent a message that could not be read."),
    ],
)
def test_a_last_or_garbled_frame_ends_the_connection(
    binance, resting, streaming, caplog, frame, detail
):
    binance.streams.private[0].send(frame)
    assert streaming.until_state("down").detail == detail
    eventually(lambda: not binance.streams.private)
    assert "canary" not in caplog.text


def test_a_stream_follows_its_accounts_keys_and_state(binance, resting, streaming, settings):
    use_keys("a-wrong-key", "secret", "")
    streaming.until_state("refused")
    use_keys(*binance.keys)
    streaming.until_state("live")
    Account.objects.filter(pk="main").update(is_active=False)
    streaming.until(lambda: not binance.streams.connections)
    assert binance.streams.logins == [True, False, True]


def test_with_streams_off_nothing_connects(live, binance, streaming, settings, client, officer):
    settings.SIBYL_STREAMS = False
    live.place(price="49000")
    assert [job.find_work() for job in streaming.jobs] == [[]] * len(streaming.jobs)
    assert "sibyl_stream_state{" not in metrics(client, officer)


def test_one_of_two_workers_holds_the_stream(binance, resting, streaming):
    second = StreamWorker()
    second.tick()
    second.runner.stop()
    assert binance.streams.logins == [True]


def test_a_stream_whose_worker_is_not_seen_is_not_called_live(
    resting, live, client, officer, signed_in, clock
):
    def shown():
        is_live = 'sibyl_stream_state{kind="orders",name="main",state="live"} 1' in metrics(
            client, officer
        )
        return is_live, "Orders: live" in signed_in(live).get("/desk/").text

    assert shown() == (True, True)
    Stream.objects.update(seen_at=clock.now.replace(hour=11))
    assert shown() == (False, False)


def test_stored_funds_pass_an_order_but_only_fresh_ones_refuse_it(
    live, binance, resting, streaming, officer, clock
):
    streaming.jobs = []
    Profile.objects.update(max_order_value=None, max_daily_value=None, max_daily_exit_value=None)

    def reads_for(act):
        before = len(binance.calls(ACCOUNT))
        return act(), len(binance.calls(ACCOUNT)) - before

    assert reads_for(lambda: live.place("sell", "6", "50100")["status"]) == ("open", 0)
    assert reads_for(lambda: refusal(live.try_preview("sell", "6", "50200"))) == (
        (422, "insufficient_funds"),
        1,
    )
    binance.credit("BTC", "2")
    assert reads_for(lambda: live.preview("sell", "6", "50200")["status"]) == ("preview", 1)
    officer.limit("crypto", trader="alice", check_margin=True)
    assert reads_for(lambda: live.preview("sell", "1", "50200")["status"]) == ("preview", 1)


@pytest.mark.parametrize("fake", [FakeKraken, FakeGemini])
def test_a_streams_nonce_comes_from_the_keys_own_sequence(connect, streaming, fake):
    with closing(fake()) as venue:
        desk = connect(venue)
        # With the clock standing still, the sequence runs ahead of it.
        for _ in range(3):
            desk.get("/accounts/main/balances")
        streaming.until_state("live")
        desk.get("/accounts/main/balances")
        assert venue.refused_nonces == []


def test_a_kraken_key_without_the_permission_is_told_so(connect, streaming):
    with closing(FakeKraken()) as venue:
        venue.permissions.remove("create-ws-token")
        connect(venue)
        assert "permission" in streaming.until_state("refused").detail


@pytest.mark.parametrize(
    ("venue_id", "path", "host"),
    [
        ("binance", ("ws-api", "spot"), "ws-api.binance.com"),
        ("binanceus", ("ws-api", "spot"), "ws-api.binance.us"),
        ("binance-testnet", ("ws-api", "spot"), "ws-api.testnet.binance.vision"),
        ("okx-eea", (), "wseea.okx.com"),
        ("okx-us", (), "wsus.okx.com"),
        ("bybit-eu", ("private", "contract"), "stream.bybit.eu"),
        ("coinbase-sandbox", (), "ws-feed-public.sandbox.exchange.coinbase.com"),
    ],
)
def test_a_key_would_go_only_to_its_own_site(venue_id, path, host):
    """It builds the clients, and connects nowhere."""
    venue = EXCHANGES[venue_id]
    rest_client = new_client(venue.ccxt_id, venue.options, venue.sandbox, "", None)
    rest_client.hostname = venue.hostname or rest_client.hostname
    rest_client.set_markets(
        [{"id": "AB", "symbol": "A/B", "base": "A", "quote": "B", "spot": True}]
    )
    client = new_stream_client(rest_client, venue.options, venue.sandbox, "", venue.stream_dialect)
    url = reduce(getitem, path, client.urls["api"]["ws"])
    assert urlsplit(client.implode_hostname(url)).hostname == host


def test_a_change_that_is_announced_long_before_the_orders_reply_is_still_read(
    live, binance, resting, streaming, monkeypatch
):
    given_up = threading.Event()
    monkeypatch.setattr(accounts.AccountListener, "_discover", lambda self: given_up.set())

    def reply_late(act):
        answer = act()
        binance.fill("0.004")
        given_up.wait(8)
        return answer

    binance.script(CREATE, reply_late)
    order = live.place(price="49001")

    streaming.until(lambda: state(live.read(order)) == ("open", "0.004"))
    assert (given_up.is_set(), Stream.objects.get(key="orders:main").misses) == (True, 0)


def test_a_burst_whose_list_lags_is_soon_read_again(live, binance, no_pacing, track, clock):
    orders = [live.place("buy", "1", str(80 + number), "SOL/USDT") for number in range(8)]
    track(1)
    clock.advance(11)
    wake_ups.wake(
        Account.objects.get(pk="main"), {each["exchange_order_id"]: False for each in orders}
    )
    binance.requests.clear()
    run_job(wake_ups.JOB)

    assert [kind for kind, _ in binance.requests] == [LIST]
    assert {live.read(order)["next_check_at"] for order in orders} == {clock.after(2)}


def test_no_stream_connects_during_a_ban(live, binance, streaming):
    live.preview()
    pacing.pause("binance", timedelta(hours=2))
    assert "limiting requests" in streaming.until_state("down").detail
    assert binance.streams.paths == []


@pytest.mark.parametrize(("status", "code", "seconds"), [(400, -1021, 1), (429, -1003, 300)])
def test_an_error_that_is_not_about_the_key_is_no_refusal(
    live, binance, streaming, clock, status, code, seconds
):
    error = {"status": status, "error": {"code": code, "msg": "Try again."}}
    binance.streams.answer = lambda connection, frame: [error | {"id": frame["id"]}]
    assert streaming.until_state("down").retry_at == clock.now + timedelta(seconds=seconds)


def test_funds_that_are_known_to_have_changed_are_soon_not_used(
    live, binance, resting, streaming, clock
):
    streaming.jobs = []
    binance.withdraw("BTC", "10")
    streaming.until(StoredFunds.objects.filter(changed_at__isnull=False).exists)
    clock.advance(10)
    assert refusal(live.try_preview("sell", "0.01", "50100")) == (422, "insufficient_funds")
