import pytest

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
