import pytest

from sibyl.access.users import add_user
from tests.access.steps import codes_on, follow_password_link, offered_key
from tests.support.authenticator import code_for


@pytest.fixture
def carol(database, clock):
    return follow_password_link(add_user("carol", ["trader"]))


@pytest.fixture
def enrolled(carol, clock):
    carol.key = offered_key(carol)
    carol.codes = codes_on(carol.post("/security/enrol/", {"code": code_for(carol.key)}))
    clock.advance(30)
    return carol
