"""What the tests of several venues do alike."""

import json
import uuid

from orders.venues import EXCHANGES
from sibyl.access.credentials import Credentials, seal
from sibyl.access.models import Account
from sibyl.core.locks import write_lock
from tests.support.exchange import CREATE, Answer

GARBAGE = [Answer(body=body) for body in (b"", b"<html>Busy</html>", {}, {"data": None})]


def state(order):
    return order["status"], order["filled"]


def supports(venue):
    return EXCHANGES[venue.venue].supports


def try_balances(desk):
    return desk.request("GET", "/accounts/main/balances")


def use_keys(*keys):
    with write_lock():
        Account.objects.update(sealed_credentials=seal(Credentials(*keys)))


def assert_sent(venue, order, expected):
    [params] = venue.calls(CREATE)
    sent = json.dumps(venue.order_fields(params), default=lambda number: f"bare {number}")
    for form in (order["client_order_id"], str(uuid.UUID(order["client_order_id"]))):
        sent = sent.replace(form, "CLIENT_ID")
    assert json.loads(sent) == expected
