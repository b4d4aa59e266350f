from concurrent.futures import ThreadPoolExecutor

import pytest

from orders.models import Order, PollingState
from orders.tracking import poller
from orders.venues import catalogs
from sibyl.access.models import Account
from sibyl.core import leases
from tests.conftest import NOON
from tests.support.desk import eventually, refusal
from tests.support.exchange import CANCEL, CREATE, HANG_UP, LIST, MARKETS, READ, Answer
from tests.support.jobs import start_job
from tests.venues.fake_binance import error


@pytest.fixture
def resting(live):
    return live.place("buy", "0.01", "49000")


def state(desk, order):
    order = desk.read(order)
    return order["status"], order["filled"]


def test_an_order_is_checked_at_once_then_every_20_seconds_until_final(
    live, resting, binance, track
):
    track()
    track(19)
    assert len(binance.calls(READ)) == 1

    binance.fill("0.004")
    track(1)
    assert state(live, resting) == ("open", "0.004")

    binance.fill()
    track(20)
    track(900)
    assert (state(live, resting), len(binance.calls(READ))) == (("filled", "0.01"), 3)
    events = Order.objects.get().events.values_list("status", flat=True)
    assert list(events) == ["preview", "submitting", "open", "open", "filled"]


def test_not_found_just_after_placing_changes_nothing(live, resting, binance, track):
    binance.answer(READ, error(-2013, "Order does not exist."), times=3)
    binance.fill("0.004")
    for wait in (0, 2, 4):
        track(wait)
        assert state(live, resting) == ("open", "0")
    track(8)

    assert (state(live, resting), live.read(resting)["last_error"]) == (("open", "0.004"), None)
    assert (len(binance.calls(CREATE)), binance.calls(CANCEL)) == (1, [])


@pytest.mark.parametrize(
    "report",
    [
        {"executedQty": "0.011"},
        {"executedQty": "-1"},
        {"executedQty": None, "status": "FILLED"},
        {"status": "SOMETHING_NEW"},
        {"orderId": 5, "status": "CANCELED"},
        {"side": "SELL", "status": "CANCELED"},
    ],
)
def test_a_report_that_is_impossible_or_about_another_order_is_dropped(
    live, resting, binance, report
):
    binance.fill("0.004")
    live.act(resting, "refresh")
    binance.amend(READ, **report)

    assert live.act(resting, "refresh")["last_error"]
    assert state(live, resting) == ("open", "0.004")


@pytest.mark.parametrize("more", [{}, {"status": "CANCELED"}])
def test_an_older_report_is_no_strike_unless_the_venue_keeps_sending_it(
    live, resting, binance, clock, more
):
    binance.fill("0.004")
    live.act(resting, "refresh")

    def after_an_older_report(seconds):
        clock.advance(seconds)
        binance.amend(READ, executedQty="0.003", **more)
        return live.act(resting, "refresh")

    for _ in range(6):
        order = after_an_older_report(5)
        assert (order["last_error"], order["next_check_at"]) == (None, clock.after(2))
    assert "out-of-date" in after_an_older_report(30)["last_error"]
    assert state(live, resting) == ("open", "0.004")


@pytest.mark.parametrize(
    ("said", "status"),
    [("FILLED", "canceled"), ("EXPIRED", "expired"), ("REJECTED", "canceled")],
)
def test_an_order_that_ends_short_keeps_what_was_filled(live, resting, binance, said, status):
    binance.fill("0.007", said)
    live.act(resting, "refresh")
    assert (state(live, resting), live.used_today()) == ((status, "0.007"), (1, "490"))


def test_a_final_status_never_reopens_but_a_complete_fill_supersedes_it(live, resting, binance):
    for filled, said, expected in [
        ("0.002", "CANCELED", ("canceled", "0.002")),
        ("0.002", "NEW", ("canceled", "0.002")),
        ("0.005", "PARTIALLY_FILLED", ("canceled", "0.005")),
        ("0.01", "FILLED", ("filled", "0.01")),
        ("0.01", "CANCELED", ("filled", "0.01")),
    ]:
        binance.fill(filled, said)
        live.act(resting, "refresh")
        assert state(live, resting) == expected


def test_a_canceled_order_is_read_once_more(resting, binance, track):
    binance.orders[0].state = "canceled"
    for _ in range(4):
        track(20)
    assert len(binance.calls(READ)) == 2


def test_a_cost_that_the_venue_lacks_is_not_invented(live, resting, binance):
    binance.fill()
    binance.amend(READ, cummulativeQuoteQty="-1")
    order = live.act(resting, "refresh")
    assert (order["status"], order["cost"], order["average_price"]) == ("filled", None, None)


def test_failures_double_the_wait_up_to_15_minutes(live, resting, binance, track, clock):
    binance.answer(READ, Answer(503), times=8)
    wait = 0
    for expected in (40, 80, 160, 320, 640, 900, 900):
        track(wait)
        order, wait = live.read(resting), expected
        assert (order["status"], order["next_check_at"]) == ("open", clock.after(wait))
    assert order["last_error"] == "Binance answered with an error (HTTP 503)."


def test_the_wait_ends_once_the_venue_answers_anything(live, resting, binance, track):
    binance.answer(READ, Answer(503))
    track()
    binance.fill()

    live.preview()
    track(1)

    assert state(live, resting) == ("filled", "0.01")


def test_a_429_pauses_tracking_and_the_order_says_until_when(live, resting, binance, track):
    binance.answer(READ, error(-1003, "Too many requests.", 429, Retry_After=120))
    track()
    binance.fill()

    track(40)
    assert "limiting requests until 12:02:00 UTC" in live.read(resting)["last_error"]
    assert len(binance.calls(READ)) == 1
    track(80)
    assert state(live, resting) == ("filled", "0.01")


def test_open_orders_are_read_in_bulk_and_missing_ones_by_id_one_a_second(live, binance, track):
    orders = [live.place("buy", "0.01", price) for price in ("49000", "48000", "47000", "46000")]
    binance.fill(index=0)
    binance.fill("0.003", index=1)
    del binance.orders[2]

    track()
    assert [state(live, order)[0] for order in orders] == ["open"] * 4
    assert state(live, orders[1]) == ("open", "0.003")
    track(0.9)
    assert (len(binance.calls(LIST)), len(binance.calls(READ))) == (1, 0)
    track(0.1)
    assert len(binance.calls(READ)) == 1
    track(1)

    assert [state(live, order)[0] for order in orders] == ["filled", "open", "open", "open"]
    assert "did not find" in live.read(orders[2])["last_error"]


@pytest.mark.parametrize("answer", [Answer(500), Answer(body={}), Answer(body=b"garbage")])
def test_orders_are_still_followed_when_only_the_list_fails(live, resting, binance, track, answer):
    second = live.place("buy", "0.01", "2000", "ETH/USDT")
    binance.answer(LIST, answer, times=9)
    binance.fill()
    for wait in (0, 40, 1):
        track(wait)
    assert [state(live, order)[0] for order in (resting, second)] == ["open", "filled"]


def test_a_paused_order_is_skipped_and_not_canceled(live, resting, binance, track):
    assert live.act(resting, "tracking", enabled=False)["next_check_at"] is None
    binance.fill()
    track(60)
    assert (state(live, resting), binance.calls(READ)) == (("open", "0"), [])

    live.act(resting, "tracking", enabled=True)
    track()
    assert (state(live, resting), binance.calls(CANCEL)) == (("filled", "0.01"), [])


def test_an_inactive_account_is_skipped_but_can_be_refreshed(
    live, resting, binance, track, settings
):
    Account.objects.update(is_active=False)
    settings.SIBYL_ALLOW_LIVE_TRADING = False
    binance.fill()
    track(60)

    assert state(live, resting) == ("open", "0")
    assert live.act(resting, "refresh")["status"] == "filled"


@pytest.mark.parametrize("sealed", ["", "sealed-under-another-key"])
def test_an_account_without_usable_keys_says_so(live, resting, track, sealed):
    Account.objects.update(sealed_credentials=sealed)
    track()
    assert "Enter them on its page" in live.read(resting)["last_error"]
    assert refusal(live.try_preview()) == (409, "no_credentials")


def test_a_slow_venue_delays_no_other_and_is_leased_once(live, alice, resting, binance, clock):
    on_demo = alice.place("buy", "0.01", "50000")
    arrived, release = binance.hold(READ)
    with ThreadPoolExecutor(4) as threads:
        start_job(poller.JOB, threads)
        assert arrived.wait(30)
        eventually(lambda: alice.read(on_demo)["status"] == "filled")
        clock.advance(5)
        start_job(poller.JOB, threads)
        release.set()
    assert len(binance.calls(READ)) == 1


def test_a_dead_workers_account_is_taken_over(resting, binance, track, clock):
    leases.claim("tracking:main")
    track(44)
    assert not binance.calls(READ)
    track(1)
    assert binance.calls(READ)


def test_a_delisted_market_flags_its_order_and_stops_no_other(live, resting, binance, track):
    other = live.place("buy", "0.01", "2000", "ETH/USDT")
    binance.fill()
    del binance.markets["BTC/USDT"], binance.orders[0]
    catalogs._shelves.clear()

    for _ in range(3):
        track(1)

    assert live.read(other)["status"] == "filled"
    assert "no longer lists BTC/USDT" in live.read(resting)["last_error"]
    assert refusal(live.try_preview()) == (422, "unknown_market")


def test_orders_can_be_canceled_while_the_market_list_cannot_be_reloaded(live, resting, binance):
    for shelf in catalogs._shelves.values():
        shelf.reload_at = 0
    binance.answer(MARKETS, Answer(503))

    assert live.cancel(resting)["status"] == "canceled"
    assert len(binance.calls(MARKETS)) == 2


def test_the_tracker_lapses_old_previews(alice, track):
    order = alice.preview()
    track(60)
    assert alice.read(order)["status"] == "lapsed"


def test_a_failed_refresh_leaves_no_error_on_a_finished_order(live, binance):
    order = live.place()
    binance.answer(READ, Answer(503))
    assert live.try_act(order, "refresh").status_code == 502
    assert live.read(order)["last_error"] is None


def test_a_canceled_orders_last_read_gets_a_turn_however_many_live_orders_are_due(
    live, binance, track, no_pacing
):
    canceled, *_ = [live.place("buy", "1", str(80 + each), "SOL/USDT") for each in range(12)]
    live.cancel(canceled)
    binance.fill("0.5", index=0)
    binance.answer(LIST, HANG_UP, times=100)
    for _ in range(8):
        PollingState.objects.filter(order__status="open").update(next_check_at=NOON)
        track(21)

    assert live.read(canceled)["filled"] == "0.5"
