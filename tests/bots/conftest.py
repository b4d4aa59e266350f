import pytest
from django.core.cache import cache

from tests.bots.steps import let_bots_in


@pytest.fixture(autouse=True)
def no_cached_prices():
    cache.clear()


@pytest.fixture
def bot(alice, officer, no_pacing):
    """Alice's bot on Demo."""
    return let_bots_in(alice, officer)


@pytest.fixture
def live_bot(live, officer, no_pacing):
    return let_bots_in(live, officer)
