"""Each venue's rate limits and bans. A test fails if a fake had to refuse a request unasked."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import partial

import pytest

from orders.accounts.connection_test import try_reads
from orders.accounts.manage import add_account
from orders.controls import kill_worker
from orders.lifecycle.selectors import as_venue_order
from orders.models import Cancellation, Order
from orders.venues import catalogs, pacing, venue_for
from orders.venues.errors import NotSent, VenueRejected
from orders.venues.types import Span, VenueOrder
from sibyl.access.credentials import Credentials
from tests.support import exchange as x
from tests.support.desk import refusal
from tests.support.exchange import CANCEL, CREATE, Answer
from tests.support.kills import counts, rest, switch
from tests.venues import fake_kraken
from tests.venues.steps import try_balances

WINDOW = timedelta(seconds=10)


def at(*venues):
    return pytest.mark.parametrize("venue", venues, indirect=True)


def send(reader, clock, number, symbol="SOL/USDT"):
    """An order straight to the adapter, where no read slows it down."""
    order = VenueOrder(f"{number:032x}", None, symbol, "buy", Decimal(1), Decimal(80), clock.now)
    return reader.place(order, clock.now + WINDOW)


def cancel(reader, clock, order):
    reader.cancel(as_venue_order(Order.objects.get(pk=order["id"])), clock.now + WINDOW)


def another_account(venue, venue_id=None):
    keys = Credentials("another-key", *venue.keys[1:])
    terms = {"members": ["alice"], "profile": "crypto", "credentials": keys, "actor": "test"}
    return venue_for(add_account(account_id="other", venue=venue_id or venue.venue, **terms), None)


def test_a_rush_of_orders_stays_within_the_limits(venue, reader, clock):
    reader.prepare()
    for number in range(65):
        send(reader, clock, number)
    assert (len(venue.orders), venue.over_limit) == (65, [])


@pytest.mark.parametrize(
    ("venue", "kind", "path", "most", "seconds"),
    [
        ("okx", x.PAST_ORDERS, "/api/v5/trade/orders-history", 40, 2),
        ("okx", x.PAST_ORDERS, "/api/v5/trade/orders-history-archive", 20, 2),
        ("okx", x.FILLS, "/api/v5/trade/fills", 60, 2),
        ("okx", x.FILLS, "/api/v5/trade/fills-history", 10, 2),
        ("bybit", x.OTHER, "/v5/user/query-api", 10, 1),
        ("kucoin", x.OTHER, "/api/v1/user/api-key", 2000 // 20, 30),
        ("kucoin", x.OTHER, "/api/ua/v2/account/mode", 2000 // 30, 30),
        ("kucoin", x.OTHER, "/api/v1/hf/accounts/opened", 4000 // 30, 30),
        ("kucoin", x.FILLS, "/api/v1/fills", 4000 // 10, 30),
        ("coinbase-sandbox", x.MARKETS, "/products", 15, 1.5),
        ("coinbase-sandbox", x.ACCOUNT, "/accounts", 30, 2),
        ("coinbase-sandbox", x.FILLS, "/fills", 20, 2),
    ],
    indirect=["venue"],
)
def test_a_fake_serves_only_the_documented_number_at_once(venue, clock, kind, path, most, seconds):
    request = x.Request("GET", path, "", "", {}, {})
    for _ in range(2):
        served = [venue.check_limits(kind, request) is None for _ in range(most + 1)]
        assert served == [True] * most + [False]
        clock.advance(seconds)


@at("okx", "bybit", "kucoin", "coinbase-sandbox")
def test_a_rush_of_each_scarce_read_stays_within_the_limits(venue, reader, clock):
    last_month = Span("BTC/USDT", clock.now - timedelta(days=30), clock.now)
    for read in (
        reader.key_faults,
        reader.funds,
        partial(reader.quote, "BTC/USDT"),
        partial(reader.orders_page, last_month, None),
        partial(reader.fills_page, last_month, None),
    ):
        clock.advance(30)
        for _ in range(55):
            read()
    assert venue.over_limit == []


@at("kucoin")
def test_a_used_up_quota_pauses_requests_until_it_is_renewed(desk, venue, reader, clock):
    reader.prepare()
    venue.pools["management"] = (x.now_ms() - 10_000, 2000)

    assert refusal(try_balances(desk)) == (502, "venue_rate_limit")
    assert pacing.paused_until("kucoin") == clock.now + timedelta(seconds=20)
    assert venue.over_limit.pop() == x.ACCOUNT

    clock.advance(20)
    assert try_balances(desk).status_code == 200


@at("kucoin")
@pytest.mark.parametrize(("reset", "seconds"), [("9" * 30, 30), ("soon", 1), ("0", 1)])
def test_an_odd_reset_time_still_gives_a_short_pause(desk, venue, reader, clock, reset, seconds):
    reader.prepare()
    venue.answer(x.ACCOUNT, Answer(429, venue.rate_limit.body, {"gw-ratelimit-reset": reset}))
    try_balances(desk)
    assert pacing.paused_until("kucoin") == clock.now + timedelta(seconds=seconds)


@at("kucoin")
def test_a_403_pauses_requests_unless_its_code_gives_another_cause(desk, venue):
    venue.answer(x.ACCOUNT, venue.rejections["permission that"])
    assert refusal(try_balances(desk)) == (502, "no_permission")
    assert pacing.paused_until("kucoin") is None

    venue.answer(x.ACCOUNT, Answer(403, b"<html>Forbidden</html>"))
    assert refusal(try_balances(desk)) == (502, "venue_rate_limit")
    assert pacing.paused_until("kucoin")


@at("kraken")
@pytest.mark.parametrize(("ahead", "seconds"), [(40, 40), (-5, 1), (86_400, 15 * 60)])
def test_a_throttled_key_waits_for_the_stated_time(desk, venue, reader, clock, ahead, seconds):
    reader.prepare()
    until = x.now_ms() // 1000 + ahead
    venue.answer(x.ACCOUNT, fake_kraken.error(f"EService: Throttled: {until}"))
    try_balances(desk)
    assert pacing.paused_until("kraken") == clock.now + timedelta(seconds=seconds)


@at("binanceus")
def test_binance_us_is_paced_by_its_own_weights(venue, reader, clock):
    for _ in range(125):
        reader.orders_page(Span("BTC/USDT", clock.now, clock.now), None)
    assert venue.over_limit == []


@at("kraken")
def test_a_kill_whose_batch_is_refused_keeps_within_the_pairs_limit(
    desk, venue, officer, reader, work, clock
):
    previews = [desk.preview("buy", "1", str(70 + each), "SOL/USDT") for each in range(20)]
    for preview in previews:
        desk.confirm(preview)
    venue.answer(CANCEL, fake_kraken.error("EGeneral:Invalid arguments"))
    kill, began = switch(officer), clock.now

    while venue.open_orders():
        assert clock.now - began < timedelta(seconds=90)
        work(1)

    assert (len(venue.calls(CANCEL)), venue.over_limit) == (1 + 20, [])
    assert Cancellation.objects.count() < 20 + 30
    for _ in range(40):
        if not counts(officer, kill)[1]:
            work(15)
    assert counts(officer, kill) == ({"canceled": 20}, True)


@at("kraken")
def test_new_orders_leave_room_for_a_cancel_and_slow_no_other_pair(desk, venue, reader, clock):
    for number in range(60):
        send(reader, clock, number)
    order = desk.place("buy", "1", "80", "SOL/USDT")
    with suppress(NotSent):
        for number in range(60, 63):
            send(reader, clock, number)
    began = clock.now

    cancel(reader, clock, order)
    send(reader, clock, 99, "ETH/USDT")

    assert (clock.now, venue.find(order["exchange_order_id"]).state) == (began, "canceled")


@at("binance")
def test_too_many_orders_stop_only_that_accounts_new_orders(desk, venue, resting, reader, clock):
    venue.answer(CREATE, venue.too_many_orders)
    began = clock.now

    assert [desk.place(price="49000")["status"] for _ in range(2)] == ["rejected", "withdrawn"]
    assert desk.cancel(resting)["status"] == "canceled"
    with pytest.raises(VenueRejected, match="key is wrong"):
        send(another_account(venue), clock, 1)
    assert clock.now == began


@at("binance", "bybit", "kraken")
def test_a_ban_stops_reads_and_orders_for_its_whole_length(desk, venue, reader, clock):
    reader.prepare()
    assert try_balances(desk).status_code == 200
    venue.start_ban()
    assert refusal(try_balances(desk)) == (502, "venue_rate_limit")

    clock.advance(venue.ban_seconds - 15)
    assert refusal(try_balances(desk)) == (503, "venue_rate_limit")
    with pytest.raises(NotSent):
        send(reader, clock, 1)
    assert venue.over_limit.pop() in (x.ACCOUNT, x.OTHER)

    clock.advance(15)
    assert try_balances(desk).status_code == 200


@at("binance")
@pytest.mark.parametrize(("status", "seconds"), [(418, 7200), (403, 120)])
def test_a_binance_ban_needs_no_retry_after(desk, venue, reader, clock, status, seconds):
    reader.prepare()
    body = {"code": -1003, "msg": f"IP banned until {x.now_ms() + 7_200_000}."}
    venue.answer(x.ACCOUNT, Answer(status, body if status == 418 else b"<html>Blocked</html>"))
    try_balances(desk)
    assert pacing.paused_until("binance") == clock.now + timedelta(seconds=seconds)


@at("binance", "bybit", "kraken")
def test_in_a_ban_one_cancel_a_minute_is_sent_and_its_success_ends_the_pause(
    desk, venue, resting, reader, clock
):
    reader.prepare()
    venue.start_ban()
    try_balances(desk)

    with pytest.raises(VenueRejected):
        cancel(reader, clock, resting)
    with pytest.raises(NotSent, match="try again at"):
        cancel(reader, clock, resting)
    assert venue.over_limit[1:] == [CANCEL]
    venue.over_limit.clear()

    venue.banned_until_ms = 0
    clock.advance(60)
    cancel(reader, clock, resting)
    assert (venue.open_orders(), try_balances(desk).status_code) == ([], 200)


@at("binance")
def test_a_connection_test_finds_that_a_ban_is_over(desk, venue, reader):
    reader.prepare()
    pacing.pause("binance", timedelta(days=3))
    assert all(step.worked for step in try_reads(reader))
    assert pacing.paused_until("binance") is None


@at("bybit")
def test_a_kill_waits_out_a_ban(desk, venue, officer, work, monkeypatch):
    monkeypatch.setattr(kill_worker, "LANES", 1)
    rest(desk)
    venue.start_ban()
    switch(officer)

    for seconds in (0, 1, 60, 530):
        work(seconds)
    assert venue.over_limit.pop() == CANCEL
    work(10)
    assert venue.open_orders() == []


@at("binance")
def test_a_single_403_hardly_delays_a_kill(desk, venue, officer, work, monkeypatch):
    monkeypatch.setattr(kill_worker, "LANES", 1)
    rest(desk)
    venue.answer(CANCEL, Answer(403, b"<html>Blocked</html>"))
    switch(officer)

    work()
    work(kill_worker.LONGEST_WAIT.total_seconds())
    assert venue.open_orders() == []


@at("bybit")
def test_a_ban_on_the_address_holds_for_every_account_and_host(desk, venue, reader, settings):
    settings.SIBYL_VENUE_URLS |= {"bybit-nl": venue.url}
    other = another_account(venue, "bybit-nl")
    reader.prepare()

    venue.answer(x.ACCOUNT, Answer(body=venue.rate_limit.body, headers={"Retry-After": 30}))
    try_balances(desk)
    assert other.quote("BTC/USDT").bid

    venue.answer(x.TICKER, venue.ban)
    desk.request("GET", "/accounts/main/quote?symbol=BTC/USDT")
    with pytest.raises(pacing.Busy):
        other.open_orders(None)
    assert pacing.paused_until("bybit-nl")


@at("binance")
@pytest.mark.parametrize("has_restarted", [False, True])
def test_a_kill_goes_on_as_soon_as_its_probe_has_ended_a_ban(
    desk, venue, officer, work, has_restarted
):
    rest(desk, 6)
    pacing.pause("binance", timedelta(minutes=2))
    if has_restarted:
        catalogs._shelves.clear()
    switch(officer)

    work()
    work(1)

    assert venue.open_orders() == []


def test_a_read_that_is_waiting_for_its_turn_heeds_a_new_pause(database, clock, monkeypatch):
    def pause_meanwhile(wait):
        pacing.pause("binance", timedelta(minutes=1))
        clock.advance(wait.total_seconds())

    limit = pacing.Limit("binance", timedelta(seconds=1), timedelta(0))
    pacing.take_turn(limit, "Binance")
    monkeypatch.setattr(pacing, "sleep", pause_meanwhile)

    with pytest.raises(pacing.Busy):
        pacing.take_turn(limit, "Binance")
