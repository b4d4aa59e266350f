import pytest

from tests.venues.fake_kraken import FakeKraken
from tests.venues.fake_okx import FakeOkx


@pytest.fixture
def okx():
    """Sibyl sends it no stops."""
    yield (venue := FakeOkx())
    venue.close()


@pytest.fixture
def kraken():
    """Its reply to an order has only the id."""
    yield (venue := FakeKraken())
    venue.close()
