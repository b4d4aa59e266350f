"""What every venue's streams must do, with the real ccxt.pro. Nothing polls unless a test does."""

import logging
from decimal import Decimal

import pytest

from orders.models import PollingState, StoredFunds, Stream, StreamedQuote
from orders.venues import EXCHANGES
from riskguard.models import Profile
from tests.support.desk import eventually
from tests.support.exchange import CREATE, FILLS, LIST, PAST_ORDERS, READ, TICKER
from tests.venues.conftest import FAKES, MAIN_SITES
from tests.venues.steps import state

WITH_QUOTES = [each for each in MAIN_SITES if EXCHANGES[each].stream_dialect.has_quotes]
BURST = 12


@pytest.fixture
def live(resting, streaming, track, venue):
    """An open order, which has been read since its account's stream went live."""
    streaming.until_state("live")
    streaming.until(StoredFunds.objects.filter(asked_at__isnull=False).exists)
    track(6)
    return resting


def filled_quantities(desk):
    return sorted(Decimal(fill["quantity"]) for fill in desk.get("/fills")["items"])


def test_a_fill_is_recorded_without_a_poll(desk, venue, live, streaming):
    venue.fill("4")
    streaming.until(lambda: filled_quantities(desk) == [4])
    assert state(desk.read(live)) == ("open", "4")

    venue.fill()
    streaming.until(lambda: filled_quantities(desk) == [4, 6])
    assert state(desk.read(live)) == ("filled", "10")


def test_a_cancel_at_the_venue_is_recorded_without_a_poll(desk, venue, live, streaming):
    venue.orders[0].state = "canceled"
    streaming.until(lambda: state(desk.read(live)) == ("canceled", "0"))


def test_a_burst_of_fills_in_one_order_takes_few_reads(desk, venue, live, streaming):
    venue.requests.clear()
    with venue._lock:
        for filled in range(1, 41):
            venue.fill(Decimal(filled) / 4)

    streaming.until(lambda: len(filled_quantities(desk)) == 40)
    assert state(desk.read(live)) == ("filled", "10")
    assert len(venue.calls(READ)) <= 6


def test_a_burst_across_many_orders_is_recorded_whole(desk, venue, live, streaming, track, clock):
    for number in range(BURST - 1):
        clock.advance(5)
        desk.place("buy", "1", str(80 + number), "SOL/USDT")
    venue.requests.clear()
    with venue._lock:
        for index in range(BURST):
            venue.fill(index=index)

    def is_recorded():
        # Without a history of orders, a long burst is left to the poller.
        if "finished" not in EXCHANGES[venue.venue].supports.discovery:
            track(2)
        orders = desk.get("/exchange-orders/monitor?status=filled")
        return (orders["count"], len(filled_quantities(desk))) == (BURST, BURST)

    streaming.until(is_recorded)
    if "finished" in EXCHANGES[venue.venue].supports.discovery:
        asked = [kind for kind, _ in venue.requests if kind in (READ, LIST, PAST_ORDERS, FILLS)]
        assert len(asked) < 2 * BURST - 4


def test_what_happens_while_a_connection_is_down_is_read_once_it_is_back(
    desk, venue, live, streaming, track, clock
):
    venue.streams.drop()
    assert streaming.until_state("down").detail == "The connection was lost."
    venue.fill("4")

    clock.advance(1)
    streaming.until_state("live")
    eventually(lambda: PollingState.objects.get().next_check_at <= clock.now)
    track(5)
    assert state(desk.read(live)) == ("open", "4")

    venue.fill()
    streaming.until(lambda: state(desk.read(live)) == ("filled", "10"))
    assert (venue.streams.logins, Stream.objects.get(key="orders:main").misses) == ([True] * 2, 0)


def test_a_refused_login_is_shown_and_not_repeated_soon_and_polling_goes_on(
    desk, venue, resting, streaming, track, clock, signed_in, caplog
):
    caplog.set_level(logging.INFO)
    venue.streams.refuses_logins = True
    streaming.until_state("refused")
    venue.fill()
    track(21)
    streaming.tick()

    assert state(desk.read(resting)) == ("filled", "10")
    page = signed_in(desk).get("/desk/").text
    assert ("Orders: refused" in page, "so Sibyl polls" in page) == (True, True)
    assert "canary" not in f"{page} {caplog.text} {[*Stream.objects.values()]}"
    assert set(venue.streams.logins) == {False}
    assert len(venue.streams.paths) <= 2

    venue.streams.refuses_logins = False
    clock.advance(minutes=15)
    streaming.until_state("live")


def test_a_stream_that_goes_silent_is_found_out_by_a_poll_and_reconnected(
    desk, venue, live, streaming, track, clock, signed_in
):
    venue.streams.go_silent()
    venue.fill("4")
    track(21)
    assert state(desk.read(live)) == ("open", "4")

    assert streaming.until_state("down").misses == 1
    clock.advance(2)
    streaming.until_state("live")
    venue.fill()
    streaming.until(lambda: state(desk.read(live)) == ("filled", "10"))
    assert "Its stream missed a change" in signed_in(desk).get("/desk/").text


@pytest.mark.parametrize("venue", WITH_QUOTES, indirect=True)
def test_with_streams_a_one_step_limit_order_is_one_request_at_the_streamed_price(
    desk, venue, live, streaming, clock
):
    Profile.objects.update(require_confirmation=False)
    streaming.until(lambda: "SOL/USDT" in venue.streams.quoted)
    # At Bybit, a ccxt client that is new to the account first asks what kind it is.
    desk.get("/accounts/main/balances")
    clock.advance(60)
    Stream.objects.update(seen_at=clock.now)
    venue.streams.tick("SOL/USDT", "98.76", "98.770000000000000001")
    streaming.until(StreamedQuote.objects.filter(symbol="SOL/USDT", at__isnull=False).exists)
    venue.requests.clear()

    order = desk.post("/orders", **desk.terms("buy", "1", "96", "SOL/USDT"))

    assert (order["exchange_order_id"], venue.requests[0][0]) == (venue.orders[1].id, CREATE)
    quote = desk.get("/accounts/main/quote?symbol=SOL/USDT")
    assert (quote["bid"], quote["ask"], venue.calls(TICKER)) == (
        "98.76",
        "98.770000000000000001",
        [],
    )


def test_a_redirect_takes_no_key_to_another_host(desk, venue, resting, streaming):
    elsewhere = FAKES[venue.venue]()
    venue.streams.redirect_to = elsewhere.url
    stream = streaming.until_state("down")
    elsewhere.close()

    assert (stream.detail, elsewhere.streams.paths) == ("Sibyl could not connect.", [])
