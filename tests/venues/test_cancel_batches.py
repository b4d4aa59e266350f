"""A kill at the venues that cancel several orders in one request."""

from datetime import timedelta
from decimal import Decimal

import pytest

from orders.controls import kill_worker
from orders.execution.timeouts import ABANDONED_AFTER, apply_timeouts
from orders.models import Cancellation, KillTarget, Order
from orders.venues import EXCHANGES, pacing
from orders.venues.errors import NotSent, RateLimited
from orders.venues.types import VenueOrder
from tests.support.exchange import CANCEL, HANG_UP, READ, Answer
from tests.support.kills import counts, rest, switch
from tests.venues.conftest import MAIN_SITES
from tests.venues.steps import GARBAGE

VENUES = [name for name in MAIN_SITES if EXCHANGES[name].cancel_batch_size > 1]
WINDOW = timedelta(seconds=10)


def cancel_states():
    return list(Order.objects.order_by("limit_price").values_list("cancel_state", flat=True))


def placed_there(venue, clock, count, symbol="SOL/USDT"):
    orders = [venue.add_order(symbol, "buy", "1", "80") for _ in range(count)]
    return [VenueOrder("", o.id, symbol, "buy", Decimal(1), Decimal(80), clock.now) for o in orders]


def finish(officer, kill, track, work):
    for _ in range(20):
        if not counts(officer, kill)[1]:
            track(10)
            work()
    return counts(officer, kill)


def test_one_request_cancels_orders_in_several_markets(desk, venue, officer, work, track):
    rest(desk)
    desk.place("buy", "1", "2400", "ETH/USDT")
    elsewhere = venue.add_order("SOL/USDT", "buy", "1", "70")
    kill = switch(officer)

    work()

    assert (len(venue.calls(CANCEL)), venue.open_orders()) == (1, [elsewhere])
    assert cancel_states() == ["requested"] * 4
    # An acknowledgment does not prove that an order has ended.
    assert "canceled" not in counts(officer, kill)[0]
    assert finish(officer, kill, track, work) == ({"canceled": 4}, True)
    assert len(venue.calls(CANCEL)) == 1


def test_an_order_that_two_kills_target_is_in_the_batch_once(desk, venue, officer, work):
    rest(desk)
    switch(officer)
    switch(officer, symbol="SOL/USDT")

    work()

    assert (Cancellation.objects.count(), venue.open_orders()) == (3, [])


def test_an_order_that_has_filled_is_not_taken_for_canceled(desk, venue, officer, work, track):
    rest(desk)
    kill = switch(officer)
    venue.fill(index=1)

    work()

    # Kraken's reply has only a count.
    others = "unknown" if venue.venue == "kraken" else "requested"
    assert (cancel_states(), venue.open_orders()) == ([others, "unknown", others], [])
    assert finish(officer, kill, track, work) == ({"canceled": 2, "filled": 1}, True)


@pytest.mark.parametrize("answer", [HANG_UP, Answer(404, b"Gone"), *GARBAGE[1:3]])
def test_after_a_batch_fails_each_order_is_canceled_alone_and_unread(
    desk, venue, officer, work, answer
):
    rest(desk)
    venue.answer(CANCEL, answer)
    switch(officer)
    reads = len(venue.calls(READ))

    work()
    assert (cancel_states(), len(venue.open_orders())) == (["unknown"] * 3, 3)
    work(1)

    assert (len(venue.calls(CANCEL)), len(venue.calls(READ))) == (1 + 3, reads)
    assert venue.open_orders() == []


def test_a_batch_whose_reply_is_lost_still_ends_clear(desk, venue, officer, work, track):
    rest(desk)
    venue.act_then(CANCEL, HANG_UP)
    kill = switch(officer)

    work()

    assert counts(officer, kill) == ({"unknown": 3}, False)
    assert finish(officer, kill, track, work) == ({"canceled": 3}, True)


def test_a_batch_that_a_crash_kept_from_leaving_is_canceled_later(
    desk, venue, officer, work, clock, monkeypatch
):
    rest(desk)
    switch(officer)
    with monkeypatch.context() as patch:
        patch.setattr(kill_worker, "_send_together", lambda *arguments: None)
        work()
    clock.advance(ABANDONED_AFTER.total_seconds())
    assert len(venue.open_orders()) == 3

    apply_timeouts()
    work()

    assert venue.open_orders() == []


def test_a_rate_limit_on_a_batch_pauses_the_accounts_cancels(desk, venue, officer, work):
    rest(desk)
    limited = venue.rate_limit
    venue.answer(CANCEL, Answer(limited.status, limited.body, {"Retry-After": 30}))
    switch(officer)

    for seconds in (0, 1, 28):
        work(seconds)
    assert len(venue.calls(CANCEL)) == 1
    work(1)

    assert (len(venue.calls(CANCEL)), venue.open_orders()) == (2, [])


def test_a_batch_that_was_refused_unread_is_sent_as_a_batch_again(desk, venue, officer, work):
    rest(desk)
    venue.answer(CANCEL, venue.rejections["key is wrong"], times=2)
    switch(officer)

    for seconds, requests in ((0, 1), (1, 2), (1, 2), (1, 3)):
        work(seconds)
        assert len(venue.calls(CANCEL)) == requests
    assert venue.open_orders() == []


def test_an_order_that_the_answer_leaves_out_is_read_and_then_canceled_alone(
    desk, venue, officer, work
):
    rest(desk)

    def as_if_one_had_filled(act):
        venue.orders[0].state = "filled"
        answer = act()
        venue.orders[0].state = "open"
        return answer

    venue.script(CANCEL, as_if_one_had_filled)
    switch(officer)

    for seconds in (0, 4):
        work(seconds)
    assert (len(venue.calls(CANCEL)), len(venue.open_orders())) == (1, 1)
    for _ in range(20):
        work(1)
    assert (len(venue.calls(CANCEL)), venue.open_orders()) == (2, [])


def test_paused_orders_get_their_last_reads_after_a_lost_reply(desk, venue, officer, work):
    orders = rest(desk)
    for order in orders:
        officer.act(order, "tracking", enabled=False)
    venue.act_then(CANCEL, HANG_UP)
    switch(officer)
    work()
    for order in orders:
        assert desk.act(order, "refresh")["status"] == "canceled"

    for _ in range(20):
        work(60)

    assert not KillTarget.objects.exclude(next_try_at=None)


@pytest.mark.parametrize("venue", ["okx"], indirect=True)
def test_a_rate_limit_that_is_stated_for_each_order_pauses_the_venue(venue, reader, clock):
    body = {"code": "1", "msg": "", "data": [{"ordId": "1", "sCode": "50011"}] * 2}
    venue.answer(CANCEL, Answer(body=body))

    with pytest.raises(RateLimited):
        reader.cancel_batch(placed_there(venue, clock, 2), clock.now + WINDOW)

    assert pacing.paused_until("okx")


@pytest.mark.parametrize("venue", ["kraken"], indirect=True)
def test_a_pairs_limit_on_a_batch_pauses_no_other_pair(venue, reader, clock):
    limited = venue.pair_limit
    venue.answer(CANCEL, Answer(limited.status, limited.body, {"Retry-After": 30}))
    with pytest.raises(RateLimited):
        reader.cancel_batch(placed_there(venue, clock, 2), clock.now + WINDOW)

    terms = ("buy", Decimal(1), Decimal(80), clock.now)
    assert reader.place(VenueOrder("1" * 32, None, "ETH/USDT", *terms), clock.now + WINDOW)
    with pytest.raises(NotSent):
        reader.place(VenueOrder("2" * 32, None, "SOL/USDT", *terms), clock.now + WINDOW)


def test_full_batches_stay_within_the_venues_limits(venue, reader, clock):
    size = reader.cancel_batch_size
    orders = placed_there(venue, clock, 20 * size)

    for start in range(0, len(orders), size):
        batch = orders[start : start + size]
        assert reader.cancel_batch(batch, clock.now + WINDOW) == {each.venue_id for each in batch}

    assert (venue.open_orders(), venue.over_limit) == ([], [])


def test_an_order_in_a_delisted_market_is_left_out(venue, reader, clock):
    venue.book["GONE/USDT"] = ("1", "2")
    listed, gone = placed_there(venue, clock, 2), placed_there(venue, clock, 2, "GONE/USDT")
    del venue.book["GONE/USDT"]

    assert not reader.cancel_batch(gone, clock.now + WINDOW)
    assert reader.cancel_batch(gone + listed, clock.now + WINDOW) == {o.venue_id for o in listed}
    assert len(venue.calls(CANCEL)) == 1


def test_a_batch_that_is_late_does_not_leave(venue, reader, clock):
    with pytest.raises(NotSent):
        reader.cancel_batch(placed_there(venue, clock, 2), clock.now - timedelta(seconds=1))

    assert venue.calls(CANCEL) == []


@pytest.mark.parametrize("venue", ["kraken"], indirect=True)
def test_young_orders_go_at_once_and_an_exit_follows_within_seconds(venue, reader, clock):
    reader.prepare()
    orders, began = placed_there(venue, clock, 100), clock.now
    for batch in (orders[:50], orders[50:]):
        reader.cancel_batch(batch, clock.now + WINDOW)
    assert (clock.now, venue.open_orders()) == (began, [])

    clock.advance(3)
    exit_order = VenueOrder("1" * 32, None, "SOL/USDT", "sell", Decimal(1), None, clock.now)
    venue.balances["SOL"] = "1"
    reader.place(exit_order, clock.now + WINDOW)

    assert (clock.now - began, venue.over_limit) == (WINDOW, [])
