import io
import re
from decimal import Decimal

from django.core.management import call_command

from orders.models import Order
from tests.support.exchange import CREATE


def test_checkvenue_places_and_cancels_one_small_far_off_order(desk, venue, monkeypatch):
    output = io.StringIO()
    monkeypatch.setattr(
        "builtins.input", lambda: re.findall("Type (.*?) to ", output.getvalue())[-1]
    )

    call_command("checkvenue", "main", stdout=output)

    order = Order.objects.get()
    assert (order.status, order.limit_price, order.notional < 12) == (
        "canceled",
        Decimal("42491.5"),
        True,
    )
    assert (len(venue.calls(CREATE)), venue.open_orders()) == (1, [])
    for step in (
        "Key",
        "Open orders",
        "Fills",
        "Place",
        "Find by client id",
        "Cancel",
        "Reconcile",
    ):
        assert f"ok     {step}." in output.getvalue()
