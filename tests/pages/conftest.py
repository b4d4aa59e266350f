import pytest


@pytest.fixture
def browser(alice, signed_in):
    return signed_in(alice)
