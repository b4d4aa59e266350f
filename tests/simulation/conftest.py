import pytest

from tests.simulation.records import Blank


@pytest.fixture
def blank(database):
    return Blank()
