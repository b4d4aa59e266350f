"""Streamed quotes, and what an order reads without them."""

import threading
from contextlib import closing

import pytest

from orders.models import StreamedQuote
from orders.streams import quotes
from orders.venues import together
from riskguard.models import Profile
from sibyl.access.models import Account
from tests.support.desk import at_once, refusal, verdict
from tests.support.exchange import ACCOUNT, BOOK, CREATE, TICKER, Answer
from tests.venues.fake_bybit import FakeBybit
from tests.venues.fake_kraken import FakeKraken
from tests.venues.fake_okx import FakeOkx

BAND = {
    "filterType": "PERCENT_PRICE",
    "avgPriceMins": 5,
    "multiplierUp": "1.2",
    "multiplierDown": "0.2",
}
QUOTE = "/accounts/main/quote?symbol=BTC/USDT"


@pytest.fixture
def one_step(live, no_pacing):
    Profile.objects.update(require_confirmation=False)
    return lambda **terms: live.post("/orders", **live.terms(**terms))


@pytest.fixture
def tick(live, binance, streaming):
    """Send a tick, and wait until it is stored. REST goes on showing 49,990 / 50,000."""

    def run(bid, ask):
        live.get(QUOTE)
        streaming.until(lambda: "BTC/USDT" in binance.streams.quoted)
        StreamedQuote.objects.update(bid=-1)
        for each in binance.streams.connections:
            if each.quotes:
                each.send(binance.streams.tick_frame("BTC/USDT", bid, ask))
        streaming.until(lambda: StreamedQuote.objects.get(symbol="BTC/USDT").bid != -1)

    return run


def kinds(venue):
    return sorted(kind for kind, _ in venue.requests)


def test_a_quote_is_used_only_while_its_market_ticks(live, tick, clock):
    tick("49000", "49001")
    clock.advance(3)
    assert live.get(QUOTE)["ask"] == "49001"
    clock.advance(1)
    assert live.get(QUOTE)["ask"] == "50000"


def test_a_lost_connection_takes_its_quotes_with_it(live, binance, tick, streaming):
    tick("49000", "49001")
    binance.streams.drop()
    streaming.until(lambda: live.get(QUOTE)["ask"] == "50000")


@pytest.mark.parametrize(("bid", "ask"), [("49002", "49001"), ("0", "49001"), ("49000", "1e99")])
def test_a_crossed_empty_or_absurd_tick_is_no_quote(live, tick, bid, ask):
    tick("49000", "49001")
    tick(bid, ask)
    assert live.get(QUOTE)["ask"] == "50000"


@pytest.mark.parametrize("fake", [FakeOkx, FakeKraken])
def test_a_tick_that_the_venue_dates_long_ago_is_no_quote(connect, streaming, clock, fake):
    with closing(fake()) as venue:
        desk = connect(venue)
        late = venue.streams.tick_frame("BTC/USDT", "49000", "49001")
        clock.advance(5)
        desk.get(QUOTE)
        streaming.until(lambda: venue.streams.quoted)
        next(each for each in venue.streams.connections if each.quotes).send(late)
        streaming.until(StreamedQuote.objects.filter(at__isnull=False).exists)
        assert desk.get(QUOTE)["ask"] == "50000"


def test_markets_are_streamed_while_they_are_in_use(connect, streaming, clock, monkeypatch):
    monkeypatch.setattr(quotes, "MAX_MARKETS", 14)
    with closing(FakeBybit()) as bybit:
        symbols = [f"C{number}X/USDT" for number in range(15)]
        bybit.markets |= dict.fromkeys(symbols, bybit.markets["SOL/USDT"])
        bybit.book |= dict.fromkeys(symbols, bybit.book["SOL/USDT"])
        desk = connect(bybit)
        for count in (1, 15):
            for symbol in symbols[:count]:
                desk.get(f"/accounts/main/quote?symbol={symbol}")
            streaming.until(lambda count=count: len(bybit.streams.quoted) == min(count, 14))
        clock.advance(minutes=21)
        streaming.until(lambda: not bybit.streams.quoted)


def test_the_gate_judges_by_the_streamed_quote_and_band_with_no_read(
    binance, one_step, tick, streaming
):
    binance.more_filters.append(BAND)
    tick("41000", "41001")
    streaming.until(StreamedQuote.objects.filter(band_price=40_000).exists)
    binance.requests.clear()

    verdicts = [verdict(one_step(price=price)) for price in ("42000", "41000")]

    assert (verdicts, binance.calls(TICKER)) == (["otr_band_violation", "allowed"], [])
    assert verdict(one_step(price="48000.01")) == "circuit_breached"


def test_a_stop_and_a_market_order_read_what_a_streamed_quote_lacks(binance, one_step, tick):
    tick("49990", "50000")
    binance.requests.clear()
    one_step(order_type="stop_market", trigger_price="50100")
    one_step()
    assert (len(binance.calls(TICKER)), len(binance.calls(BOOK))) == (1, 1)


def test_without_streams_a_one_step_order_reads_each_thing_once_and_together(
    binance, one_step, monkeypatch
):
    one_step(price="48000")
    monkeypatch.setattr(together, "_free", threading.Semaphore(together.THREADS))
    both = threading.Barrier(2, timeout=20)
    for kind in (ACCOUNT, TICKER):
        binance.script(kind, lambda act: (both.wait(), act())[1])
    binance.requests.clear()

    assert one_step(price="49000")["status"] == "open"
    assert kinds(binance) == [ACCOUNT, CREATE, TICKER]


@pytest.mark.parametrize("failing", [ACCOUNT, TICKER])
def test_a_one_step_order_whose_read_fails_leaves_nothing_and_can_be_repeated(
    live, binance, one_step, monkeypatch, failing
):
    one_step(price="48000")
    monkeypatch.setattr(together, "_free", threading.Semaphore(1))
    binance.answer(failing, Answer(502, b""))
    terms = live.terms(price="49000")

    assert refusal(live.request("POST", "/orders", terms)) == (502, "venue_error")
    assert len(live.get("/exchange-orders")) == 1
    assert live.post("/orders", **terms)["status"] == "open"


def test_the_same_one_step_request_many_times_at_once_is_one_order(live, binance, one_step):
    one_step(price="48000")
    terms = live.terms(price="49000")
    orders = at_once([lambda: live.post("/orders", **terms)] * 8)
    assert (len({order["id"] for order in orders}), len(binance.calls(CREATE))) == (1, 2)


def test_prices_that_aged_during_the_checks_are_read_again(binance, one_step, clock, monkeypatch):
    monkeypatch.setattr(
        "orders.execution.preview.check_owns_funds", lambda order: clock.advance(11)
    )
    assert one_step(price="49000")["status"] == "open"


def test_kraken_is_asked_for_a_market_by_its_own_name_for_it(connect, streaming):
    """ccxt calls Kraken's LUNA2 LUNA, and Kraken's LUNA is another coin."""
    with closing(FakeKraken()) as kraken:
        kraken.markets["LUNA2/USDT"] = ("0.0001", "1", "0.2000", "0.2001")
        kraken.markets["LUNA/USDT"] = ("0.00000001", "1", "0.00006", "0.00007")
        kraken.book = {symbol: market[2:] for symbol, market in kraken.markets.items()}
        desk = connect(kraken)
        for symbol in ("LUNA/USDT", "DOGE/USDT"):
            desk.get(f"/accounts/main/quote?symbol={symbol}")
        assert streaming.until(lambda: kraken.streams.quoted) == {"LUNA2/USDT", "DOGE/USDT"}

        kraken.streams.tick("LUNA2/USDT", "0.3", "0.4")
        assert streaming.until(StreamedQuote.objects.filter(bid="0.3").first).symbol == "LUNA/USDT"


def test_a_market_that_is_refused_stops_no_other(connect, streaming):
    with closing(FakeOkx()) as okx:
        desk = connect(okx)
        for symbol in ("BTC/USDT", "SOL/USDT"):
            desk.get(f"/accounts/main/quote?symbol={symbol}")
        del okx.book["BTC/USDT"]
        streaming.until(lambda: okx.streams.quoted)
        okx.streams.tick("SOL/USDT", "98", "99")
        streaming.until(StreamedQuote.objects.filter(bid="98").exists)
        assert okx.streams.paths.count("/ws/v5/public") == 1


def test_quotes_need_no_accounts_keys(live, binance, streaming):
    live.get(QUOTE)
    Account.objects.filter(pk="main").update(sealed_credentials="under another key")
    streaming.until_state("live", "quotes:binance")


def test_a_failure_is_shown_only_while_quotes_are_needed(
    live, binance, streaming, signed_in, clock
):
    binance.streams.redirect_to = binance.url
    live.get(QUOTE)
    streaming.until_state("down", "quotes:binance")
    streaming.stop()
    assert "Its stream of quotes is down" in signed_in(live).get("/desk/").text
    clock.advance(hours=1)
    page = signed_in(live).get("/desk/").text
    assert ("Quotes: idle" in page, "stream of quotes" in page) == (True, False)
