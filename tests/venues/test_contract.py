"""What must hold at every exchange, with the real ccxt over that exchange's dialect."""

import logging
import uuid
from datetime import timedelta
from decimal import Decimal
from functools import partial

import pytest
from django.db import connection
from django.utils import timezone

from orders.imports.attach import attach_venue_id
from orders.lifecycle.selectors import as_venue_order
from orders.models import Fill, Order
from orders.venues import EXCHANGES, catalogs, pacing, venue_for
from orders.venues.errors import VenueError
from sibyl.access.models import Account
from sibyl.core.errors import Invalid
from tests.support import exchange as x
from tests.support.desk import at_once, refusal
from tests.support.exchange import CANCEL, CREATE, DAY_MS, HANG_UP, Answer, now_ms
from tests.venues.steps import GARBAGE, assert_sent, state, supports, try_balances, use_keys

READS = (x.READ, x.LIST, x.PAST_ORDERS, x.FILLS)


def test_a_limit_order_goes_out_exactly_and_is_accepted(desk, venue):
    order = desk.place("buy", "50000000", "0.00000017", "PEPE/USDT")

    assert_sent(venue, order, venue.limit_request)
    [booked] = venue.orders
    assert (booked.quantity, booked.price) == (50_000_000, Decimal("0.00000017"))
    assert order["status"] in ("submitted", "open")
    assert order["exchange_order_id"] == booked.id
    assert state(desk.act(order, "refresh")) == ("open", "0")


def test_a_market_buy_asks_for_its_quantity_and_never_spends_it(desk, venue):
    if "market" not in supports(venue).order_types:
        response = desk.try_preview("buy", "200", symbol="DOGE/USDT")
        assert "limit orders only" in response.json()["detail"]
        return
    order = desk.place("buy", "200", symbol="DOGE/USDT")

    assert_sent(venue, order, venue.market_request)
    order = desk.act(order, "refresh")
    assert (*state(order), order["cost"], order["last_error"]) == ("filled", "200", "20", None)


def test_a_sell_is_a_sell_of_its_quantity(desk, venue):
    prices = ["51000", *([None] if "market" in supports(venue).order_types else [])]
    for price in prices:
        assert desk.act(desk.place("sell", "0.01", price), "refresh")["last_error"] is None
    assert [(each.side, each.quantity) for each in venue.orders] == [
        ("sell", Decimal("0.01"))
    ] * len(prices)


def test_the_order_is_the_only_request_after_the_commit(desk, venue):
    order, commits = desk.preview("buy", "10", "95", "SOL/USDT"), []
    handle = venue.handle

    def note_status(request):
        commits.extend(at_once([lambda: Order.objects.get().status]))
        return handle(request)

    venue.handle = note_status
    # A new thread has a new client, which must have done its set-up before the commit.
    at_once([lambda: desk.confirm(order)])

    assert commits.count("submitting") == 1


def test_steps_funds_and_prices_are_read_exactly(desk, venue):
    markets = {market["symbol"]: market for market in desk.get("/accounts/main/markets")}
    steps = [markets["PEPE/USDT"]["price_step"], markets["BTC/USDT"]["quantity_step"]]
    assert steps == ["0.00000001", "0.00001"]
    quote = desk.get("/accounts/main/quote?symbol=PEPE/USDT")
    assert (quote["bid"], quote["ask"]) == ("0.00000017", "0.00000018")
    venue.balances["BTC"] = "123456789012.12345678"
    assert desk.get("/accounts/main/balances")["balances"]["BTC"] == "123456789012.12345678"
    assert refusal(desk.try_preview("sell", "1", "100", "SOL/USDT")) == (422, "insufficient_funds")
    assert refusal(desk.try_preview("buy", "0.012349", "49000")) == (422, "invalid_step")


def test_a_proved_rejection_says_why_and_gives_the_budget_back(desk, venue):
    assert {"funds", "key is wrong"} <= venue.rejections.keys()
    for words, answer in venue.rejections.items():
        venue.answer(CREATE, answer)
        order = desk.place(price="49000")
        assert (order["status"], words in order["last_error"]) == ("rejected", True)
    assert (len(venue.calls(CREATE)), desk.used_today()) == (len(venue.rejections), (0, "0"))


def test_anything_short_of_proof_is_unknown_and_sent_once(desk, venue, clock):
    redirect = Answer(307, headers={"Location": f"{venue.url}/elsewhere"})
    failures = [
        HANG_UP,
        Answer(500),
        Answer(503, b"Unavailable"),
        Answer(400, b"<html>"),
        Answer(401, b"<html>401 Unauthorized</html>"),
        redirect,
    ]
    answers = [*failures, *GARBAGE, Answer(body=[]), *venue.unclear, Answer(429), Answer(418)]
    for answer in answers:
        venue.answer(CREATE, answer)
        order = desk.place(price="49000")
        assert (order["status"], order["exchange_order_id"]) == ("unknown", None), answer
        # Out of the way of the next order, which an unknown one would block.
        Order.objects.update(status="not_placed")
        clock.advance(days=1)
    assert len(venue.calls(CREATE)) == len(answers)


def test_a_rate_limit_in_the_venues_own_words_is_a_rejection(desk, venue):
    venue.answer(CREATE, venue.rate_limit)
    order = desk.place(price="49000")

    assert (order["status"], "limiting requests" in order["last_error"]) == ("rejected", True)
    assert (desk.used_today(), bool(pacing.paused_until(venue.venue))) == ((0, "0"), True)
    assert desk.place(price="49000")["status"] in ("submitted", "open")


def test_an_order_holds_funds_and_its_fills_move_them(desk, venue, reader):
    def held(asset):
        funds = reader.funds()[asset]
        return funds.free, funds.used

    venue.balances["USDT"] = "1000"
    second = desk.preview("buy", "9", "95", "SOL/USDT")
    order = desk.place("buy", "10", "95", "SOL/USDT")
    assert held("USDT") == (50, 950)
    assert desk.confirm(second)["status"] in ("blocked", "rejected")

    venue.add_fill(venue.orders[0], "4", fee="1")
    assert (held("USDT"), held("SOL")) == ((49, 570), (4, 0))
    desk.cancel(order)
    assert held("USDT") == (619, 0)


@pytest.mark.slow
def test_a_timeout_is_unknown(desk, venue, monkeypatch):
    order = desk.preview(price="49000")
    monkeypatch.setattr("orders.venues.transport.USUAL_REPLY", (2, 100_000))
    _, release = venue.hold(CREATE)

    [answer] = at_once([lambda: desk.confirm(order)])

    release.set()
    assert (answer["status"], len(venue.calls(CREATE))) == ("unknown", 1)


def test_a_lost_reply_is_recovered_among_its_twins(desk, venue):
    venue.add_order("BTC/USDT", "buy", "0.01", "49000", uuid.uuid4().hex)
    venue.act_then(CREATE, HANG_UP)
    order = desk.place("buy", "0.01", "49000")
    venue.add_order("BTC/USDT", "buy", "0.01", "49000")

    order = desk.act(desk.confirm(order), "recover")

    assert (*state(order), order["exchange_order_id"]) == ("open", "0", venue.orders[1].id)
    assert len(venue.calls(CREATE)) == 1


def test_a_lost_order_that_has_filled_is_recovered_and_booked_once(desk, venue):
    venue.act_then(CREATE, HANG_UP)
    order = desk.place(price=None if "market" in supports(venue).order_types else "50000")
    venue.fill()
    venue.add_order("BTC/USDT", "buy", "0.01", "50000", uuid.uuid4().hex)
    venue.fill()

    order = desk.act(order, "recover")
    for _ in range(2):
        desk.act(order, "reconcile")

    assert (*state(order), order["exchange_order_id"]) == ("filled", "0.01", venue.orders[0].id)
    assert desk.get("/fills")["count"] == 1


def test_an_order_that_never_arrived_stays_unknown(desk, venue):
    venue.answer(CREATE, HANG_UP)
    order = desk.place(price="49000")
    venue.add_order("BTC/USDT", "buy", "0.01", "49000")
    assert desk.act(order, "recover")["status"] == "unknown"


def test_not_found_just_after_placing_changes_nothing(desk, venue, resting):
    hidden = venue.orders.pop()
    for _ in range(3):
        order = desk.act(resting, "refresh")
        assert (order["status"], "did not find" in order["last_error"]) == (resting["status"], True)
    venue.orders.append(hidden)
    venue.fill("4")

    order = desk.act(resting, "refresh")

    assert (*state(order), order["cost"], order["last_error"]) == ("open", "4", "380", None)
    assert (len(venue.calls(CREATE)), venue.calls(CANCEL)) == (1, [])


def test_garbage_is_never_read_as_a_state_a_balance_or_an_empty_list(desk, venue, resting, reader):
    desk.act(resting, "refresh")
    for answer in [*GARBAGE, Answer(500)]:
        for kind in (*READS, x.ACCOUNT, x.TICKER):
            venue.answer(kind, answer, times=9)
        desk.try_act(resting, "refresh")
        assert state(desk.read(resting)) == ("open", "0"), answer
        assert desk.read(resting)["last_error"], answer
        for path in ("balances", "quote?symbol=BTC/USDT"):
            assert desk.request("GET", f"/accounts/main/{path}").status_code == 502, answer
        assert desk.try_act(resting, "reconcile").status_code == 502, answer
        with pytest.raises(Exception, match=reader.name):
            reader.open_orders(None)
        venue.behave()


def test_a_cancel_after_a_partial_fill_keeps_what_was_filled(desk, venue, resting):
    venue.fill("7")

    review = desk.act(resting, "cancel/preview")
    order = desk.cancel(resting, review)

    assert (review["filled"], review["remaining"]) == ("7", "3")
    assert (*state(order), order["cancel_state"]) == ("canceled", "7", "confirmed")
    assert len(venue.calls(CANCEL)) == 1
    assert "acknowledged" in str(list(Order.objects.get().events.all()))


def cancel_latest(reader):
    order = as_venue_order(Order.objects.latest("created_at"))
    return reader.cancel(order, timezone.now() + timedelta(seconds=10))


@pytest.mark.parametrize("filled", ["0", "7.001"])
def test_a_cancel_gives_the_filled_quantity_only_if_its_reply_does(venue, resting, reader, filled):
    venue.fill(filled)
    assert cancel_latest(reader) == (Decimal(filled) if venue.cancel_filled_field else None)


@pytest.mark.parametrize("venue", ["binance", "gemini"], indirect=True)
@pytest.mark.parametrize("figure", [None, "", "many", "NaN", "-1", True, {"a": 1}])
def test_a_cancel_stands_though_its_filled_quantity_is_unreadable(venue, resting, reader, figure):
    venue.amend(CANCEL, **{venue.cancel_filled_field: figure})
    assert (cancel_latest(reader), venue.open_orders()) == (None, [])


def test_the_accounts_own_fee_rates_are_exact_shares_or_not_known(venue, reader):
    if venue.venue == "binance-testnet":
        assert reader.fee_rates("ETH/USDT") is None
        return
    assert reader.fee_rates("ETH/USDT") == (Decimal("0.0008"), Decimal("0.00125"))
    venue.maker_fee = Decimal("-0.00005")
    assert reader.fee_rates("ETH/USDT").maker == Decimal("-0.00005")

    for answer in [HANG_UP, *GARBAGE]:
        venue.answer(x.OTHER, answer)
        with pytest.raises(VenueError):
            reader.fee_rates("ETH/USDT")


@pytest.mark.parametrize("venue", ["binanceus"], indirect=True)
def test_any_other_exchange_has_candles_if_ccxt_knows_them(venue, desk, monkeypatch):
    monkeypatch.delitem(EXCHANGES, "binanceus")
    monkeypatch.setattr(catalogs, "_shelves", {})
    reader = venue_for(Account.objects.get(pk="main"), None)
    venue.closes["BTC/USDT"] = ["50000.01"]
    assert [each.close for each in reader.candles("BTC/USDT", "5m", None, 9)] == [
        Decimal("50000.01")
    ]

    monkeypatch.setitem(reader._client.has, "fetchOHLCV", False)
    assert (reader.candles("BTC/USDT", "5m", None, 9), len(venue.calls(x.CANDLES))) == (None, 1)


def test_candles_are_exact_and_oldest_first(venue, reader):
    venue.closes["ETH/BTC"] = ["123456789.001456789012", "0.00000017"]

    *_, before, last = reader.candles("ETH/BTC", "5m", None, 1000)

    assert last.start - before.start == timedelta(minutes=5)
    assert before[1:] == (2, 999999999999, Decimal("1e-8"), Decimal("123456789.001456789012"), 7)
    assert reader.candles("ETH/BTC", "7m", None, 1000) is None


def test_garbage_is_no_candle(venue, reader):
    for answer in [HANG_UP, *GARBAGE]:
        venue.answer(x.CANDLES, answer)
        with pytest.raises(VenueError):
            reader.candles("BTC/USDT", "5m", None, 9)
    for close in ("0", "-1", "NaN", "null"):
        venue.closes["BTC/USDT"] = ["50000", close]
        with pytest.raises(VenueError):
            reader.candles("BTC/USDT", "5m", None, 9)


def test_a_cancel_with_nothing_filled(desk, resting):
    assert state(desk.cancel(resting)) == ("canceled", "0")


def test_a_fill_that_races_a_cancel_wins(desk, venue, resting):
    review = desk.act(resting, "cancel/preview")
    venue.fill()

    order = desk.cancel(resting, review)

    assert (*state(order), order["cancel_state"]) == ("filled", "10", "filled")


def test_a_cancel_without_an_acknowledgment_is_unknown(desk, venue, resting, clock):
    for answer in [HANG_UP, *GARBAGE]:
        clock.advance(1)
        venue.answer(CANCEL, answer)
        order = desk.cancel(resting)
        assert (order["status"], order["cancel_state"]) == ("open", "unknown"), answer


def test_each_fee_stays_in_its_own_asset(desk, venue, resting):
    assets = [{"base": "SOL", "quote": "USDT", "third": "BNB"}[kind] for kind in venue.fee_assets]
    for asset in assets:
        venue.add_fill(venue.orders[0], "2", "94.99", "0.0075", asset)
    venue.add_order("SOL/USDT", "buy", "2", None)

    result = desk.act(resting, "reconcile")

    assert result["fees"] == dict.fromkeys(assets, "0.0075")
    assert [(fill["quantity"], fill["price"], fill["side"]) for fill in result["fills"]] == [
        ("2", "94.99", "buy")
    ] * len(assets)
    differences = (result["quantity_difference"], result["cost_difference"])
    assert (differences, result["fills_without_fee"]) == (("0", "0"), 0)


def test_an_orders_fills_are_read_through_all_pages(desk, venue, resting, clock):
    for _ in range(1_010):
        clock.advance(0.003)
        venue.add_fill(venue.orders[0], "0.001")
    result = desk.act(resting, "reconcile")
    assert (len(result["fills"]), result["quantity_difference"]) == (1_010, "0")


def test_open_orders_are_read_in_bulk_through_all_pages(desk, venue, track, clock):
    orders = [desk.place("buy", "10", "95", "SOL/USDT")]
    for _ in range(520):
        clock.advance(0.003)
        venue.add_order("ETH/USDT", "sell", "1", "3000")
    orders += [desk.place("buy", "0.01", "49000"), desk.place("buy", "0.02", "49000")]
    for order in orders:
        desk.act(order, "refresh")
    venue.fill("4", index=0)
    venue.fill("0.004", index=-2)
    venue.fill()
    reads = len(venue.calls(x.READ))

    track(20)
    assert len(venue.calls(x.READ)) == reads
    assert [state(desk.read(order)) for order in orders] == [
        ("open", "4"),
        ("open", "0.004"),
        ("open", "0"),
    ]
    track(5)
    assert state(desk.read(orders[2])) == ("filled", "0.02")


@pytest.mark.slow
def test_discovery_finds_orders_from_elsewhere_once_and_ours_never_twice(
    desk, venue, resting, run_imports, clock, discover
):
    venue.add_order("ETH/USDT", "sell", "2", "3000", at_ms=now_ms() - 9 * DAY_MS)
    venue.fill("0.5")
    finished = venue.most_orders_a_page + 10 if "finished" in supports(venue).discovery else 0
    for _ in range(finished):
        clock.advance(0.003)
        venue.add_order("BTC/USDT", "buy", "0.01", "40000").state = "canceled"

    discover()
    run_imports(30)

    imported = Order.objects.filter(origin="imported")
    assert (Order.objects.count(), imported.filter(status="canceled").count()) == (
        2 + finished,
        finished,
    )
    [found] = desk.get("/exchange-orders/monitor?origin=imported&status=open")["items"]
    terms = [found[name] for name in ("symbol", "side", "quantity", "limit_price", "filled")]
    assert terms == ["ETH/USDT", "sell", "2", "3000", "0.5"]
    assert refusal(desk.try_act(found, "cancel/preview")) == (409, "read_only")
    assert desk.act(found, "refresh")["last_error"] is None


def test_history_is_imported_through_all_pages_and_again_adds_nothing(
    desk, venue, resting, run_imports
):
    start = now_ms() - 20 * DAY_MS
    old = venue.add_order("ETH/USDT", "sell", "50", "3000", at_ms=start - 20 * DAY_MS)
    venue.add_fill(old, "1", at_ms=old.at_ms)
    for n in range(1_100):
        # Three at a time share a millisecond, so that some straddle the end of a page.
        venue.add_fill(old, "0.001", at_ms=start + n // 3 * 4_000_000)
    venue.fill("4", index=0)
    desk.act(resting, "reconcile")

    for expected in (1_100, 0):
        desk.post("/fills/import", connection_id="main", days=30)
        run_imports()
        [job] = desk.get("/accounts/main/imports")
        assert (job["last_error"], job["fills_added"]) == (None, expected)

    assert (Fill.objects.count(), Fill.objects.exclude(order=None).count()) == (1_101, 1)
    assert Fill.objects.filter(symbol="ETH/USDT", side="sell", price=Decimal(3000)).count() == 1_100


def test_a_rate_limit_pauses_every_read(desk, venue, clock):
    desk.get("/accounts/main/balances")
    limited = Answer(venue.rate_limit.status, venue.rate_limit.body, {"Retry-After": 120})
    venue.answer(x.ACCOUNT, limited)
    assert refusal(try_balances(desk)) == (502, "venue_rate_limit")
    requests = len(venue.requests)

    clock.advance(100)
    assert refusal(try_balances(desk)) == (503, "venue_rate_limit")
    assert len(venue.requests) == requests
    clock.advance(20)
    assert desk.get("/accounts/main/balances")


def test_a_wrong_key_is_named(desk, venue):
    key, secret, passphrase = venue.keys
    use_keys(key + "0", secret, passphrase)
    assert refusal(try_balances(desk)) == (502, "bad_key")


def test_a_good_key_has_no_faults(venue, reader):
    assert list(reader.key_faults()) == []


def test_a_key_or_signature_in_an_errors_text_shows_nowhere(
    desk, venue, resting, caplog, signed_in
):
    caplog.set_level(logging.DEBUG)
    secrets = ["raw-venue-text", *filter(None, venue.keys)]
    for kind in (CREATE, CANCEL, *READS):
        venue.answer(kind, venue.error_saying(" ".join(secrets)), times=9)

    replies = [
        desk.place(price="49000"),
        desk.try_act(resting, "refresh").text,
        desk.try_act(resting, "reconcile").text,
        desk.cancel(resting, desk.act(resting, "cancel/preview", allow_stale=True)),
        signed_in(desk).get("/orders/").text,
    ]

    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            replies.append(cursor.fetchall())
    everything = f"{replies} {caplog.text}"
    assert not [secret for secret in [*secrets, "signature="] if secret in everything]


def test_an_officer_can_attach_the_order_but_never_its_twin(desk, venue, officer):
    duplicate = venue.add_order("BTC/USDT", "buy", "0.01", "49000")
    venue.act_then(CREATE, HANG_UP)
    desk.place("buy", "0.01", "49000")
    attach = partial(attach_venue_id, officer=officer.user, order=Order.objects.get())

    with pytest.raises(Invalid):
        attach(venue_id=duplicate.id)
    assert attach(venue_id=venue.orders[1].id).status == "open"
