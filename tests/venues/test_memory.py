"""A list of markets is large and is reloaded all day, so an old one must be freed at once."""

import gc
import weakref
from contextlib import closing, suppress

import pytest

from orders.venues import EXCHANGES, catalogs, venue_for
from orders.venues.errors import VenueError
from orders.venues.streams.dialect import Subscribed
from sibyl.access.models import Account
from tests.support.desk import eventually
from tests.support.exchange import BOOK, Answer
from tests.venues.conftest import MAIN_SITES

STREAMS = [(each, True) for each in MAIN_SITES]
STREAMS += [(each, False) for each in MAIN_SITES if EXCHANGES[each].stream_dialect.has_quotes]


class Marker:
    """It lives as long as the market that holds it. A dict can have no weak reference."""


@pytest.fixture(autouse=True)
def no_garbage_collector():
    gc.disable()
    yield
    gc.enable()


def new_reader():
    return venue_for(Account.objects.get(pk="main"), None)


def mark_the_markets():
    marker = new_reader()._catalog.client.markets["SOL/USDT"]["marker"] = Marker()
    return weakref.ref(marker)


def reload_the_markets():
    for shelf in catalogs._shelves.values():
        shelf.reload_at = 0
    new_reader().markets()


def test_old_markets_are_freed_although_an_idle_client_has_used_them(desk, venue):
    old = mark_the_markets()
    new_reader().order_book("BTC/USDT")

    reload_the_markets()

    assert old() is None


def test_old_markets_are_freed_although_a_read_has_failed(desk, venue):
    old = mark_the_markets()
    venue.answer(BOOK, Answer(502))
    # Not pytest.raises, which keeps the traceback.
    with suppress(VenueError):
        new_reader().order_book("BTC/USDT")
        pytest.fail("The read should have failed.")

    reload_the_markets()

    assert old() is None


def test_a_reader_keeps_its_markets_through_a_reload(desk, venue):
    reader = new_reader()
    reader.markets()

    reload_the_markets()

    assert reader.order_book("BTC/USDT").bid


@pytest.mark.parametrize(("venue", "is_private"), STREAMS, indirect=["venue"])
def test_old_markets_are_freed_once_their_stream_has_closed(desk, venue, is_private):
    old = mark_the_markets()
    with closing(new_reader().listen(["BTC/USDT"], is_private=is_private)) as socket:
        assert isinstance(socket.signals.get(timeout=10), Subscribed)
        reload_the_markets()

    eventually(lambda: old() is None, seconds=5)
