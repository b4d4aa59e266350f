"""Reading an order book, at every exchange."""

import json
from decimal import Decimal

import pytest

from orders.accounts.connection_test import try_reads
from orders.venues import EXCHANGES, catalogs, venue_for
from orders.venues.errors import VenueError
from sibyl.access.models import Account
from tests.support.exchange import AMPLE, BOOK, HANG_UP, Answer
from tests.venues.steps import GARBAGE, supports

SYMBOL = "ETH/BTC"
# More digits than a float holds, or than Decimal's default context does.
LONG_BIDS = [("0.00000017", "123456789012345678901.123456789012")]
LONG_ASKS = [("123456789.123456789012", "0.00000001")]


def exactly(levels):
    return tuple((Decimal(price), Decimal(quantity)) for price, quantity in levels)


def edit_reply(venue, old, new):
    """Replace text in the next reply's JSON."""

    venue.script(BOOK, lambda act: Answer(body=json.dumps(act().body).replace(old, new).encode()))


def failure_of(reader):
    with pytest.raises(VenueError) as raised:
        reader.order_book(SYMBOL)
    return raised.value.code


def test_the_book_is_read_exactly_in_one_request(venue, reader):
    venue.levels[SYMBOL] = (LONG_BIDS, LONG_ASKS)
    reader.prepare()
    venue.requests.clear()

    book = reader.order_book(SYMBOL)

    assert [kind for kind, _ in venue.requests] == [BOOK]
    assert (book.bids, book.asks) == (exactly(LONG_BIDS), exactly(LONG_ASKS))
    assert (book.bid, book.ask) == (book.bids[0].price, book.asks[0].price)
    assert (book.symbol, book.last) == (SYMBOL, None)


def test_the_best_levels_come_first_across_a_power_of_ten(venue, reader):
    bids = [("1000", "1"), ("999.5", "2"), ("99", "3")]
    asks = [("9999", "4"), ("10000", "5"), ("100000", "6")]
    for step in (1, -1):
        venue.levels[SYMBOL] = (bids[::step], asks[::step])
        book = reader.order_book(SYMBOL)
        assert (book.bids, book.asks) == (exactly(bids), exactly(asks))
        assert (book.bid, book.ask) == (1000, 9999)


def test_a_deep_book_gives_its_best_hundred_levels(venue, reader):
    bids = [(str(price), "1") for price in range(150, -1, -1)]
    asks = [(str(price), "2") for price in range(151, 300)]
    venue.levels[SYMBOL] = (bids, asks)

    book = reader.order_book(SYMBOL)

    assert (book.bids, book.asks) == (exactly(bids[:100]), exactly(asks[:100]))


def test_an_empty_side_has_no_price_and_an_empty_book_is_no_error(venue, reader):
    level = exactly([("5", AMPLE)])
    for best, expected in [
        (("5", None), (5, None, level, ())),
        ((None, "5"), (None, 5, (), level)),
        ((None, None), (None, None, (), ())),
    ]:
        venue.book[SYMBOL] = best
        book = reader.order_book(SYMBOL)
        assert (book.bid, book.ask, book.bids, book.asks) == expected


def test_garbage_is_no_book(venue, reader, clock):
    error = Answer(200, venue.error_saying("Something went wrong").body)
    for answer in [HANG_UP, *GARBAGE, Answer(body=[]), Answer(500), error, *venue.unclear]:
        venue.answer(BOOK, answer)
        failure_of(reader)
        # Some of these start a pause.
        clock.advance(hours=1)
    venue.levels[SYMBOL] = ([], LONG_ASKS)
    name = "b" if venue.venue == "bybit" else "bids"
    for side in ("null", "{}", '""', '["12"]', "[[]]", '[["1"]]', '[{"price": "1"}]'):
        edit_reply(venue, f'"{name}": []', f'"{name}": {side}')
        assert failure_of(reader) == "venue_unreadable", side


def test_one_bad_figure_spoils_the_book(venue, reader):
    for figure in ("0", "-1", "", "many", "NaN", "Infinity", "1e99", None, True):
        for level in [(figure, "1"), ("2", figure)]:
            for sides in [([("3", "1"), level, ("1", "1")], []), ([], [("1", "1"), level])]:
                venue.levels[SYMBOL] = sides
                assert failure_of(reader) == "venue_unreadable", sides


@pytest.mark.parametrize(
    ("venue", "own", "other"),
    [
        ("bybit", "ETHBTC", "ETHUSDT"),
        ("coinbase", "ETH-BTC", ""),
        ("kraken", "XETHXXBT", "ETHUSDT"),
    ],
    indirect=["venue"],
)
def test_another_markets_book_is_refused(venue, reader, own, other):
    edit_reply(venue, own, other)
    assert failure_of(reader) == "venue_unreadable"


@pytest.mark.parametrize("venue", ["coinbase"], indirect=True)
def test_coinbase_may_send_the_book_of_the_markets_alias_but_no_other(venue, reader):
    venue.overrides[SYMBOL] = {"alias": "ETH-USDT"}
    edit_reply(venue, "ETH-BTC", "ETH-USDT")
    assert reader.order_book(SYMBOL).ask == Decimal("0.05")
    edit_reply(venue, "ETH-BTC", "SOL-USDT")
    assert failure_of(reader) == "venue_unreadable"


@pytest.mark.parametrize("venue", ["kraken"], indirect=True)
def test_kraken_may_send_the_book_under_its_websocket_name(venue, reader):
    edit_reply(venue, "XETHXXBT", "ETH/XBT")
    assert reader.order_book(SYMBOL).ask == Decimal("0.05")


@pytest.mark.parametrize("venue", ["okx"], indirect=True)
def test_a_slow_book_bears_the_time_of_asking(venue, reader, clock):
    def slow(act):
        clock.advance(7)
        return act()

    asked_at = clock.now
    venue.script(BOOK, slow)
    assert reader.order_book(SYMBOL).at == asked_at < clock.now


@pytest.mark.parametrize("venue", ["binanceus"], indirect=True)
def test_any_other_exchange_has_an_exact_book_but_never_an_empty_one(venue, desk, monkeypatch):
    monkeypatch.delitem(EXCHANGES, "binanceus")
    monkeypatch.setattr(catalogs, "_shelves", {})
    reader = venue_for(Account.objects.get(pk="main"), None)
    asks = [("9999", "1"), ("10000", "2"), *LONG_ASKS]
    venue.levels[SYMBOL] = (LONG_BIDS, asks)

    book = reader.order_book(SYMBOL)

    assert (book.bids, book.asks) == (exactly(LONG_BIDS), exactly(asks))
    venue.answer(BOOK, Answer(body={}))
    assert failure_of(reader) == "venue_unreadable"


@pytest.mark.parametrize("venue", ["okx", "gemini"], indirect=True)
def test_the_connection_test_reads_the_book_only_where_market_orders_go(venue, reader):
    def outcomes():
        return [(s.worked, s.words) for s in try_reads(reader) if s.title == "Order book"]

    is_needed = "market" in supports(venue).order_types
    assert outcomes() == [(True, "Price levels read: 2.")] * is_needed
    venue.levels["BTC/USDT"] = ([], [("50000", "1")])
    assert outcomes() == [(False, "BTC/USDT has no bids or no asks.")] * is_needed
