import importlib
from pathlib import Path

import pytest

from orders.venues import EXCHANGES, venue_for
from sibyl.access.models import Account
from tests.support.exchange import Exchange

FAKES = {
    fake.venue: fake
    for path in sorted(Path(__file__).parent.glob("fake_*.py"))
    for fake in vars(importlib.import_module(f"tests.venues.{path.stem}")).values()
    if isinstance(fake, type) and issubclass(fake, Exchange) and hasattr(fake, "venue")
}

# A regional site differs from its exchange's main one only in its host.
MAIN_SITES = [venue_id for venue_id, venue in EXCHANGES.items() if not venue.hostname]


def pytest_generate_tests(metafunc):
    """A test that takes `venue` runs on every exchange, unless it or its file names some."""
    names_its_own = any(
        "venue" in m.args[0] for m in metafunc.definition.iter_markers("parametrize")
    )
    if "venue" in metafunc.fixturenames and not names_its_own:
        names = getattr(metafunc.module, "VENUES", MAIN_SITES)
        metafunc.parametrize("venue", list(names), indirect=True)


@pytest.fixture
def venue(request):
    fake = FAKES[request.param]()
    yield fake
    fake.close()
    assert not [sent.path for kind, sent in fake.requests if kind == "no such route"]
    # A test that means to run into a limit or a ban clears this.
    assert not fake.over_limit


@pytest.fixture
def desk(connect, venue, no_pacing):
    """Alice on the account `main`, at this venue."""
    return connect(venue)


@pytest.fixture
def reader(desk):
    """Sibyl's own side of that account, where `venue` is the exchange's."""
    return venue_for(Account.objects.get(pk="main"), None)


@pytest.fixture
def resting(desk):
    return desk.place("buy", "10", "95", "SOL/USDT")


@pytest.fixture
def discover(desk, run_imports):
    def run():
        desk.post("/exchange-orders/discovery", connection_id="main", enabled=True)
        run_imports()

    return run
