import time
from datetime import timedelta
from functools import partial

import pytest

from orders.venues import pacing
from tests.support.desk import at_once
from tests.support.exchange import ACCOUNT, HANG_UP, MARKETS, Answer

SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)


@pytest.fixture
def waited(database, clock):
    """How long a request that costs a second waits, with a burst of two."""

    def turn(send_by=None, is_cancel=False):
        before = clock.now
        limit = pacing.Limit("venue", SECOND, 2 * SECOND)
        with pacing.after_callers_gap():
            pacing.take_turns([limit], "Venue", send_by, is_cancel=is_cancel)
        return (clock.now - before).total_seconds()

    return turn


def test_requests_run_ahead_by_the_burst_and_then_at_the_rate(waited, clock):
    assert [waited() for _ in range(5)] == [0, 0, 0, 1, 1]
    clock.advance(60)
    assert waited() == 0


def test_reads_that_would_queue_too_long_are_refused_and_an_order_still_gets_through(
    waited, clock, monkeypatch
):
    monkeypatch.setattr(pacing, "sleep", lambda wait: None)
    for _ in range(7):
        waited()
    with pytest.raises(pacing.Busy):
        waited()
    waited(send_by=clock.now + 10 * SECOND)


def test_the_tracker_joins_a_full_queue_only_where_no_order_waits_behind_it(waited, monkeypatch):
    monkeypatch.setattr(pacing, "sleep", (waits := []).append)
    for _ in range(7):
        waited()
    of_reads = pacing.Limit("venue", SECOND, 2 * SECOND, is_only_for_reads=True)

    with pacing.calling_as(pacing.Caller(gap=SECOND)):
        with pytest.raises(pacing.Busy):
            waited()
        pacing.take_turn(of_reads, "Venue")
        assert waits[-1] == 5 * SECOND
        pacing.pause("venue", 6 * SECOND)
        with pytest.raises(pacing.Busy):
            pacing.take_turn(of_reads, "Venue")


def test_an_import_leaves_half_the_burst_to_others(waited):
    with pacing.calling_as(pacing.Caller(is_background=True)):
        assert [waited() for _ in range(4)] == [0, 0, 1, 1]
    assert waited() == 0


def test_the_tracker_leaves_its_gap_between_pages_too(waited):
    with pacing.calling_as(pacing.Caller(gap=3 * SECOND)):
        assert [waited() for _ in range(3)] == [0, 3, 3]


def test_a_pause_doubles_while_429s_keep_coming_and_lets_a_cancel_out(waited, clock):
    pauses = []
    for _ in range(3):
        pacing.pause("venue", None)
        pauses.append(waited())
    assert pauses == [1, 2, 4]
    pacing.pause("venue", MINUTE)
    assert [waited(clock.now + 10 * SECOND, is_cancel=True) for _ in range(2)] == [0, 0]


def test_an_order_waits_out_a_short_pause_and_is_not_sent_in_a_long_one(waited, clock):
    pacing.pause("venue", 3 * SECOND)
    assert waited(clock.now + 10 * SECOND) == 3
    pacing.pause("venue", 9 * SECOND)
    with pytest.raises(pacing.Busy):
        waited(clock.now + 10 * SECOND)


def test_a_queue_that_is_full_of_orders_has_room_for_a_cancel(waited, clock, monkeypatch):
    monkeypatch.setattr(pacing, "sleep", lambda wait: None)
    send_by = clock.now + 10 * SECOND
    for _ in range(11):
        waited(send_by)
    with pytest.raises(pacing.Busy):
        waited(send_by)
    waited(send_by, is_cancel=True)


def test_429s_that_arrive_together_double_the_pause_once(waited):
    for _ in range(4):
        pacing.pause("venue", None)
    assert waited() == 1


def test_a_clock_that_is_set_back_neither_stalls_requests_nor_lowers_a_nonce(waited, clock):
    def nonce():
        with pacing.sole_use_of_key("key", "Venue", None) as number:
            return number

    first, _ = nonce(), waited()
    clock.advance(hours=-1)
    assert (waited(), nonce()) == (0, first + 1)


@pytest.mark.slow
def test_threads_that_wait_for_the_markets_share_one_failed_load(live, binance):
    binance.script(MARKETS, lambda act: time.sleep(2) or HANG_UP, times=9)

    answers = at_once([partial(live.request, "GET", "/accounts/main/balances")] * 8)

    assert {answer.status_code for answer in answers} == {502}
    assert len(binance.calls(MARKETS)) < 8


def test_pages_that_poll_make_no_request_during_a_pause(live, binance, signed_in):
    browser = signed_in(live)
    binance.answer(ACCOUNT, Answer(429, headers={"Retry-After": 120}))
    browser.get("/market/?account=main")
    requests = len(binance.requests)
    assert "limiting requests until" in browser.get("/market/?account=main").text
    assert len(binance.requests) == requests


def test_a_polling_ticket_reads_the_balance_again_only_when_it_may_have_changed(
    live, binance, signed_in, clock
):
    browser = signed_in(live)

    def reads_for_a_poll():
        before = len(binance.calls(ACCOUNT))
        browser.get("/market/?account=main")
        return len(binance.calls(ACCOUNT)) - before

    assert [reads_for_a_poll(), reads_for_a_poll()] == [1, 0]
    clock.advance(1)
    live.place()
    assert [reads_for_a_poll(), reads_for_a_poll()] == [1, 0]
    clock.advance(31)
    assert reads_for_a_poll() == 1


def test_a_venue_is_paused_until_the_last_of_its_own_pauses_ends(database, clock):
    assert pacing.paused_until("coinbase") is None
    pacing.pause("coinbase", MINUTE)
    pacing.pause("coinbase-sandbox", 9 * MINUTE)
    assert pacing.paused_until("coinbase") == clock.now + MINUTE

    pacing.pause("coinbase:a-key", 2 * MINUTE)
    assert pacing.paused_until("coinbase") == clock.now + 2 * MINUTE

    clock.advance(120)
    assert pacing.paused_until("coinbase") is None


def test_a_clock_that_is_set_back_makes_no_pause_longer(database, clock):
    pacing.pause("kraken", MINUTE)
    clock.advance(-3600)
    assert pacing.paused_until("kraken") == clock.now + MINUTE
