import pytest
from django.core.management import call_command

from tests.support.books import settle_books
from tests.venues.fake_kraken import FakeKraken


@pytest.fixture
def kraken():
    venue = FakeKraken()
    yield venue
    venue.close()


@pytest.fixture
def settle(clock):
    """Let the worker run for long enough to confirm a difference."""
    return lambda *more: settle_books(clock, *more)


@pytest.fixture
def the_books_verify(database):
    yield
    call_command("verify")


@pytest.fixture
def holder(connect, binance, bob, settle):
    """Alice owns 0.08 BTC that cost 4,000.0075. The house has the cash."""
    binance.balances = {"USDT": "50000"}
    desk = connect(binance, members=["alice", "bob"])
    desk.place("buy", "0.08")
    settle()
    return desk
