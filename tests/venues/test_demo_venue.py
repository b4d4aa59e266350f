"""Demo's side of the venue protocol."""

from datetime import timedelta
from decimal import Decimal

import pytest

from orders.lifecycle.selectors import as_venue_order
from orders.models import Order
from orders.venues import venue_for
from paper.prices import drifting_price
from sibyl.access.models import DEMO, Account, User


@pytest.fixture
def demo(alice):
    return venue_for(Account.objects.get(venue=DEMO), User.objects.get(username="alice"))


def test_the_candles_drift_and_only_the_last_close_shows_a_pin(officer, demo, clock):
    officer.pin("10", "11")

    *earlier, last = demo.candles("BTC/USDT", "5m", None, 100)

    assert (last.start, last.close, len(earlier)) == (clock.now, Decimal("10.5"), 99)
    for candle in earlier:
        then = drifting_price("BTC/USDT", candle.start)
        assert then.bid < candle.open < then.ask


@pytest.mark.parametrize("bid", ["49990", "0.03"])
def test_the_nominal_book_starts_at_the_best_prices_and_keeps_to_the_steps(officer, demo, bid):
    officer.pin(bid, "50000")

    book = demo.book_to_show("BTC/USDT")

    assert (book.bids[0].price, book.asks[0].price, len(book.asks)) == (Decimal(bid), 50_000, 12)
    for price, quantity in [*book.bids, *book.asks]:
        assert (price > 0, price % Decimal("0.01"), quantity % Decimal("0.00001")) == (True, 0, 0)


def test_the_book_has_one_unlimited_level_on_each_side(officer, demo, clock):
    officer.pin("10", "11")

    book = demo.order_book("BTC/USDT")

    assert (book.bid, book.ask, book.at, book.last) == (10, 11, clock.now, None)
    assert (book.bids, book.asks) == (((10, Decimal("Infinity")),), ((11, Decimal("Infinity")),))


def test_a_stop_waits_and_fires_and_a_cancel_says_what_filled(alice, officer, demo, clock):
    terms = {"order_type": "stop_limit", "trigger_price": "51000"}
    alice.place("buy", "0.01", "51010", **terms)
    order, send_by = as_venue_order(Order.objects.get()), clock.now + timedelta(seconds=10)
    assert demo.read(order).is_triggered is False

    officer.pin("50990", "51000")
    demo.catch_up(order)

    assert demo.read(order).is_triggered is True
    assert demo.cancel(order, send_by) == Decimal("0.01")


def test_a_resting_limit_order_has_no_trigger_and_cancels_with_nothing_filled(alice, demo, clock):
    alice.place(price="49000")
    order = as_venue_order(Order.objects.get())

    assert demo.read(order).is_triggered is None
    assert demo.cancel(order, clock.now + timedelta(seconds=10)) == 0
